"""Responses API items, read into the conversation model and written from it."""

from collections.abc import Iterable, Iterator
from typing import Literal

import orjson

from codex_compat_upstream.conversation import Context, ContextItem, Kind, Unpaired
from codex_compat_upstream.ids import new_id
from codex_compat_upstream.reading import count_parts, object_in, objects_in, text_of
from codex_compat_upstream.replies import Json, Say, Think
from codex_compat_upstream.seals import Sealer
from codex_compat_upstream.tools import Call, Tool, transcript_name

CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"})
RESULTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
COMPACTIONS = frozenset({"compaction", "compaction_summary", "context_compaction"})

_SPEAKERS: dict[str, Kind] = {"user": "user", "assistant": "assistant"}
_TOOL_KINDS: dict[str, Literal["function", "custom", "search"]] = {
    "function": "function",
    "custom": "custom",
    "tool_search": "search",
}


def read_context(body: Json, items: list[Json], sealer: Sealer) -> Context:
    """A seal that `sealer` cannot open shows as an item without text."""

    def entries() -> Iterator[ContextItem]:
        if instructions := text_of(body.get("instructions")):
            yield ContextItem("instructions", instructions)
        for item in items:
            kind = item.get("type", "message")
            call_id, hosted = text_of(item.get("call_id")), item.get("execution") == "server"
            if kind in ("message", "agent_message"):
                content = item.get("content")
                speaker = _SPEAKERS.get(str(item.get("role", "user")), "instructions")
                yield ContextItem(speaker, text_of(content), images=count_parts(content, "input_image"))
            elif kind in CALLS:
                tool = transcript_name(str(item.get("name", kind)))
                given = str(item.get("arguments") or item.get("input") or "")
                yield ContextItem("tool call", given, call_id, tool, hosted=hosted)
            elif kind in RESULTS:
                output = item.get("output")
                yield ContextItem(
                    "tool result",
                    text_of(output),
                    call_id,
                    images=count_parts(output, "input_image"),
                    hosted=hosted,
                )
            elif kind == "reasoning" or kind in COMPACTIONS:
                opened = sealer.open(text_of(item.get("encrypted_content")))
                yield ContextItem(
                    "reasoning" if kind == "reasoning" else "compaction", opened.text if opened else ""
                )

    return Context.of(entries(), offered_tools((body, *items)))


def unpaired_in(items: list[Json]) -> list[Unpaired]:
    """The faults of a client's own input, which needs no provider to be judged."""
    return read_context({}, objects_in(items), Sealer("", "")).unpaired()


def offered_tools(holders: Iterable[Json]) -> Iterator[Tool]:
    """The tools that a request body or input items declare."""
    for holder in holders:
        for tool in objects_in(holder.get("tools")):
            if tool.get("type") == "namespace":
                namespace = "" if tool.get("name") == "functions" else str(tool.get("name"))
                yield from (_tool(inner, namespace) for inner in objects_in(tool.get("tools")))
            else:
                yield _tool(tool, "")


def _tool(tool: Json, namespace: str) -> Tool:
    return Tool(
        str(tool.get("name") or tool.get("type")),
        _TOOL_KINDS.get(str(tool.get("type")), "hosted"),
        namespace,
        text_of(tool.get("description")),
        object_in(tool.get("parameters")),
    )


def message_item(part: Say, *, after: Json | None = None) -> Json:
    # The id names the reasoning that the message follows, so that rules.py needs no memory of it.
    item_id = f"msg_{after['id']}" if after and after.get("type") == "reasoning" else new_id("msg")
    content = [{"type": "output_text", "text": part.text, "annotations": [], "logprobs": []}]
    return {"type": "message", "id": item_id, "status": "completed", "role": "assistant", "content": content}


def reasoning_item(part: Think, sealer: Sealer, padding: int) -> Json:
    item_id = new_id("rs")
    summary = [{"type": "summary_text", "text": text} for text in part.summary]
    seal = sealer.seal(item_id, part.text.ljust(padding))
    return {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": seal}


def compaction_item(context: Context, sealer: Sealer, padding: int) -> Json:
    item_id = new_id("cmp")
    return {
        "type": "compaction",
        "id": item_id,
        "encrypted_content": sealer.seal(item_id, context.summary().ljust(padding)),
    }


def call_item(call: Call) -> Json:
    tool, common = call.tool, {"call_id": new_id("call"), "status": "completed"}
    if tool.kind == "search":
        search = {"execution": "client", "arguments": orjson.loads(call.input)}
        return {"type": "tool_search_call", "id": new_id("tsc"), **search, **common}
    named = {"name": tool.name, **({"namespace": tool.namespace} if tool.namespace else {})}
    if tool.kind == "custom":
        return {"type": "custom_tool_call", "id": new_id("ctc"), **named, "input": call.input, **common}
    return {"type": "function_call", "id": new_id("fc"), **named, "arguments": call.input, **common}
