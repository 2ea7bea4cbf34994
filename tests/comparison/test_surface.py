"""The surface table is true of real Codex."""

import pytest

from codex_compat.comparison.errors import RETRIES, STOPS, Reading
from codex_compat.scenario.case import Case
from codex_compat.scenario.play import prepared
from codex_compat.surface.table import known_errors, matches, table
from codex_compat_upstream.replies import Reply, refuse


def test_every_harmful_entry_has_its_evidence():
    harmless = ("harmless", "not established", None)
    harmful = (
        each
        for each in table().entries
        if each.effect not in harmless or each.on_subscription not in harmless
    )

    assert [entry.places for entry in harmful if not entry.evidence] == []


@pytest.mark.parametrize(
    ("pattern", "place", "fits"),
    [
        ("usage.*", "usage.total_tokens", True),
        ("usage.*", "usage.details.cached", False),
        ("events[*].delta", "events[response.output_text.delta].delta", True),
        ("{input,output}[*].action**", "output[web_search_call].action.queries[]", True),
        ("input[user message]", "inputu", False),
    ],
)
def test_patterns(pattern, place, fits):
    assert matches(pattern, place) is fits


def errors():
    for known in known_errors():
        yield from [Reply().ended("failed", code=known.name)] * known.in_stream
        for status in known.statuses:
            yield from (refuse(status, **{key: known.name}) for key in known.keys)
    yield from (refuse(status) for status in (400, 404, 429))
    yield refuse(429).with_headers({"Retry-After": "0"})
    yield Reply().ended("failed", code="usage_limit_reached")
    yield from (
        Reply().ended("incomplete", code=reason)
        for reason in ("max_output_tokens", "content_filter", "other")
    )


@pytest.mark.parametrize("transport", ["http", "websocket"])
async def test_codex_reads_each_error_as_the_table_says(environment, transport):
    async with prepared(environment, Case("TEST.errors", transport=transport)) as playing:
        codex, official = playing.scenario.codex, playing.scenario.official
        read, expected = [], []
        for error in errors():
            official.reset()
            official.will(error)
            turn = await (await codex.start_thread(via=official, retries=1)).try_turn("ASK-1")
            first = official.requests[0]
            reading = Reading.of(first.status, first.answer_headers, first.events, first.answer_body or {})
            named = reading.meaning not in (STOPS, RETRIES)
            expected.append(f"{reading}: {reading.meaning}")
            read.append(f"{reading}: {RETRIES if turn.completed else turn.error_kind if named else STOPS}")

    assert read == expected
