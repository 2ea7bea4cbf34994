"""A seeded sample of the sweep, and the table held against real traffic. `nox -s sweep` draws more."""

import os

import pytest

from codex_compat.runner import discovery
from codex_compat.surface.table import is_listed, table
from tests.sweep import run
from tests.sweep.planning import plan
from tests.sweep.summary import Summary

WORKERS = len(os.sched_getaffinity(0))
SAMPLE, SEED = 120, 1
# Between them, these hold every kind of part.
FULL_CASES = (
    "(scripted and (WIRE.transparency or -items or -fields or field-values or schemas-are or tool-definitions "
    "or uploaded-files or deltas-add-up or WIRE.usage: or keep-their-meaning or -headers or metadata or cache-key)) "
    "or WIRE.transparency or rate-limits or turn-state or unfinished-turn or usage-limit or WIRE.steering "
    "or login-reaches or image-generation or web-search or returns-to-issuer:codex:http"
)
CODEX_CASES = (
    "codex and (WIRE.transparency or WIRE.model-with or WIRE.steering or login-reaches or sub-agent:codex:http "
    "or web-search:codex:http or automatic-approval:codex:websocket)"
)


def recorded(selection, codex=None):
    recordings = run.record(run.case_keys(selection), WORKERS, codex)
    results = [played.result for played in recordings.values()]
    assert {each.label: each.message for each in results if each.verdict in ("fail", "error")} == {}
    return recordings


@pytest.fixture(scope="module")
def recordings():
    return recorded(FULL_CASES)


def test_a_sample_meets_the_goal(recordings):
    planned = plan(recordings)

    summary = Summary(
        planned,
        run.attempt(run.sample(planned, SEED, harmful=SAMPLE, harmless=SAMPLE), WORKERS, everywhere=False),
    )

    assert summary.meets_goal, "\n".join(summary.lines())
    assert min(len(summary.caught), len(summary.tolerated)) > 0.9 * SAMPLE, "\n".join(summary.lines())


def test_a_contract_exercises_every_harmful_entry(recordings):
    """What a gateway could only add needs no story: the sweep adds it."""
    compared = set().union(*(played.compared for played in recordings.values()))
    contracts = {case.contract for case in discovery.discover().cases.values()}
    harmful = [
        entry
        for entry in table().entries
        if entry.effect_on(subscription=True) not in ("harmless", "not established")
        and entry.changes != ("added",)
    ]

    assert [name for entry in harmful for name in entry.contracts if name not in contracts] == []
    assert [
        entry.places for entry in harmful if not (entry.contracts or any(map(entry.covers, compared)))
    ] == []


@pytest.mark.parametrize("codex", ["0.162.1", None, "0.177.4"], ids=lambda version: version or "bundled")
def test_codex_sends_nothing_unlisted(codex):
    sent = set().union(*(played.from_client for played in recorded(CODEX_CASES, codex).values()))

    assert {"request-headers.originator", "input[user message]"} <= sent
    assert sorted(place for place in sent if not is_listed(place)) == []
