"""A response as the events that stream it."""

import time
from collections.abc import Iterator
from itertools import chain, groupby, zip_longest

from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.protocol import pieces
from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.replies import OUTPUT_TOKENS, Json, Reply

# With `_UNSTARTED`, every field that OpenAI's schema or Open Responses requires of a response.
_DEFAULTS: Json = {
    "model": None,
    "background": False,
    "frequency_penalty": 0.0,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "presence_penalty": 0.0,
    "previous_response_id": None,
    "prompt_cache_key": None,
    "reasoning": {"effort": None, "summary": None},
    "safety_identifier": None,
    "service_tier": "default",
    "store": True,
    "temperature": 1.0,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "top_logprobs": 0,
    "top_p": 1.0,
    "truncation": "disabled",
}
_ECHOED = frozenset(_DEFAULTS)
_UNSTARTED: Json = {
    "id": None,
    "object": "response",
    "created_at": None,
    "completed_at": None,
    "status": "in_progress",
    "error": None,
    "incomplete_details": None,
    "output": [],
    "usage": None,
    "tools": [],
    **_DEFAULTS,
}
_FUNCTION: Json = {"type": "function", "description": None, "parameters": None, "strict": None}
_STREAMED_ARGUMENTS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
# What a hosted call lacks until it is done, and the event that tells of the work.
_HOSTED_WORK = {"web_search_call": ("action", "searching"), "image_generation_call": ("result", "generating")}


def usage(reply: Reply) -> Json:
    return {
        "input_tokens": reply.tokens,
        "input_tokens_details": {"cached_tokens": reply.cached, "cache_write_tokens": reply.cache_written},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.tokens + OUTPUT_TOKENS,
    }


def opening(exchange: Exchange) -> Json:
    """A response object that has no output yet. It echoes the request, with defaults for what that leaves out."""
    body = exchange.body
    response = _UNSTARTED.copy()
    for name in _ECHOED.intersection(body):
        if (value := body[name]) is not None:
            default = response[name]
            response[name] = default | value if type(default) is type(value) is dict else value
    if tools := objects_in(body.get("tools")):
        response["tools"] = [_FUNCTION | tool if tool.get("type") == "function" else tool for tool in tools]
    response["id"], response["created_at"] = exchange.response_id, int(time.time())
    return response


def completed(response: Json, output: list[Json], reply: Reply) -> Json:
    done = {"status": "completed", "completed_at": int(time.time()), "usage": usage(reply)}
    return {**response, **done, "output": output, **reply.response}


def whole_stream(exchange: Exchange, reply: Reply, response: Json) -> list[Json]:
    """All but the last event."""
    events = [
        {"type": "response.created", "response": response},
        {"type": "response.in_progress", "response": response},
    ]
    place = 0 if "events-first" in reply.forms else len(events)
    events[place:place] = map(dict, reply.events)
    streams = (_item_events(item, index) for index, item in enumerate(exchange.output))
    for calls, run in groupby(streams, lambda stream: stream[0]["item"]["type"] in _STREAMED_ARGUMENTS):
        if calls and "whole-calls" in reply.forms:
            events += (event for stream in run for event in (stream[0], stream[-1]))
        elif calls and "interleaved" in reply.forms:
            events += filter(None, chain.from_iterable(zip_longest(*run)))
        else:
            events += chain.from_iterable(run)
    return events


def broken_end(reply: Reply, response: Json) -> list[Json]:
    error = reply.rejection
    if error is None or reply.ending in ("cut", "reset"):
        return []
    if reply.ending == "incomplete":
        return [incomplete(response, error.code)]
    if reply.ending == "error-event":
        return [{"type": "error", "status": error.status, "error": error.error}]
    failure = {"status": "failed", "error": {"code": error.code, "message": error.message}}
    first = [{"type": "error", "error": error.error}] if "error-first" in reply.forms else []
    return [*first, {"type": "response.failed", "response": {**response, **failure}}]


def incomplete(response: Json, reason: str | None) -> Json:
    details = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return {"type": "response.incomplete", "response": {**response, **details}}


def numbered(events: list[Json], start: int = 0) -> list[Json]:
    for number, event in enumerate(events, start):
        event["sequence_number"] = number
    return events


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
        for number, part in enumerate(item.get("content") or ()):
            opened["content"] = []
            delta = {"type": "response.reasoning_text.delta", **place, "content_index": number}
            inner += ({**delta, "delta": piece} for piece in pieces(part["text"]))
    elif kind in _HOSTED_WORK:
        outcome, step = _HOSTED_WORK[kind]
        opened.pop(outcome, None)
        inner += ({"type": f"response.{kind}.{name}", **place} for name in ("in_progress", step, "completed"))
    elif kind in _STREAMED_ARGUMENTS:
        name, family = _STREAMED_ARGUMENTS[kind]
        opened[name] = ""
        inner += ({"type": f"{family}.delta", **place, "delta": piece} for piece in pieces(item[name]))
        inner.append({"type": f"{family}.done", **place, "name": item["name"], name: item[name]})
    return [
        {"type": "response.output_item.added", "output_index": index, "item": opened},
        *inner,
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


def _part_events(part_name: str, text_name: str, part: Json, where: Json, text_where: Json) -> Iterator[Json]:
    yield {"type": f"response.{part_name}.added", **where, "part": {**part, "text": ""}}
    delta = f"response.{text_name}.delta"
    for piece in pieces(part["text"]):
        yield {"type": delta, "delta": piece, **text_where}
    yield {"type": f"response.{text_name}.done", **text_where, "text": part["text"]}
    yield {"type": f"response.{part_name}.done", **where, "part": part}
