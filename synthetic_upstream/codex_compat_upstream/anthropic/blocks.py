"""Content blocks and tools, read into the conversation model."""

from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from codex_compat_upstream.conversation import ContextItem, Kind
from codex_compat_upstream.reading import count_parts, object_in, objects_in, text_of
from codex_compat_upstream.replies import Json
from codex_compat_upstream.seals import Sealer
from codex_compat_upstream.stateless import call_entry
from codex_compat_upstream.tools import Tool

# Each type of thinking block, with the field that holds its seal.
SEALED = {"thinking": "signature", "redacted_thinking": "data"}
_SPEAKERS: dict[str, Kind] = {"user": "user", "assistant": "assistant"}


class Placed(NamedTuple):
    message: int
    number: int
    block: Json

    @property
    def path(self) -> str:
        return f"messages.{self.message}.content.{self.number}"


class Turn(NamedTuple):
    role: str
    blocks: list[Placed]


def blocks_in(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects_in(content)


def turns(messages: list[Json]) -> list[Turn]:
    """The service merges the messages of one role that follow each other."""
    found: list[Turn] = []
    for index, message in enumerate(messages):
        role = str(message.get("role"))
        if not found or found[-1].role != role:
            found.append(Turn(role, []))
        for number, block in enumerate(blocks_in(message.get("content"))):
            found[-1].blocks.append(Placed(index, number, block))
    return found


def seal_of(block: Json) -> str | None:
    """None unless it is a thinking block."""
    field = SEALED.get(str(block.get("type")))
    return text_of(block.get(field)) if field else None


def is_hosted(tool: Json) -> bool:
    return tool.get("type") not in (None, "custom")


def offered_tools(body: Json) -> Iterator[Tool]:
    for tool in objects_in(body.get("tools")):
        yield Tool(
            text_of(tool.get("name")),
            "hosted" if is_hosted(tool) else "function",
            description=text_of(tool.get("description")),
            parameters=object_in(tool.get("input_schema")),
        )


def entries(message: Json, sealer: Sealer, dropped: Container[str]) -> list[ContextItem]:
    """Each text block is an entry, since a bridge may have merged messages. The last one has the images."""
    speaker = _SPEAKERS.get(str(message.get("role")), "instructions")
    found: list[ContextItem] = []
    for block in blocks_in(message.get("content")):
        kind = block.get("type")
        if kind == "text":
            found.append(ContextItem(speaker, text_of(block.get("text"))))
        elif kind == "tool_use":
            given = orjson.dumps(block.get("input")).decode()
            found.append(call_entry(text_of(block.get("name")), given, text_of(block.get("id"))))
        elif kind == "tool_result":
            content, call_id = block.get("content"), text_of(block.get("tool_use_id"))
            found.append(
                ContextItem("tool result", text_of(content), call_id, images=count_parts(content, "image"))
            )
        elif (seal := seal_of(block)) is not None:
            opened = None if seal in dropped else sealer.open(seal)
            found.append(ContextItem("reasoning", opened.text if opened else ""))
    if images := count_parts(message.get("content"), "image"):
        last = found.pop() if found and found[-1].kind == speaker else ContextItem(speaker, "")
        found.append(replace(last, images=images))
    return found
