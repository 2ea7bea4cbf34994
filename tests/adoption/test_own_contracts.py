"""A maintainer's project: `init`, `new`, then their own contracts under `verify` and plain pytest."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.adoption.examples import blocks
from tests.running import compat, plain_pytest, verify

SNAPSHOT = Path("contracts/billing/snapshots/BILLING.history-follows.txt")
OWN = ("--target", "codex-compat.toml")


@pytest.fixture(scope="module")
def scaffolded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaffolded")
    for command in (["init"], ["new", "BILLING.history-follows"]):
        assert (done := compat(folder, *command)).status == 0, done.output
    return folder


@pytest.fixture
def project(scaffolded, tmp_path):
    return shutil.copytree(scaffolded, tmp_path / "my 项目")


def test_own_contracts_and_the_guides_run_with_the_built_in_ones(project):
    for number, code in enumerate(blocks("write-a-contract.md", "python")):
        (project / "contracts" / f"from_the_guide_{number}.py").write_text(code)

    run = verify(project, *OWN, "-k", "BILLING or MEMORY or WIRE.turn:scripted")

    passed = {result["contract"] for result in run.having("pass")}
    assert run.status == 0, run.output
    assert passed >= {
        "BILLING.history-follows",
        "BILLING.tier-reaches-provider",
        "MEMORY.survives-compaction",
    }
    assert "WIRE.turn" in passed
    assert compat(project, "record", "out", "--out", "record").status in (0, 1)
    assert "BILLING.history-follows" in (project / "record" / "record.json").read_text()


def test_a_snapshot_changes_only_by_its_flag_and_a_failure_can_be_kept(project, tmp_path):
    right = (project / SNAPSHOT).read_text()
    (project / SNAPSHOT).write_text(wrong := right.replace("ANSWER-1", "ANSWER-9"))
    case = ("-k", "BILLING.history-follows:codex:http")

    failed = verify(project, *OWN, *case, "--keep", env={"TMPDIR": str(tmp_path)})

    (result,) = failed.having("fail")
    kept = Path(result["notes"]["kept files"])
    assert (failed.status, (project / SNAPSHOT).read_text()) == (1, wrong)
    assert str(kept) in failed.output
    assert any(kept.rglob("rollout-*.jsonl"))

    assert verify(project, *OWN, *case, "--snapshot-update").status == 0
    assert (project / SNAPSHOT).read_text() == right


def test_plain_pytest_runs_them_in_parallel_against_the_projects_profile(project):
    (project / "contracts" / "test_own_capability.py").write_text("""
from codex_compat.api import contract

@contract("MY.claimed", needs=["quotas"], transports=None, reaches_provider=False)
async def test_claimed(gateway):
    "It runs against the project's gateway."
    assert gateway.profile.name == "example-gateway"

@contract("MY.unclaimed", needs=["invoices"], transports=None)
async def test_unclaimed(gateway):
    "It does not run."
    raise AssertionError
""")
    profile = project / "codex-compat.toml"
    profile.write_text('own_capabilities = ["quotas"]\n' + profile.read_text())

    done = plain_pytest(project, "contracts", "-n", "2")

    assert done.returncode == 0, done.stdout
    assert "3 passed, 3 skipped in" in done.stdout
    assert "Warning" not in done.stdout


def test_a_new_host_contract_passes_on_the_reference_host(tmp_path):
    assert compat(tmp_path, "new", "HOST.my-claim").status == 0
    run = verify(tmp_path, "--target", "reference-host", "-k", "HOST.my-claim")
    assert [result["contract"] for result in run.having("pass")] == ["HOST.my-claim"], run.output


@pytest.mark.parametrize(
    ("contract_id", "cause"),
    [
        ("../x.y", "An id is a feature in capitals"),
        ("BILLING.history-follows", "exists already"),
        ("WIRE.turn", "There is a contract WIRE.turn already"),
    ],
)
def test_new_refuses_a_bad_or_taken_id(project, contract_id, cause):
    before = sorted(project.rglob("*.py"))
    done = compat(project, "new", contract_id)
    assert (done.status, sorted(project.rglob("*.py"))) == (2, before)
    assert cause in done.output


def test_the_plugin_changes_nothing_in_a_project_without_contracts(tmp_path):
    (tmp_path / "other_plugin.py").write_text(
        "import pytest\n\n@pytest.fixture\ndef client():\n    return 'theirs'\n"
    )
    (tmp_path / "test_theirs.py").write_text("""
import json, sys
import pytest

@pytest.mark.parametrize("scenario", ["theirs"])
def test_theirs(client, scenario, request):
    assert client == scenario
    for name in ("gateway", "host", "relay"):
        with pytest.raises(pytest.FixtureLookupError):
            request.getfixturevalue(name)
    with open("loaded.json", "w") as file:
        json.dump([name for name in sys.modules if name.startswith(("codex_compat", "aiohttp"))], file)
""")

    done = plain_pytest(tmp_path, "-p", "other_plugin")

    assert done.returncode == 0, done.stdout
    assert "codex-compat" not in done.stdout.replace(sys.prefix, os.sep)
    loaded = json.loads((tmp_path / "loaded.json").read_text())
    light = ("plugin", "profiles", "runner", "runner.internals")
    assert sorted(loaded) == ["codex_compat", *(f"codex_compat.{name}" for name in light)]
