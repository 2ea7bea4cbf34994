"""Chat messages and tools, read into the conversation model."""

from collections.abc import Iterator

from codex_compat_upstream.conversation import ContextItem
from codex_compat_upstream.reading import count_parts, object_in, objects_in, text_of
from codex_compat_upstream.replies import Json
from codex_compat_upstream.seals import Sealer
from codex_compat_upstream.stateless import call_entry
from codex_compat_upstream.tools import Tool

# For each type of tool, the field of a call that holds its input.
INPUT_FIELDS = {"function": "arguments", "custom": "input"}


def kind_of(call_or_tool: Json) -> str:
    return "custom" if call_or_tool.get("type") == "custom" else "function"


def named_part(call_or_tool: Json) -> Json:
    return object_in(call_or_tool.get(kind_of(call_or_tool)))


def calls_in(message: Json) -> list[Json]:
    return objects_in(message.get("tool_calls"))


def signature_of(call: Json) -> str:
    return text_of(object_in(object_in(call.get("extra_content")).get("google")).get("thought_signature"))


def offered_tools(body: Json) -> Iterator[Tool]:
    for tool in objects_in(body.get("tools")):
        inner = named_part(tool)
        yield Tool(
            text_of(inner.get("name")),
            "custom" if kind_of(tool) == "custom" else "function",
            description=text_of(inner.get("description")),
            parameters=object_in(inner.get("parameters")),
        )


def entries(messages: list[Json], sealer: Sealer) -> Iterator[ContextItem]:
    for message in messages:
        role, content = message.get("role"), message.get("content")
        text, images = text_of(content), count_parts(content, "image_url")
        if role == "assistant":
            yield from _assistants(message, text, sealer)
        elif role == "tool":
            yield ContextItem("tool result", text, text_of(message.get("tool_call_id")), images=images)
        else:
            yield ContextItem("user" if role == "user" else "instructions", text, images=images)


def _assistants(message: Json, text: str, sealer: Sealer) -> Iterator[ContextItem]:
    thoughts = (text_of(message.get(field)) for field in ("reasoning_content", "reasoning"))
    if thought := max(thoughts, key=len):
        yield ContextItem("reasoning", thought)
    if text:
        yield ContextItem("assistant", text)
    for call in calls_in(message):
        if (signature := signature_of(call)) and (opened := sealer.open(signature)):
            yield ContextItem("reasoning", opened.text)
        inner = named_part(call)
        given = text_of(inner.get(INPUT_FIELDS[kind_of(call)]))
        yield call_entry(text_of(inner.get("name")), given, text_of(call.get("id")))
