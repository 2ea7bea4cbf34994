"""A prompt as an Anthropic Messages request."""

import re
import zlib

import msgspec

from codex_compat_reference.gateway.bridge.prompt import (
    Call,
    Concessions,
    Content,
    Image,
    Prompt,
    Step,
    Thought,
)
from codex_compat_reference.gateway.bridge.request import with_format_in_words
from codex_compat_reference.gateway.wire import Json, object_at

VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# The field is required, and Codex sends no limit. A model with a lower one names it in its refusal.
MAX_TOKENS = 32_000
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384}
_LEAST_BUDGET = 1024
_CACHED = {"cache_control": {"type": "ephemeral"}}
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,")


class Prefix:
    """A checksum of all that precedes a thinking block. Newer models bind its signature to that."""

    def __init__(self) -> None:
        self.checksum = 0

    def add(self, value: object) -> None:
        self.checksum = zlib.crc32(msgspec.json.encode(value), self.checksum)


def write(prompt: Prompt, conceded: Concessions, prefix: Prefix) -> Json:
    """Leaves in `prefix` what the answer's thinking will be bound to."""
    schema = None if "format" in conceded else (prompt.output_format or {}).get("schema")
    instructions = (
        with_format_in_words(prompt) if prompt.output_format and not schema else prompt.instructions
    )
    tools = [
        {"name": each.name, "description": each.description, "input_schema": each.parameters}
        for each in prompt.tools.functions.values()
    ]
    prefix.add([prompt.model, instructions, tools])
    messages = _messages(prompt, conceded, prefix)
    messages[-1]["content"][-1] |= _CACHED
    max_tokens = min(prompt.max_tokens or MAX_TOKENS, conceded.get("max_tokens", 2**31))
    thinking = _thinking(prompt, conceded, max_tokens, messages)
    output = {
        "effort": None if "effort" in conceded else prompt.effort,
        "format": schema and {"type": "json_schema", "schema": schema},
    }
    body = {
        "model": prompt.model,
        "max_tokens": max_tokens,
        "stream": True,
        "system": instructions.strip() and [{"type": "text", "text": instructions, **_CACHED}],
        "tools": tools,
        "tool_choice": tools and _tool_choice(prompt),
        "messages": messages,
        "thinking": thinking,
        "output_config": {name: value for name, value in output.items() if value},
    }
    sampling = {} if thinking or "sampling" in conceded else prompt.sampling
    return {name: value for name, value in body.items() if value} | sampling


def concessions(complaint: str, sent: Json) -> Concessions:
    """What to give up, by the words of the provider's refusal."""
    if limit := re.search(r"max_tokens: \d+ > (\d+)", complaint):
        return {"max_tokens": int(limit[1])}
    if re.search(r"signature|cannot be modified|`data` in `redacted_thinking`", complaint):
        blocks = (block for message in sent["messages"] for block in message["content"])
        return dict.fromkeys(filter(None, map(_signature, blocks)))
    output = object_at(sent, "output_config")
    if named := [name for name in output if name in complaint]:
        return dict.fromkeys(named)
    if "output_config" in complaint:
        return dict.fromkeys(output)
    if "thinking" in sent and re.search(r"thinking|adaptive", complaint):
        return {f"{sent['thinking']['type']} thinking": None}
    return {"sampling": None} if re.search(r"temperature|top_p", complaint) else {}


def _messages(prompt: Prompt, conceded: Concessions, prefix: Prefix) -> list[Json]:
    messages: list[Json] = []

    def say(role: str, blocks: list[Json]) -> None:
        if blocks:
            prefix.add([role, blocks])
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += blocks

    for turn in prompt.turns:
        if isinstance(turn, Step):
            said = (_said(part, conceded, prefix) for part in turn.parts)
            say("assistant", [block for block in said if block])
            say("user", [_result(result.call_id, _blocks(result.content)) for result in turn.results])
        else:
            say("user", _blocks(turn.content))
    return messages


def _said(part: str | Thought | Call, conceded: Concessions, prefix: Prefix) -> Json | None:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Call):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": msgspec.Raw(part.arguments)}
    block = object_at(part.state, "block")
    return (
        block if part.state.get("prefix") == prefix.checksum and _signature(block) not in conceded else None
    )


def _signature(block: Json) -> str | None:
    signature = block.get("signature") or block.get("data")
    return str(signature) if signature else None


def _result(call_id: str, blocks: list[Json]) -> Json:
    return {"type": "tool_result", "tool_use_id": call_id, **({"content": blocks} if blocks else {})}


def _blocks(content: Content) -> list[Json]:
    return [
        _image(part) if isinstance(part, Image) else {"type": "text", "text": part}
        for part in content
        if isinstance(part, Image) or part.strip()
    ]


def _image(image: Image) -> Json:
    if start := _DATA_URL.match(image.url):
        source = {"type": "base64", "media_type": start[1], "data": image.url[start.end() :]}
        return {"type": "image", "source": source}
    return {"type": "image", "source": {"type": "url", "url": image.url}}


def _tool_choice(prompt: Prompt) -> Json:
    if prompt.tool_choice == "none":
        return {"type": "none"}
    choice: Json = {"type": "any" if prompt.tool_choice == "required" else "auto"}
    if prompt.chosen_tool:
        choice = {"type": "tool", "name": prompt.chosen_tool}
    return choice | {"disable_parallel_tool_use": True} if prompt.parallel_calls is False else choice


def _thinking(prompt: Prompt, conceded: Concessions, max_tokens: int, messages: list[Json]) -> Json | None:
    """The newest models refuse a budget, and older ones know nothing else."""
    if not prompt.effort or prompt.tool_choice == "required":
        return None
    if "adaptive thinking" not in conceded:
        return {"type": "adaptive"}
    budget = min(_BUDGETS[prompt.effort], max_tokens // 2)
    if "enabled thinking" in conceded or budget < _LEAST_BUDGET or _in_loop_without_thinking(messages):
        return None
    return {"type": "enabled", "budget_tokens": budget}


def _in_loop_without_thinking(messages: list[Json]) -> bool:
    """With a budget, thinking cannot be turned on between a call and its result."""
    opening = None
    for message in reversed(messages):
        first = message["content"][0]
        if message["role"] == "assistant":
            opening = first
        elif first["type"] != "tool_result":
            break
    return opening is not None and not _signature(opening)
