"""Content blocks as the events that stream them."""

from collections.abc import Collection, Iterator

import orjson

from codex_compat_upstream.protocol import pieces
from codex_compat_upstream.replies import Form, Json


def block_events(block: Json, index: int, forms: Collection[Form]) -> Iterator[Json]:
    kind, emptied = block["type"], dict(block)
    deltas: list[Json] = []
    if kind == "text":
        emptied["text"] = ""
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    elif kind == "thinking":
        emptied |= {"thinking": "", "signature": ""}
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    elif kind == "tool_use":
        emptied["input"] = {}
        # A call without arguments has one empty fragment, and no "{}".
        fragments = pieces(orjson.dumps(block["input"]).decode()) if block["input"] else [""]
        if "empty-fragments" in forms:
            fragments = [each for fragment in fragments for each in ("", fragment)]
        deltas = [{"type": "input_json_delta", "partial_json": fragment} for fragment in fragments]
    yield {"type": "content_block_start", "index": index, "content_block": emptied}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def with_fillers(events: list[Json], forms: Collection[Form]) -> list[Json]:
    """Events that mean nothing may come between any two."""
    fillers = [{"type": "ping"}] * ("pings" in forms) + [{"type": "future_event"}] * (
        "unknown-events" in forms
    )
    if not fillers:
        return events
    return [events[0], *(each for event in events[1:] for each in (*fillers, event))]
