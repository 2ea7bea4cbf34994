"""One fault has one code and place, whichever story meets it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_compat.comparison.hops import Hops
from codex_compat.recording.calls import Call
from codex_compat.reporting.comparison import diff_lines
from codex_compat.results.failures import failure
from codex_compat.runner.snapshots import numbered_like
from codex_compat.scenario.diagnosis import located
from codex_compat.scenario.invariants import event_order
from codex_compat.scenario.traffic import Traffic
from codex_compat_upstream.conversation import Context, ContextItem
from codex_compat_upstream.provider import Provider


def answered(at):
    events = [{"type": "response.completed", "response": {"id": "resp_1"}}]
    return Call("http", at, "POST", "/v1/responses", {}, status=200, events=events, answered_at=at + 1)


def forwarded(at, provider="official"):
    exchange = Provider(provider, "key").begin("http", "POST", "/v1/responses", {})
    exchange.at = at
    return exchange


@pytest.mark.parametrize(
    ("arrived", "identity"),
    [
        ("ASK-1 ANSWER-1", ("history-lost", "tool results")),
        ("ASK-1", ("history-lost", "input items")),
        ("ASK-1 TOOL-1 ANSWER-1 ANSWER-1", ("history-wrong", "repeated items")),
        ("ASK-1 ANSWER-1 TOOL-1", ("history-wrong", "items out of order")),
        ("ASK-1 TOOL-1 ANSWER-1 ASK-9", ("history-wrong", "items that do not belong")),
    ],
)
def test_a_wrong_history_is_placed_by_what_happened(arrived, identity):
    symptom = failure("history-wrong", "Wrong.", sent="ASK-1 TOOL-1 ANSWER-1", arrived=arrived)

    assert located(symptom, Traffic()).identity == identity


def test_one_invented_answer_among_true_ones_is_found():
    calls = [answered(0), answered(10), answered(20)]
    traffic = Traffic(Hops(calls, [forwarded(0.5), forwarded(20.5)]))

    assert traffic.invented() is calls[1]
    assert located(failure("wrong-answer", "Wrong."), traffic).identity == ("answer-invented", "")
    assert Traffic(traffic.hops, truncated=True).invented() is None


@pytest.mark.parametrize(("switched_at", "code"), [(5, "wrong-provider"), (15, "wrong-answer")])
def test_only_a_turn_after_the_switch_can_reach_the_wrong_provider(switched_at, code):
    traffic = Traffic(Hops([answered(10)], [forwarded(10.5)]), chosen="relay", chosen_at=switched_at)

    assert located(failure("wrong-answer", "Wrong."), traffic).code == code


@given(st.lists(st.booleans(), min_size=1, max_size=8))
def test_lost_calls_do_not_make_the_others_look_changed(kept):
    def transcript(numbers):
        return Context.of(
            item
            for n in numbers
            for item in (
                ContextItem("tool call", "", str(n), "exec"),
                ContextItem("tool result", f"TOOL-{n}", str(n)),
            )
        ).transcript()

    expected, seen = transcript(range(len(kept))), transcript(n for n, keep in enumerate(kept) if keep)

    signs = [line[0] for line in diff_lines(expected, numbered_like(expected, seen))]

    assert (signs.count("-"), signs.count("+")) == (2 * kept.count(False), 0)


@pytest.mark.parametrize(("text", "named"), [("a\u2028b", True), ("a\nb 汉字", False)])
def test_a_false_line_end_in_an_answer_that_failed_is_named(text, named):
    events = [{"type": "response.incomplete", "response": {}}]
    call = Call(
        "http", 0, "POST", "/v1/responses", {}, {"input": []}, status=200, events=events, answered_at=1
    )
    exchange = forwarded(0.5)
    exchange.purpose, exchange.outcome, exchange.output = "turn", "completed", [{"text": text}]

    found = located(failure("request-failed", "It failed."), Traffic(Hops([call], [exchange])))

    assert found.place.endswith("answer completed") and ("U+2028" in found.sent) == named


def test_a_difference_that_a_story_finds_has_the_harm_of_the_surface_table():
    assert "Another model answers" in located(failure("changed", "Other.", place="model"), Traffic()).harm


@pytest.mark.parametrize(("text", "faults"), [("", 0), ("ANSWER-1", 1)])
def test_only_an_item_with_content_is_missed_in_the_stream(text, faults):
    call = answered(0)
    call.events[0]["response"]["output"] = [{"type": "message", "content": [{"text": text}]}]

    assert len(event_order.check(Traffic(Hops([call], [])))) == faults


def test_an_upgrade_that_gets_no_answer_hangs_over_websocket():
    upgrade = Call("http", 0, "GET", "/v1/responses", {"upgrade": "websocket"})

    assert located(failure("hang", "No end."), Traffic(Hops([upgrade], []))).place.endswith("over websocket")
