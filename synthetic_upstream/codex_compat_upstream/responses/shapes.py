"""Fields, items and tools that the real service does not know in that form.

Nothing here raises: a newer Codex may know more than we do, so the provider decides what to refuse.
Each rule's source is in docs/provider-rules.md.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.refusals import (
    REASONING_MODEL,
    bad_name,
    invalid_value,
    missing,
    not_for_model,
    unknown,
    wrong_type,
)
from codex_compat_upstream.replies import Json, Rejection
from codex_compat_upstream.responses import vocabulary
from codex_compat_upstream.responses.rules import unsupported

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]+")


def oddities(body: Json, dialect: str) -> Iterator[Rejection]:
    yield from _fields(body, dialect)
    if "tools" in body:
        yield from _tools(body["tools"], "tools")
    if isinstance(items := body.get("input"), list):
        yield from _items(items, dialect)


def _fields(body: Json, dialect: str) -> Iterator[Rejection]:
    is_frame = body.get("type") == "response.create"
    for name, value in body.items():
        if name not in (vocabulary.FRAME_FIELDS if is_frame else vocabulary.FIELDS):
            yield unsupported(name) if dialect == "chatgpt" else unknown(name)
        elif value is None:
            continue
        elif dialect == "chatgpt" and name in vocabulary.NOT_ON_CHATGPT:
            yield unsupported(name)
        elif (wanted := vocabulary.FIELD_TYPES.get(name)) and type(value) is not wanted[0]:
            yield wrong_type(name, wanted[1])
        elif known := vocabulary.INNER_FIELDS.get(name):
            yield from _unknown_in(value, known, name)
        elif name in ("temperature", "top_p") and value != 1 and _reasons(body):
            yield not_for_model(name)
        elif name == "tool_choice" and isinstance(value, dict) and "function" in value:
            yield missing("tool_choice.name")


def _reasons(body: Json) -> bool:
    reasoning = body.get("reasoning")
    effort = reasoning.get("effort") if isinstance(reasoning, dict) else None
    return effort != "none" and REASONING_MODEL.match(str(body.get("model"))) is not None


def _items(items: list[Any], dialect: str) -> Iterator[Rejection]:
    for index, item in enumerate(items):
        if type(item) is not dict or type(kind := item.get("type", "message")) is not str:
            continue
        known = vocabulary.ITEMS.get(kind)
        if known is None:
            if kind not in vocabulary.ITEMS:
                yield invalid_value(f"input[{index}]", kind, "unknown_item_type")
            continue
        if not known.issuperset(item):
            yield from _unknown_in(item, known, f"input[{index}]")
        if kind == "message":
            role, holder = item.get("role"), "content"
            allowed = vocabulary.OUTPUT_PARTS if role == "assistant" else vocabulary.INPUT_PARTS
            if role == "system" and dialect == "chatgpt":
                message, param = "System messages are not allowed", f"input[{index}].role"
                yield Rejection(400, message, param=param, detail=True, rule="system_role")
        else:
            holder, allowed = "output", vocabulary.INPUT_PARTS
            for name in vocabulary.REQUIRED_IN_ITEM.get(kind, ()):
                if item.get(name) is None:
                    yield missing(f"input[{index}].{name}")
            if "tools" in item:
                yield from _tools(item["tools"], f"input[{index}].tools")
        if type(parts := item.get(holder)) is list:
            # Most of a long request is these parts, so the usual one costs as little as it can.
            for part in parts:
                try:
                    if allowed[part["type"]].issuperset(part):
                        continue
                except (KeyError, TypeError):
                    pass
                yield from _part(part, allowed, f"input[{index}].{holder}[{parts.index(part)}]")


def _part(part: Any, allowed: Mapping[str, frozenset[str]], path: str) -> Iterator[Rejection]:
    kind = str(part.get("type")) if isinstance(part, dict) else type(part).__name__
    if kind in allowed:
        yield from _unknown_in(part, allowed[kind], path)
    else:
        yield invalid_value(path, kind, "unknown_part_type")


def _tools(tools: Any, place: str) -> Iterator[Rejection]:
    for index, tool in enumerate(objects_in(tools)):
        kind, path = str(tool.get("type")), f"{place}[{index}]"
        if kind not in vocabulary.TOOLS:
            yield invalid_value(f"{path}.type", kind, "unknown_tool_type")
        if (known := vocabulary.TOOLS.get(kind)) is None:
            continue
        if "name" in known and not isinstance(tool.get("name"), str):
            yield missing(f"{path}.name")
        elif "name" in known and not _TOOL_NAME.fullmatch(tool["name"]):
            yield bad_name(f"{path}.name", _TOOL_NAME.pattern)
        yield from _unknown_in(tool, known, path)
        if not isinstance(tool.get("parameters"), dict | None):
            yield wrong_type(f"{path}.parameters", "an object")
        if kind == "namespace":
            yield from _tools(tool.get("tools"), f"{path}.tools")


def _unknown_in(holder: Json, known: frozenset[str], path: str) -> Iterator[Rejection]:
    return (unknown(f"{path}.{name}") for name in holder if name not in known)
