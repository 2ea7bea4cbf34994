"""From what a contract does to its verdict, its evidence and the exit status."""

import json

import pytest

from tests.running import compat, verify

CONTRACTS = '''
import pytest
from codex_compat.api import HarnessError, contract, say

@contract("OWN.passes", transports=None, reaches_provider=False)
async def passes_under_any_name(gateway):
    """Holds."""
    assert gateway

@contract("OWN.fails", transports=["http"])
async def test_fails(scripted, gateway, official):
    """Does not hold."""
    await (await scripted.start_thread(via=gateway)).turn("ASK-1")
    assert False, f"It showed {official.key}."

@contract("OWN.skips", transports=None)
async def test_skips(gateway):
    """Gives up."""
    pytest.skip("not today")

@pytest.mark.xfail
@contract("OWN.expects-failure", transports=None)
async def test_expects_failure(gateway):
    """pytest's own excuse changes nothing."""
    assert False

@contract("OWN.has-a-bug", transports=None)
async def test_has_a_bug(gateway):
    """Cannot judge."""
    {}["key"]

@pytest.fixture
def spoils():
    yield
    raise RuntimeError("late")

@contract("OWN.spoilt-afterwards", transports=None, reaches_provider=False)
async def test_spoilt(gateway, spoils):
    """Its teardown fails."""
    assert gateway

@contract("OWN.needs-more", needs=["telepathy"], transports=None)
async def test_needs_more(gateway):
    """Is not claimed."""
'''


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "contracts").mkdir()
    (folder / "contracts/own.py").write_text(CONTRACTS)
    return folder


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_outcome_has_its_verdict(project, jobs):
    run = verify(project, "-k", "OWN.", "-n", jobs)

    assert {
        result["contract"]: result["verdict"]
        for result in run.results
        if result["contract"].startswith("OWN.")
    } == {
        "OWN.passes": "pass",
        "OWN.fails": "fail",
        "OWN.skips": "not-run",
        "OWN.expects-failure": "fail",
        "OWN.has-a-bug": "error",
        "OWN.spoilt-afterwards": "error",
        "OWN.needs-more": "unsupported",
    }
    assert run.status == 2
    assert [line.split()[1] for line in run.output.splitlines() if line.startswith("PASS ")] == ["OWN.passes"]


def test_a_failure_has_redacted_evidence_and_a_rerun_line(project):
    run = verify(project, "-k", "OWN.fails")

    [failure] = run.having("fail")
    evidence = run.out / failure["evidence"]
    assert run.status == 1
    assert failure["message"] == "It showed [key of official]."
    assert failure["rerun"] == "codex-compat verify --target reference -k OWN.fails:scripted:http"
    assert json.loads((evidence / "providers.json").read_text())[-1]["context"] == ["1 user        ASK-1"]
    assert (
        json.loads((evidence / "client.json").read_text())[-1]["headers"]["authorization"]
        == "Bearer [client key]"
    )
    assert not [
        file for file in run.out.rglob("*.*") if file.is_file() and "sk-synthetic" in file.read_text()
    ]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["-k", "OWN.passes"], 0),
        (["-k", "OWN.passes", "--require", "OWN"], 1),
        (["-k", "OWN.skips"], 2),
        (["-k", "matches-nothing"], 2),
    ],
)
def test_exit_status(project, arguments, status):
    run = verify(project, *arguments)

    assert run.status == status, run.output


def test_a_baseline_excuses_a_failure_until_it_is_fixed(tmp_path):
    (tmp_path / "contracts").mkdir()
    (file := tmp_path / "contracts/own.py").write_text(CONTRACTS)
    verify(tmp_path, "-k", "OWN.fails")
    assert (
        compat(tmp_path, "baseline", "out", "--out", "known.toml", "--reason", "It is planted.").status == 0
    )

    def with_baseline():
        run = verify(tmp_path, "-k", "OWN.fails", "--baseline", "known.toml")
        return run.status, next(
            result["verdict"] for result in run.results if result["contract"] == "OWN.fails"
        )

    assert with_baseline() == (0, "known-failure")
    file.write_text(CONTRACTS.replace("It showed", "Another way:"))
    assert with_baseline() == (1, "fail")
    file.write_text(CONTRACTS.replace("assert False, f", "assert True, f"))
    assert with_baseline() == (1, "fail")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import codex_compat, missing_module", "No module named 'missing_module'"),
        (CONTRACTS.replace("OWN.skips", "WIRE.user-settings-survive"), "is declared 2 times"),
        (CONTRACTS.replace("OWN.skips", "skips"), "must look like FEATURE.some-claim"),
        (CONTRACTS.replace('"""Holds."""', "pass"), "needs a docstring"),
    ],
)
def test_a_broken_contract_file_stops_the_run(tmp_path, source, cause):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/test_own.py").write_text(source)

    run = verify(tmp_path)

    assert run.status == 2
    assert cause in run.output
    assert "Traceback" not in run.output
