"""What release 0.1.0 wrote still opens. released/ holds its baseline for LiteLLM, and its record of a cut-down run."""

import shutil
from pathlib import Path

import pytest

from codex_compat.reporting.accepting import without_baseline
from codex_compat.reporting.baseline import load_baseline
from codex_compat.reporting.run_folder import load_run
from tests.reporting.samples import case, command, failed, fault

RELEASED = Path(__file__).with_name("released")
RUN = RELEASED / "record/sources/run-1"
BASELINE = load_baseline(RELEASED / "litellm.toml")


def test_its_baseline_gives_its_run_the_same_verdicts():
    results = load_run(RUN).results

    again = [BASELINE.judge(without_baseline(result), complete=True).verdict for result in results]

    assert again == [result.verdict for result in results] and again.count("known-failure") == 22


def test_its_run_gains_problems_and_an_answer():
    report = load_run(RUN)

    assert all(problem.known for problem in report.problems)
    assert "Response headers are lost: openai-model, x-reasoning-included (HTTP only)" in [
        problem.title for problem in report.problems
    ]
    assert [offer.capability for offer in report.answer.offers] == ["restore"]


def test_every_command_takes_its_files(tmp_path):
    assert command("record", "--check", RELEASED / "record").exit_code == 0
    assert command("diff", RUN, RUN).exit_code == 0
    for name in ("record", "merge", "matrix"):
        assert command(name, RUN, "--out", tmp_path / name).exit_code == 0
    known = Path(shutil.copy(RELEASED / "litellm.toml", tmp_path))
    assert command("baseline", RUN, "--out", known).exit_code == 0
    assert set(load_baseline(known).known) == set(BASELINE.known)


@pytest.mark.parametrize(
    ("seen", "transport", "verdict"),
    [
        ("lost stream_options", "http", "known-failure"),
        ("renamed headers.openai-model", "http", "known-failure"),
        ("lost stream_options", "websocket", "fail"),
        ("changed stream_options", "http", "fail"),
        ("lost store", "http", "fail"),
    ],
)
def test_an_invariant_may_see_again_what_its_baseline_lists(seen, transport, verdict):
    result = failed(
        "WIRE.transparency", fault(seen, seen_in=["WIRE.turn"]), transport=transport, invariant=True
    )

    assert BASELINE.judge(result, complete=True).verdict == verdict


def test_a_listed_case_keeps_its_verdict_where_an_invariant_now_finds_its_fault():
    held = case("WIRE.request-fields", client="scripted")

    assert (
        BASELINE.judge(held, complete=True, witnessed=[fault("lost stream_options")]).verdict
        == "known-failure"
    )
    assert BASELINE.judge(held, complete=True, witnessed=[fault("lost store")]).stale
