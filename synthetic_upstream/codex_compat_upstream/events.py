"""A response as the events that stream it."""

import time
from collections.abc import Iterator

from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.replies import Json, Reply

_DELTA_CHARACTERS = 16
_MOST_DELTAS = 64
_STREAMED_ARGUMENTS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


def usage(tokens: int) -> Json:
    return {
        "input_tokens": tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 10,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens + 10,
    }


def _opening(exchange: Exchange) -> Json:
    return {
        "id": exchange.response_id,
        "object": "response",
        "created_at": int(time.time()),
        "status": "in_progress",
        "model": exchange.body["model"],
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def final_response(exchange: Exchange, reply: Reply, *, with_output: bool = True) -> Json:
    output = exchange.output if with_output else []
    done = {"status": "completed", "output": output, "usage": usage(reply.tokens)}
    return {**_opening(exchange), **done, **reply.response}


def stream_events(exchange: Exchange, reply: Reply, *, repeat_output: bool) -> list[Json]:
    """All that is sent, up to a scripted break. The ChatGPT backend does not repeat the output at the end."""
    opening = _opening(exchange)
    events = [
        {"type": "response.created", "response": opening},
        {"type": "response.in_progress", "response": opening},
        *map(dict, reply.events),
    ]
    for index, item in enumerate(exchange.output):
        events += _item_events(item, index)
    if reply.ending == "completed":
        response = final_response(exchange, reply, with_output=repeat_output)
        events.append({"type": "response.completed", "response": response})
    else:
        events = events[: position_after(events, reply.ends_after)] + _broken_end(reply, opening)
    for number, event in enumerate(events):
        event["sequence_number"] = number
    return events


def position_after(events: list[Json], event_type: str, count: int = 1) -> int:
    """Just after the `count`th such event, or the last; without one, just after the opening events."""
    return [2, *(index + 1 for index, event in enumerate(events) if event["type"] == event_type)][
        : count + 1
    ][-1]


def _broken_end(reply: Reply, opening: Json) -> list[Json]:
    error = reply.rejection
    if error is None or reply.ending in ("cut", "reset"):
        return []
    if reply.ending == "incomplete":
        details = {"status": "incomplete", "incomplete_details": {"reason": error.code}}
        return [{"type": "response.incomplete", "response": {**opening, **details}}]
    if reply.ending == "error-event":
        return [{"type": "error", "status": error.status, "error": error.error}]
    failure = {"status": "failed", "error": {"code": error.code, "message": error.message}}
    return [{"type": "response.failed", "response": {**opening, **failure}}]


def _pieces(text: str) -> list[str]:
    step = max(_DELTA_CHARACTERS, len(text) // _MOST_DELTAS)
    return [text[start : start + step] for start in range(0, len(text), step)]


def _item_events(item: Json, index: int) -> list[Json]:
    kind = item["type"]
    place = {"item_id": item.get("id", ""), "output_index": index}
    opened = {**item, "status": "in_progress"} if "status" in item else dict(item)
    inner: list[Json] = []
    if kind == "message":
        opened["content"] = []
        for number, part in enumerate(item["content"]):
            where = {**place, "content_index": number}
            inner += _part_events("content_part", "output_text", part, where, {**where, "logprobs": []})
    elif kind == "reasoning":
        opened["summary"] = []
        for number, part in enumerate(item["summary"]):
            where = {**place, "summary_index": number}
            inner += _part_events("reasoning_summary_part", "reasoning_summary_text", part, where, where)
    elif kind in _STREAMED_ARGUMENTS:
        name, family = _STREAMED_ARGUMENTS[kind]
        opened[name] = ""
        inner += ({"type": f"{family}.delta", **place, "delta": piece} for piece in _pieces(item[name]))
        inner.append({"type": f"{family}.done", **place, "name": item["name"], name: item[name]})
    return [
        {"type": "response.output_item.added", "output_index": index, "item": opened},
        *inner,
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


def _part_events(part_name: str, text_name: str, part: Json, where: Json, text_where: Json) -> Iterator[Json]:
    yield {"type": f"response.{part_name}.added", **where, "part": {**part, "text": ""}}
    delta = f"response.{text_name}.delta"
    for piece in _pieces(part["text"]):
        yield {"type": delta, "delta": piece, **text_where}
    yield {"type": f"response.{text_name}.done", **text_where, "text": part["text"]}
    yield {"type": f"response.{part_name}.done", **where, "part": part}
