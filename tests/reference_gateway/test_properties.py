import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat_reference.gateway import catalog, history, wire
from codex_compat_reference.gateway.config import Limits
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.rollout import native_source
from codex_compat_reference.gateway.sse import EventBuffer, event_data
from tests.reference_gateway.codex_files import CodexThread

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
steps = st.lists(
    st.sampled_from(["turn", "tool", "compact", "compact", "fork", "revert", "revert 2"]), max_size=12
)


def grow(home, story):
    """Every thread that the story makes, and every seal, reverted ones included."""
    threads, seals = [CodexThread(home).begin()], []
    for number, step in enumerate(["turn", *story, "turn", "compact"]):
        thread = threads[-1]
        if step in ("turn", "tool"):
            thread.turn(f"ASK-{number}", f"ANSWER-{number}", f"TOOL-{number}" if step == "tool" else None)
        elif step == "compact" and thread.history:
            seals.append(thread.compact()[-1]["encrypted_content"])
        elif step == "fork":
            threads.append(thread.fork())
            thread.turn(f"PARENT-{number}", f"PARENT-{number}")
        elif step.startswith("revert") and thread.points:
            thread.revert(min(len(step.split()), len(thread.points)))
    return threads, seals


@seeded
@given(steps)
def test_each_seal_gives_exactly_its_prefix_and_only_in_threads_that_have_it(story):
    with tempfile.TemporaryDirectory() as folder:
        threads, seals = grow(Path(folder), story)
        for thread in threads:
            for seal in seals:
                if seal in thread.seals:
                    assert native_source(thread.home, thread.id, seal, Limits()) == thread.seals[seal]
                else:
                    with pytest.raises(Refusal):
                        native_source(thread.home, thread.id, seal, Limits())


@seeded
@given(steps, st.data())
def test_damaged_history_gives_the_true_prefix_or_a_refusal(story, data):
    with tempfile.TemporaryDirectory() as folder:
        threads, seals = grow(Path(folder), story)
        files = sorted(Path(folder).rglob("*.jsonl"), key=lambda path: path.stat().st_size)
        path = files[data.draw(st.integers(0, 99)) % len(files)]
        lines = path.read_bytes().splitlines(keepends=True)
        at = data.draw(st.integers(0, 99)) % len(lines)
        before, line, after = lines[:at], lines[at], lines[at + 1 :]
        damaged = [
            before,
            before + after,
            [*before, line[:20]],
            [*before, line, line, *after],
            [*before, *after[:1], line, *after[1:]],
            [*before, data.draw(st.binary(max_size=20)), *after],
            [line, *after],
        ]
        path.write_bytes(b"".join(damaged[data.draw(st.integers(0, len(damaged) - 1))]))
        thread = threads[-1]
        with suppress(Refusal):
            assert native_source(thread.home, thread.id, seals[-1], Limits()) == thread.seals[seals[-1]]


@seeded
@given(
    st.lists(st.text("ab你 :", max_size=8).map(str.encode), max_size=6),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.integers(1, 9),
)
def test_events_survive_any_chunking(payloads, newline, size):
    stream = b"".join(newline.join([b": comment", b"data: " + data, b"", b""]) for data in payloads)
    buffer = EventBuffer(1000)
    pieces = [buffer.feed(stream[at : at + size]) for at in range(0, len(stream), size)]
    assert b"".join(pieces) == stream
    assert [data for piece in pieces for data in event_data(piece)] == payloads


WORDS = [
    *("type", "id", "role", "content", "text", "call_id", "encrypted_content", "input", "item", "response"),
    *("message", "user", "reasoning", "compaction", "function_call", "function_call_output", "error"),
    *("slug", "model_messages", "instructions_template", "context_window", "input_modalities"),
]
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
    max_leaves=8,
)
objects = st.lists(st.dictionaries(st.sampled_from(WORDS), values, max_size=5), max_size=4)


@seeded
@given(objects)
def test_odd_items_are_kept_or_refused_but_never_invented(items):
    raw = msgspec.json.encode({"input": items})
    assert isinstance(wire.parse_reply(raw, wire.Event), wire.Event)
    with suppress(Refusal):
        assert all(isinstance(seal, str) for seal in wire.parse_request(raw, wire.Request).seals)
    source = history.paired([item for item in items if history.is_history(item)])
    spliced = history.splice([*items, {}], len(items), source)
    assert all(item in items for item in spliced)


@seeded
@given(objects)
def test_any_service_reply_gives_records_with_a_window_and_instructions(entries):
    for record in catalog.generate({}, catalog.read_service({"data": entries, "models": entries}), {}):
        assert 0 < record["context_window"] <= record["max_context_window"]
        assert record.get("base_instructions") or record["model_messages"]["instructions_template"]
