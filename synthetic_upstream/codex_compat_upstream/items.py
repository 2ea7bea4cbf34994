"""Responses API items, read into the conversation model and written from it."""

import itertools
import secrets
from collections.abc import Iterator
from typing import Any

import orjson

from codex_compat_upstream.conversation import Context, ContextItem, Kind, asks_for_summary
from codex_compat_upstream.replies import Json, RunTool, Say, Think
from codex_compat_upstream.seals import Sealer

CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"})
RESULTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
COMPACTIONS = frozenset({"compaction", "compaction_summary", "context_compaction"})

_SPEAKERS: dict[str, Kind] = {"user": "user", "assistant": "assistant"}
# Every id holds this, so that a synthetic answer can be recognised behind any relay.
ID_SIGNATURE = "c0dec0a7"
_PROCESS = ID_SIGNATURE + secrets.token_hex(4)
_serial = itertools.count(1)


def new_id(prefix: str) -> str:
    return f"{prefix}_{_PROCESS}{next(_serial):08x}"


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return content if isinstance(content, str) else ""


def _images_in(content: Any) -> int:
    parts = content if isinstance(content, list) else ()
    return sum(isinstance(part, dict) and part.get("type") == "input_image" for part in parts)


def read_context(body: Json, items: list[Json], sealer: Sealer) -> Context:
    """A seal that `sealer` cannot open shows as an item without text."""

    def entries() -> Iterator[ContextItem]:
        if instructions := text_of(body.get("instructions")):
            yield ContextItem("instructions", instructions)
        for item in items:
            kind = item.get("type", "message")
            call_id = str(item.get("call_id"))
            if kind in ("message", "agent_message"):
                content = item.get("content")
                speaker = _SPEAKERS.get(str(item.get("role", "user")), "instructions")
                yield ContextItem(speaker, text_of(content), images=_images_in(content))
            elif kind in CALLS:
                # The shell tool's name depends on the model, and a transcript must not.
                tool = str(item.get("name", kind)).replace("exec_command", "exec")
                yield ContextItem(
                    "tool call", str(item.get("arguments") or item.get("input") or ""), call_id, tool
                )
            elif kind in RESULTS:
                output = item.get("output")
                yield ContextItem("tool result", text_of(output), call_id, images=_images_in(output))
            elif kind == "reasoning" or kind in COMPACTIONS:
                opened = sealer.open(text_of(item.get("encrypted_content")))
                yield ContextItem(
                    "reasoning" if kind == "reasoning" else "compaction", opened.text if opened else ""
                )

    return Context.of(entries())


def offered_tools(body: Json, items: list[Json]) -> Iterator[tuple[str, Json]]:
    """Each tool with its namespace, which is empty for the default one."""
    for holder in (body, *(item for item in items if "tools" in item)):
        for tool in _objects(holder.get("tools")):
            if tool.get("type") == "namespace":
                namespace = "" if tool.get("name") == "functions" else str(tool.get("name"))
                yield from ((namespace, inner) for inner in _objects(tool.get("tools")))
            else:
                yield "", tool


def _objects(value: Any) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def is_summary_request(body: Json, items: list[Json]) -> bool:
    # Codex may put a configuration update after the user's message.
    if items and items[-1].get("type") == "configuration_update":
        items = items[:-1]
    if not items or items[-1].get("role") not in ("user", "developer", "system"):
        return False
    last = text_of(items[-1].get("content"))
    if body.get("tools") or items[0].get("tools") or any("tools" in item for item in items):
        return asks_for_summary(last, "", tools_offered=True)
    leading = text_of(items[0].get("content")) if items[0].get("role") in ("developer", "system") else ""
    return asks_for_summary(last, text_of(body.get("instructions")) + leading, tools_offered=False)


def message_item(part: Say, *, after: Json | None = None) -> Json:
    # The id names the reasoning that the message follows, so that rules.py needs no memory of it.
    item_id = f"msg_{after['id']}" if after and after.get("type") == "reasoning" else new_id("msg")
    content = [{"type": "output_text", "text": part.text, "annotations": []}]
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


def shell_call_item(part: RunTool, body: Json, items: list[Json]) -> Json:
    """Call the shell the way that this client offers it: through code mode or as a plain function."""
    arguments = orjson.dumps({"cmd": part.command, "login": False}).decode()
    call = {"call_id": new_id("call"), "status": "completed"}
    if any(
        tool.get("name") == "exec" and tool.get("type") == "custom" for _, tool in offered_tools(body, items)
    ):
        script = f"text((await tools.exec_command({arguments})).output);"
        return {"type": "custom_tool_call", "id": new_id("ctc"), "name": "exec", "input": script, **call}
    return {
        "type": "function_call",
        "id": new_id("fc"),
        "name": "exec_command",
        "arguments": arguments,
        **call,
    }
