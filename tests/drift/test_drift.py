import asyncio
import os
import shlex

import pytest

from codex_compat.codex_binary import find_codex
from codex_compat.drift.run import drift
from codex_compat.drift.summary import summary
from codex_compat.scenario.options import RunOptions
from tests.adoption.examples import blocks
from tests.running import compat, verify

# A later Codex, as far as a provider and a catalog can tell.
LATER = """#!/bin/sh
case "$*" in
  app-server*) exec {codex} "$@" -c 'model_providers.compat.http_headers={{"x-next"="1"}}' \\
    -c 'model_providers.compat.query_params={{"beta"="1"}}' ;;
  "debug models -c"*) grep -q '"comp_hash"' catalog.json || exit 1 ;;
esac
exec {codex} "$@"
"""


def compared(new, stories):
    return asyncio.run(drift(RunOptions(), RunOptions(codex=new), lambda line: None, stories))


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_the_pages_example(tmp_path):
    (command,), (excerpt,) = blocks("drift.md", "sh"), blocks("drift.md", "text")

    run = compat(tmp_path, *shlex.split(command)[1:])

    assert run.status == 1, run.output
    assert [line for line in excerpt.splitlines() if line not in run.output.splitlines()] == []
    assert "Not compared" not in run.output
    assert ", 0 not in the surface table." in run.output


def test_one_version_does_not_differ_from_itself(tmp_path):
    run = compat(tmp_path, "drift", "bundled", "bundled")

    assert (run.status, "No longer" in run.output) == (0, False), run.output


def test_what_a_later_codex_sends_and_needs_is_listed(tmp_path):
    later = program(tmp_path / "bin/codex", LATER.format(codex=find_codex(None).path))

    async def story(scenario):
        await (await scenario.codex.start_thread(via=scenario.official)).turn("ASK-1")
        assert scenario.codex.stage.codex != later or scenario.case.transport == "http", "No socket."

    lines = "\n".join(summary(compared(str(later), {"turn": story}))).splitlines()

    assert "  request-headers.x-next  (not in the surface table)" in lines
    assert "  query.beta  (not in the surface table)" in lines
    assert "  the catalog key comp_hash" in lines
    assert "  something else to finish 'turn [websocket]': No socket." in lines


def test_what_a_second_round_does_not_repeat_is_no_difference():
    headers = iter(range(100))

    async def story(scenario):
        config = {"model_providers.compat.http_headers": {f"x-{next(headers)}": "1"}}
        await (await scenario.codex.start_thread(via=scenario.official, config=config)).turn("ASK-1")

    found = compared(None, {"turn": story})

    assert (found.added, found.gone, found.not_compared) == (set(), set(), [])


@pytest.mark.parametrize(
    ("npm", "status"), [("echo 'npm notice'; echo 0.162.1", 0), ("echo offline; exit 1", 2)]
)
def test_the_report_names_the_version_that_latest_was(tmp_path, npm, status):
    find_codex("0.162.1")
    path = f"{program(tmp_path / 'bin/npm', f'#!/bin/sh{os.linesep}{npm}').parent}:{os.environ['PATH']}"

    run = verify(tmp_path, "--codex", "latest", "-k", "WIRE.turn:codex:http", env={"PATH": path})

    assert run.status == status, run.output
    if status:
        assert "Cannot find out which Codex is the latest" in run.output
    else:
        assert run.report["codex_version"] == "0.162.1"
