"""Reading a Chat Completions stream, in the forms that vendors really send."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.bridge.answer import Answer, is_finished
from codex_compat_reference.gateway.bridge.refusals import translate_refusal
from codex_compat_reference.gateway.bridge.tools import is_object
from codex_compat_reference.gateway.wire import Json


class _Details(Struct, frozen=True):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct, frozen=True):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    # DeepSeek's name, and Kimi's.
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None


class _Function(Struct, frozen=True):
    name: str | None = None
    arguments: str | Json | None = None


class _Fragment(Struct, frozen=True):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Json | None = None


class _Delta(Struct, frozen=True):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(Struct, frozen=True):
    delta: _Delta | None = None
    finish_reason: str | None = None
    usage: _Usage | None = None


class _Chunk(Struct, frozen=True):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


@dataclass
class _Call:
    index: int | None
    id: str | None = None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    signature: Json | None = None


class ChatStream:
    """Calls wait for the end, since their fragments may interleave and only the end shows that they are whole."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._thought: list[str] = []
        self._thought_field = ""
        self._calls: list[_Call] = []
        self._reason: str | None = None

    def read(self, data: bytes) -> None:
        if data.strip() == b"[DONE]":
            self.end()
            return
        chunk = msgspec.json.decode(data, type=_Chunk)
        if chunk.error:
            raise translate_refusal(data)
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if choice.delta:
            self._delta(choice.delta)
        self._reason = choice.finish_reason or self._reason
        if usage := chunk.usage or choice.usage:
            self._used(usage)

    def end(self) -> None:
        """Not at the finish reason, which the usage may follow."""
        answer = self._answer
        if is_finished(self._reason):
            self._end_thought()
            calls = {answer.call_id(call.id): call for call in self._calls}
            if signatures := {call_id: call.signature for call_id, call in calls.items() if call.signature}:
                answer.end_thinking({"signatures": signatures})
            for call_id, call in calls.items():
                answer.call(call_id, call.name, "".join(call.arguments))
        answer.stop(self._reason)

    def _delta(self, delta: _Delta) -> None:
        if thought := delta.reasoning_content or delta.reasoning:
            self._thought_field = "reasoning_content" if delta.reasoning_content else "reasoning"
            self._thought.append(thought)
            self._answer.thinking(thought)
        if text := delta.content or delta.refusal:
            self._end_thought()
            self._answer.text(text)
        for fragment in delta.tool_calls or ():
            function = fragment.function or _Function()
            call = self._continued(fragment, function)
            if not call:
                self._calls.append(call := _Call(fragment.index))
            # Later fragments may repeat these, or send them empty.
            call.id = call.id or fragment.id
            call.name = call.name or function.name or ""
            call.signature = call.signature or fragment.extra_content
            given = function.arguments or ""
            call.arguments.append(given if isinstance(given, str) else msgspec.json.encode(given).decode())

    def _continued(self, fragment: _Fragment, function: _Function) -> _Call | None:
        """Some servers send no index, some give every call the same, and some send no id."""
        lane = [call for call in reversed(self._calls) if fragment.index in (None, call.index)]
        if same_id := [call for call in lane if fragment.id and call.id == fragment.id]:
            return same_id[0]
        if not lane or not function.name or not lane[0].name:
            return lane[0] if lane else None
        # A name either begins a call or is repeated.
        last = lane[0]
        has_more = fragment.index is None or function.arguments
        begins = (
            fragment.id or function.name != last.name or (has_more and is_object("".join(last.arguments)))
        )
        return None if begins else last

    def _end_thought(self) -> None:
        if self._thought:
            self._answer.end_thinking({"reasoning": {self._thought_field: "".join(self._thought)}})
            self._thought = []

    def _used(self, usage: _Usage) -> None:
        given = usage.prompt_tokens or 0
        cached = (usage.prompt_tokens_details or _Details()).cached_tokens
        self._answer.used(
            given=given,
            cached=cached or usage.prompt_cache_hit_tokens or usage.cached_tokens or 0,
            # Gemini counts its thinking in the total only.
            written=max(usage.completion_tokens or 0, (usage.total_tokens or 0) - given),
            reasoning=(usage.completion_tokens_details or _Details()).reasoning_tokens or 0,
        )
