"""Each stream opens an item before its deltas, closes it once, and ends once."""

from collections.abc import Iterator

from codex_compat.recording.calls import Call
from codex_compat.recording.events import ENDINGS
from codex_compat.recording.sse import Json
from codex_compat.results.failures import Failure, failure
from codex_compat.scenario.traffic import Traffic
from codex_compat_upstream.reading import object_in, objects_in

_ITEM_OF_DELTA = {
    "response.output_text.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}


def check(traffic: Traffic) -> list[Failure] | None:
    if not any(call.events for call in traffic.calls):
        return None
    return [
        failure("stream-disordered", message, place=place)
        for call in traffic.calls
        for place, message in _faults(call)
    ]


def _faults(call: Call) -> Iterator[tuple[str, str]]:
    """Only what Codex minds. It needs no sequence number or content part event."""
    open_types: list[object] = []
    done: list[tuple[object, ...]] = []
    completed = False
    for event in call.events:
        kind, item = event["type"], object_in(event, "item")
        if completed and (kind in ENDINGS or kind.startswith("response.output_")):
            # Over HTTP Codex has stopped reading. On a socket it takes this for the next answer.
            if call.transport == "websocket":
                yield "after the end", f"The client got {kind} after the response had completed."
        elif kind == "response.output_item.added":
            open_types.append(item.get("type"))
        elif kind in _ITEM_OF_DELTA and _ITEM_OF_DELTA[kind] not in open_types:
            yield (
                "a delta with no open item",
                f"The client got {kind} while no {_ITEM_OF_DELTA[kind]} item was open.",
            )
        elif kind == "response.output_item.done":
            if item.get("type") in open_types:
                open_types.remove(item.get("type"))
            identity = (item.get("type"), item.get("id") or item.get("call_id"))
            if identity[1] and identity in done:
                yield (
                    "an item twice",
                    f"The client got the same {item.get('type')} item twice in one response.",
                )
            done.append(identity)
        elif kind == "response.completed":
            completed = True
            for opened in open_types:
                yield "an item never closed", f"A {opened} item was never closed before response.completed."
            listed = objects_in(object_in(event, "response").get("output"))
            unsent = sum(map(_says_something, listed)) > sum(map(_says_something, call.items))
            if unsent and len(listed) > len(done):
                yield (
                    "an item never closed",
                    "An item came only in response.completed, where Codex does not look for it.",
                )


def _says_something(item: Json) -> bool:
    """Nobody misses an empty message."""
    parts = objects_in(item.get("content"))
    return item.get("type") != "message" or any(part.get("text") or part.get("refusal") for part in parts)
