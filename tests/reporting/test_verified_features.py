"""No mix of skipped, deselected, crashed or interrupted cases yields a verified feature."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_compat.errors import HarnessError
from codex_compat.reporting.merging import merge
from codex_compat.reporting.outcome import VERDICTS, exit_code, features
from codex_compat.reporting.record.claims import make_record
from tests.reporting.samples import BUILD, NEXT_BUILD, case, run_of

ENDINGS = [{}, {"interrupted": True}, {"error": "The worker died."}]
CONTRACTS = ["TR05.a", "TR05.b"]


def run_with(verdicts, invariant=False, **fields):
    results = (case(name, it, invariant=invariant) for name, it in zip(CONTRACTS, verdicts, strict=True))
    return run_of(*results, **fields)


def verified(found):
    return [feature.name for feature in found if feature.standing == "verified"]


@pytest.mark.parametrize("ending", ENDINGS, ids=str)
def test_only_a_finished_run_of_passes_verifies(ending):
    for verdicts in itertools.product(VERDICTS, repeat=2):
        run = run_with(verdicts, **ending)
        deserved = verdicts == ("pass", "pass") and not ending

        assert bool(verified(features(run))) == deserved
        assert (exit_code(run, ["TR05"]) == 0) == deserved


@pytest.mark.parametrize(
    ("verdicts", "code"),
    [
        (("pass", "known-failure"), 0),
        (("pass", "unsupported"), 0),
        (("pass", "not-run"), 0),
        (("pass", "fail"), 1),
        (("error", "fail"), 2),
        (("not-run", "unsupported"), 2),
    ],
)
def test_exit_codes(verdicts, code):
    assert exit_code(run_with(verdicts), []) == code


def test_a_required_feature_with_no_case_fails():
    assert exit_code(run_with(("pass", "pass")), ["MO01"]) == 1


MOSTLY_PASSES = st.sampled_from(["pass"] * 6 + list(VERDICTS))
RUNS = st.lists(
    st.tuples(st.tuples(MOSTLY_PASSES, MOSTLY_PASSES), st.sampled_from([{}, {}, *ENDINGS]), st.booleans()),
    min_size=1,
    max_size=4,
)


@given(RUNS, st.booleans())
def test_a_record_verifies_only_what_a_finished_run_of_its_build_passed(drawn, invariant):
    runs = [run_with(it, invariant, subject=BUILD if same else NEXT_BUILD, **end) for it, end, same in drawn]
    try:
        record = make_record(runs, [], date="today", language="en")
    except HarnessError as refusal:
        assert "judged nothing" in str(refusal)
        return
    own = [run for run in runs if run.subject == record.subject]
    for index in range(2) if verified(record.features) else ():
        verdicts = [run.results[index].verdict for run in own]
        assert any(run.results[index].verdict == "pass" and not (run.interrupted or run.error) for run in own)
        assert not {"fail", "known-failure"} & set(verdicts)
        assert [verdict for verdict in verdicts if verdict != "not-run"][-1] == "pass"


@given(RUNS, st.booleans())
def test_a_merge_verifies_only_what_passed_somewhere_and_went_wrong_nowhere(drawn, invariant):
    parts = [run_with(verdicts, invariant, **ending) for verdicts, ending, _ in drawn]

    verdicts_by_case = list(zip(*(verdicts for verdicts, _, _ in drawn), strict=True))
    deserved = not any(ending for _, ending, _ in drawn) and all(
        "pass" in verdicts and not {"fail", "known-failure", "error"} & set(verdicts)
        for verdicts in verdicts_by_case
    )
    assert bool(verified(features(merge(parts)))) == deserved
