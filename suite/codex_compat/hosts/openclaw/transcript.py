"""Reading OpenClaw's transcript entries and chat messages."""

from collections.abc import Iterator
from typing import Any

import orjson

from codex_compat.hosts.driver import Entry, EntryKind
from codex_compat_upstream.replies import Json

_SUMMARIES: dict[str, EntryKind] = {"compaction": "summary", "branch_summary": "branch summary"}
_ROLES: dict[str, EntryKind] = {"user": "user", "assistant": "assistant"}


def saved_entries(saved: Json) -> Iterator[Entry]:
    if saved["type"] == "message":
        yield from message_entries(saved["id"], saved["message"])
    elif saved["type"] in _SUMMARIES:
        yield Entry(saved["id"], _SUMMARIES[saved["type"]], saved["summary"])
    else:
        yield Entry(saved["id"], "other", orjson.dumps(saved).decode())


def message_entries(entry_id: str, message: Json) -> Iterator[Entry]:
    """One entry for each block of its content."""
    if message["role"] == "toolResult":
        text = text_of(message["content"])
        yield Entry(entry_id, "tool result", text, message.get("toolName", ""), message.get("toolCallId", ""))
        return
    for block in _blocks(message.get("content")):
        if block["type"] == "thinking":
            yield Entry(entry_id, "thinking", block["thinking"])
        elif block["type"] == "toolCall":
            yield Entry(
                entry_id, "tool call", orjson.dumps(block["arguments"]).decode(), block["name"], block["id"]
            )
        else:
            commentary = "openclawStreamFallback" in message
            kind = "other" if commentary else _ROLES.get(message["role"], "other")
            yield Entry(entry_id, kind, text_of([block]))


def text_of(content: Any) -> str:
    return "\n".join(block.get("text") or text_of(block.get("content")) for block in _blocks(content))


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) and content else content or []
