import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat.comparison.text import Joined, same_text
from codex_compat_upstream.replies import say
from tests.comparison.crossed import BODY, OUTPUT, at, harms_of, paths, setting
from tests.comparison.test_requests import JSON


def in_item(index, change):
    """`index` counts the sample items, after the reasoning."""
    return lambda events: change(
        [each for each in events if each["type"] == "response.output_item.done"][index + 1]["item"]
    )


def without(kind):
    return lambda events: events.__setitem__(slice(None), [each for each in events if each["type"] != kind])


def test_a_change_to_any_value_of_an_output_item_is_found():
    leaves = [path for path in paths(OUTPUT) if not isinstance(at(OUTPUT, path), dict | list)]

    missed = {
        path[-1] for path in leaves if not harms_of(back=in_item(path[0], setting(path[1:], "changed")))
    }

    # A gateway may rename ids and wrap seals.
    assert missed == {"id", "call_id", "status", "encrypted_content"}


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (without("response.output_text.delta"), ["events[response.output_text.delta] was lost"]),
        (without("response.output_text.done"), []),
        (without("response.in_progress"), []),
        (
            lambda events: next(each["item"] for each in events if "item" in each).pop("summary"),
            ["events[response.output_item.added].item.summary was lost"],
        ),
        (
            in_item(2, lambda item: item.update(call_id="call_1_2")),
            ["output[function_call].call_id was changed"],
        ),
        (
            in_item(0, lambda item: item.update(content="ANSWER-1")),
            ["output[assistant message].content was changed"],
        ),
        (
            in_item(-1, lambda item: item.pop("encrypted_content")),
            ["output[reasoning].encrypted_content was lost"],
        ),
        (lambda events: events[-1]["response"].pop("usage"), ["usage was lost"]),
        (lambda events: events[-1]["response"].update(output=[], model="other"), []),
    ],
)
def test_only_what_codex_reads_counts(change, found):
    assert harms_of(back=change) == found


def test_a_count_of_zero_may_go_only_with_its_details():
    reply = say("ANSWER-1").with_response(usage={"input_tokens_details": {"cached_tokens": 0}})

    def with_usage(usage):
        return harms_of(BODY, reply, back=lambda events: events[-1]["response"].update(usage=usage))

    assert with_usage({}) == []
    assert with_usage({"input_tokens_details": {}}) == ["usage.input_tokens_details.cached_tokens was lost"]


def test_a_cut_answer_shown_as_complete_is_found():
    def complete(events):
        events.append({"type": "response.completed", "response": {"id": "resp_1"}})

    assert harms_of(BODY, say("ANSWER-1").ended("cut"), back=complete) == ["ending was changed"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data(), JSON)
def test_anything_anywhere_is_compared_without_an_error(data, value):
    def garble(events):
        setting(
            data.draw(st.sampled_from([path for path in paths(events) if path[1:] not in ((), ("type",))])),
            value,
        )(events)

    assert all(" was " in each for each in harms_of(back=garble))


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.text("ab \n", min_size=1), min_size=2, max_size=4), st.sampled_from(["", "\n", "\n\n"]))
def test_parts_may_be_joined_but_not_changed(pieces, seam):
    assert same_text(Joined.of(pieces), seam.join(pieces))
    assert same_text(seam.join(pieces), Joined.of(pieces))
    assert not same_text(Joined.of(pieces), seam.join(pieces) + "a")
