"""What every vendor of Chat Completions refuses. Bridges match on the wording, so it is the real one."""

import re
from typing import Any

from codex_compat_upstream.chat.messages import INPUT_FIELDS, kind_of, named_part
from codex_compat_upstream.refusals import bad_name, invalid_value, missing, too_long, wrong_type
from codex_compat_upstream.replies import Json, Rejection

MAX_NAME_LENGTH = 64
_NAME = re.compile(r"[a-zA-Z0-9_-]+")
_ROLES = ("system", "developer", "user", "assistant", "tool")
# A part holds its value in a field that is named like its type.
_PARTS = {"text", "image_url", "video_url", "input_audio", "file", "refusal"}


def check_fields(body: Json) -> None:
    if not isinstance(body.get("model"), str):
        raise missing("model")
    if not _objects(body.get("messages"), "messages"):
        raise missing("messages")
    for index, tool in enumerate(_objects(body.get("tools"), "tools")):
        inner, path = _named(tool, f"tools[{index}]")
        if not _NAME.fullmatch(inner["name"]):
            raise bad_name(f"{path}.name", _NAME.pattern)
        if len(inner["name"]) > MAX_NAME_LENGTH:
            raise too_long(f"{path}.name", inner["name"], MAX_NAME_LENGTH)
        if not isinstance(inner.get("parameters"), dict | None):
            raise wrong_type(f"{path}.parameters", "an object")
    if isinstance(choice := body.get("tool_choice"), dict) and choice.get("type") != "allowed_tools":
        _named(choice, "tool_choice")


def check_messages(messages: list[Json]) -> None:
    waiting: dict[str, None] = {}
    for index, message in enumerate(messages):
        role, content = message.get("role"), message.get("content")
        if role not in _ROLES:
            raise invalid_value(f"messages[{index}].role", role, "unknown_role")
        if type(content) is not str and (content is not None or role != "assistant"):
            _check_parts(content, f"messages[{index}].content")
        if role == "tool":
            if not isinstance(call_id := message.get("tool_call_id"), str):
                raise missing(f"messages[{index}].tool_call_id")
            if waiting.pop(call_id, True):
                text = (
                    "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
                )
                raise Rejection(400, text, param=f"messages.[{index}].role", rule="result_without_call")
        elif waiting:
            break
        elif role == "assistant" and "tool_calls" in message:
            waiting = dict.fromkeys(_call_ids(message["tool_calls"], f"messages[{index}].tool_calls"))
    if waiting:
        text = (
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            f"'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(waiting)}"
        )
        raise Rejection(400, text, param="messages", rule="call_without_result")


def _objects(value: Any, path: str) -> list[Json]:
    if value is None:
        return []
    if type(value) is not list or not all(type(entry) is dict for entry in value):
        raise wrong_type(path, "an array of objects")
    return value


def _named(holder: Json, path: str) -> tuple[Json, str]:
    """The inner object of a tool, a call or a choice, and its path."""
    if holder.get("type") != (kind := kind_of(holder)):
        raise invalid_value(f"{path}.type", holder.get("type"), "unknown_tool_type")
    if not isinstance((inner := named_part(holder)).get("name"), str):
        raise missing(f"{path}.{kind}.name" if inner else f"{path}.{kind}")
    return inner, f"{path}.{kind}"


def _check_parts(content: Any, path: str) -> None:
    if type(content) is not list:
        raise wrong_type(path, "a string or an array of objects")
    for index, part in enumerate(_objects(content, path)):
        if (kind := str(part.get("type"))) not in _PARTS:
            raise invalid_value(f"{path}[{index}].type", kind, "unknown_part_type")
        if part.get(kind) is None:
            raise missing(f"{path}[{index}].{kind}")


def _call_ids(calls: Any, place: str) -> list[str]:
    for index, call in enumerate(calls := _objects(calls, place)):
        inner, path = _named(call, f"{place}[{index}]")
        if not isinstance(call.get("id"), str):
            raise missing(f"{place}[{index}].id")
        if not isinstance(inner.get(field := INPUT_FIELDS[kind_of(call)]), str):
            raise wrong_type(f"{path}.{field}", "a string")
    return [call["id"] for call in calls]
