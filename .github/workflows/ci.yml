name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  nox:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        session:
          - lint
          - tests
          - tests -- tests/sweep
          - mutants
          - docker
          - verify -- --require MO01,CL01,CL02,TR05,WIRE,TOOL,AUTH,POOL
          - verify -- --variant chat --require BRIDGE
          - verify -- --variant anthropic --require BRIDGE
          - verify -- --target reference-host --require HOST
          - verify -- --target litellm --baseline baselines/litellm.toml
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Allow the sandbox's user namespaces, which Ubuntu restricts
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: python -m pip install --constraint constraints.txt nox
      - run: nox -s ${{ matrix.session }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report-${{ strategy.job-index }}
          path: reports/runs/
          if-no-files-found: ignore
