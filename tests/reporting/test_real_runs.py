"""The reports of gateways that really run."""

from tests.mutants.model import all_mutants
from tests.mutants.profiles import write_profile
from tests.reporting import faults
from tests.reporting.samples import command
from tests.running import verify


def run_with(folder, mutants, *arguments):
    folder.mkdir(exist_ok=True)
    return verify(folder, "--target", write_profile(folder / "gateway.toml", mutants), *arguments)


def test_three_faults_are_three_problems_and_each_shows_what_decided_it(tmp_path):
    lingers = all_mutants()["carries_on_after_the_client_has_left"]
    stories = ["WIRE.tool-runs-once:codex:http", "WIRE.request-fields:scripted:http"]
    mutants = [faults.replaces_tool_output_with_a_note, faults.drops_the_service_tier, lingers]

    run = run_with(
        tmp_path, mutants, "-k", " or ".join([*stories, "WIRE.leaving-cancels-upstream:scripted:http"])
    )

    assert len(run.report["problems"]) == 3 and run.report["problems"][0]["severity"] == "critical", (
        run.output
    )
    assert f"added by the gateway: {faults.NOTE}" in run.output
    [left] = (each for each in run.having("fail") if "leaving" in each["contract"])
    assert ", model " in left["timeline"][0]["summary"]
    leaves, waits, _ = (step["summary"] for step in left["timeline"] if step.get("deciding"))
    assert leaves == "the client leaves" and waits.startswith("nothing more for")


def test_an_accepted_loss_does_not_hide_the_error_that_it_turns_into(tmp_path):
    chosen, known = ["-k", "WIRE.request-fields:scripted:http"], tmp_path / "known.toml"
    before = run_with(tmp_path / "before", [faults.drops_the_service_tier], *chosen, "--fail-on", "critical")
    assert before.status == 0 and before.having("fail"), before.output
    assert command("baseline", before.out, "--out", known, "--reason", "It is planted.").exit_code == 0

    same = run_with(tmp_path / "same", [faults.drops_the_service_tier], *chosen, "--baseline", known)
    worse = run_with(
        tmp_path / "worse",
        [faults.drops_the_service_tier, faults.streams_with_status_500],
        *chosen,
        "--baseline",
        known,
    )

    assert (same.status, worse.status) == (0, 1), same.output + worse.output
    assert [command("diff", before.out, run.out).exit_code for run in (same, worse)] == [0, 1]
