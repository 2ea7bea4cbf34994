"""The cases that wait out a silence, and the guide's contracts, with a gateway that hides every thread."""

import json

import pytest

from codex_compat.api import HarnessError, contract
from tests.adoption.examples import blocks
from tests.mutants.harmless import hides_threads
from tests.mutants.profiles import write_profile
from tests.running import compat, verify

SECONDS = 4


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    (folder / "contracts").mkdir()
    for number, block in enumerate(blocks("steps.md", "python")):
        (folder / "contracts" / f"test_{number}.py").write_text(block)
    profile = write_profile(folder / "hiding.toml", [hides_threads])
    return verify(folder, "--target", profile, "-k", "STEPS.", "--silence", SECONDS)


def test_the_guides_contracts_pass_where_no_request_names_its_thread(run):
    verdicts = [result["verdict"] for result in run.results if result["contract"].startswith("STEPS.")]

    assert verdicts == ["pass"] * 8, run.output


def test_each_waiting_case_sees_only_its_own_traffic(run):
    waited = [result for result in run.having("pass") if result["silence_seconds"]]

    assert [result["silence_seconds"] for result in waited] == [SECONDS, SECONDS]
    for result in waited:
        assert result["seconds"] >= SECONDS
        assert (
            len([it for it in result["timeline"] if it["target"] == "official" and "ASK-1" in it["summary"]])
            == 1
        )


def test_a_short_silence_verifies_nothing(run):
    assert compat(run.out.parent, "record", "out", "--out", "record").status == 0

    record = json.loads((run.out.parent / "record/record.json").read_text())
    assert {feature["name"]: feature["standing"] for feature in record["features"]}["STEPS"] == "incomplete"
    assert f"| Silence waited out | {SECONDS} s |" in (run.out.parent / "record/record.md").read_text()
    assert "STEPS incomplete" in " ".join(run.output.split())


def test_a_contract_that_never_waits_is_an_error(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/test_hasty.py").write_text(
        blocks("steps.md", "python")[-1].replace("await silence.wait", "dict")
    )

    hasty = verify(tmp_path, "-k", "STEPS.silence-in-reasoning:scripted:http")

    assert ["never waited" in result["message"] for result in hasty.having("error")] == [True], hasty.output


def test_what_cannot_wait_side_by_side_is_refused():
    async def plain(scripted, silence):
        """It waits."""

    async def with_snapshot(scripted, silence, snapshot):
        """It waits."""

    with pytest.raises(HarnessError, match="its id must hold the word"):
        contract("MY.long-think")(plain)
    with pytest.raises(HarnessError, match="can take only"):
        contract("MY.silence")(with_snapshot)
