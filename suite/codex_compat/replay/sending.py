"""What Codex does to its history on the way into a request."""

from collections.abc import Iterator, Sequence
from typing import Any

from codex_compat.replay.recorded_items import SEAL
from codex_compat_upstream.replies import Json
from codex_compat_upstream.responses.items import CALLS, RESULTS
from codex_compat_upstream.seals import Sealer

PASSTHROUGH = "internal_chat_message_metadata_passthrough"
# What a seal adds to its content, before base64.
_SEAL_OVERHEAD = 73


def paired(items: Sequence[Json]) -> Iterator[Json]:
    """A call with no result gets "aborted", and a result with no call is dropped."""
    called, answered = set(), set()
    for item in filter(_is_clients_tool, items):
        if item["type"] in CALLS:
            called.add(item["call_id"])
        elif item["call_id"] in called:
            answered.add(item["call_id"])
    called.clear()
    for item in items:
        if not _is_clients_tool(item):
            yield item
        elif item["type"] in CALLS:
            called.add(item["call_id"])
            yield from [item] if item["call_id"] in answered else [item, _aborted(item)]
        elif item["call_id"] in called:
            yield item


def _is_clients_tool(item: Json) -> bool:
    tool = item["type"] in CALLS or item["type"] in RESULTS
    return tool and bool(item.get("call_id")) and item.get("execution") != "server"


def _aborted(call: Json) -> Json:
    if call["type"] == "tool_search_call":
        nothing = {"status": "completed", "execution": "client", "tools": []}
        return {"type": "tool_search_output", "call_id": call["call_id"], **nothing}
    kind = "custom_tool_call_output" if call["type"] == "custom_tool_call" else "function_call_output"
    return {"type": kind, "call_id": call["call_id"], "output": "aborted"}


def without(item: Json, *keys: str) -> Json:
    return {key: value for key, value in item.items() if key not in keys}


def without_image_detail(item: Json) -> Json:
    """A lite model is sent none."""
    holders = (key for key in ("content", "output") if isinstance(item.get(key), list))
    return item | {
        key: [without(it, "detail") if isinstance(it, dict) else it for it in item[key]] for key in holders
    }


def sealed(item: Json, sealer: Sealer) -> Json:
    """A number in place of ciphertext becomes a seal of about that length."""
    item_id = item.get("id") or ""

    def with_seals(value: Any, key: str) -> Any:
        if key == SEAL and type(value) is int:
            return sealer.seal(item_id, " " * (value * 3 // 4 - _SEAL_OVERHEAD - len(item_id)))
        if isinstance(value, dict) and key != "tools":
            return {name: with_seals(part, name) for name, part in value.items()}
        return [with_seals(part, key) for part in value] if isinstance(value, list) else value

    result: Json = with_seals(item, "")
    return result
