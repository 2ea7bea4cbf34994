"""Chat Completions as a `Protocol`. Each entry of an exchange's output is a part of one assistant message."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codex_compat_upstream.chat import messages, rules
from codex_compat_upstream.chat.deltas import deltas, point_of
from codex_compat_upstream.chat.dialects import DIALECTS, Dialect
from codex_compat_upstream.chat.vendor_rules import thinking_is_off
from codex_compat_upstream.conversation import ContextItem
from codex_compat_upstream.ids import new_id
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.protocol import Output
from codex_compat_upstream.reading import object_in, text_of
from codex_compat_upstream.replies import OUTPUT_TOKENS, Framing, Json, Rejection, Reply, Say, Think
from codex_compat_upstream.settings import Settings
from codex_compat_upstream.stateless import Stateless
from codex_compat_upstream.tools import Call, Tool

_UNSCRIPTED_THOUGHT = "Thinking it over."


class Chat(Stateless):
    name = "chat"
    dialects = tuple(DIALECTS)
    routes = {("POST", "/chat/completions"): "turn", ("GET", "/models"): "models"}
    forms = ("interleaved", "whole-calls", "empty-ids", "repeated-name", "empty-fields", "usage-on-finish")
    off_spec_forms = ("usage-in-choice", "no-index", "no-id", "no-done", "reasoning-field")

    @property
    def _vendor(self) -> Dialect:
        return DIALECTS[self.dialect]

    def check_request(self, exchange: Exchange) -> None:
        rules.check_fields(exchange.body)

    def check_conversation(self, exchange: Exchange, settings: Settings) -> None:
        rules.check_messages(exchange.given)
        for rule in self._vendor.rules:
            rule(exchange)

    def entries(self, exchange: Exchange, given: list[Json]) -> Iterator[ContextItem]:
        return messages.entries(given, exchange.sealer)

    def tools(self, exchange: Exchange) -> list[Tool]:
        return list(messages.offered_tools(exchange.body))

    @property
    def shows_thoughts(self) -> bool:
        return self._vendor.reasoning != "never"

    @property
    def takes_effort(self) -> bool:
        return self.dialect in ("base", "openai", "gemini")

    @property
    def may_be_text_only(self) -> bool:
        return self.dialect not in ("openai", "gemini")

    def thinks(self, exchange: Exchange) -> bool:
        return self.shows_thoughts and not thinking_is_off(exchange.body)

    def new_response_id(self) -> str:
        return new_id("chatcmpl").replace("_", "-")

    def item(self, output: Output, exchange: Exchange, settings: Settings) -> Json:
        fragment: Json = {"role": "assistant"}
        if self._vendor.reasoning == "always" and not exchange.output and self.thinks(exchange):
            fragment["reasoning_content"] = _UNSCRIPTED_THOUGHT
        if isinstance(output, Say):
            fragment["content"] = output.text
        elif isinstance(output, Think):
            # Nothing reads or sends a hidden thought, but for the next call's signature.
            fragment["hidden_thought" if self._vendor.reasoning == "signed" else "reasoning_content"] = (
                output.text
            )
        elif isinstance(output, Call):
            fragment["tool_calls"] = [self._call(output, exchange, settings)]
        elif isinstance(output, dict):
            fragment |= output
        return fragment

    def _call(self, call: Call, exchange: Exchange, settings: Settings) -> Json:
        name = call.tool.name
        if call.tool.kind == "custom" and call.tool in self.tools(exchange):
            return {"id": new_id("call"), "type": "custom", "custom": {"name": name, "input": call.input}}
        made: Json = {
            "id": new_id("call"),
            "type": "function",
            "function": {"name": name, "arguments": call.json},
        }
        if self._vendor.reasoning == "signed" and not any(map(messages.calls_in, exchange.output)):
            thought = _joined(exchange.output, "hidden_thought").ljust(settings.seal_bytes)
            made["extra_content"] = {"google": {"thought_signature": exchange.sealer.seal("", thought)}}
        return made

    def whole(self, exchange: Exchange, reply: Reply) -> Json:
        output = exchange.output
        message: Json = {"role": "assistant", "content": _joined(output, "content") or None, "refusal": None}
        if thought := _joined(output, "reasoning_content"):
            message["reasoning_content"] = thought
        if calls := [call for fragment in output for call in messages.calls_in(fragment)]:
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish(exchange, reply)}
        return {**_head(exchange, reply, "chat.completion"), "choices": [choice], "usage": self._usage(reply)}

    def stream(self, exchange: Exchange, reply: Reply) -> list[Json]:
        head, forms = _head(exchange, reply, "chat.completion.chunk"), reply.forms
        chunks = [
            {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
            for delta in deltas(exchange.output, forms)
        ]
        chunks[1:1] = reply.events
        if reply.rejection:
            del chunks[self.position_after(chunks, reply.ends_after) :]
            if reply.ending in ("cut", "reset"):
                return chunks
            if reply.ending != "incomplete":
                return [*chunks, {"error": self._vendor.error(reply.rejection)}]
        choice: Json = {"index": 0, "delta": {}, "finish_reason": _finish(exchange, reply)}
        chunks.append({**head, "choices": [choice]})
        if "usage-in-choice" in forms:
            choice["usage"] = self._usage(reply)
        elif "usage-on-finish" in forms or self._vendor.usage_on_finish:
            chunks[-1]["usage"] = self._usage(reply)
        elif object_in(exchange.body.get("stream_options")).get("include_usage"):
            chunks.append({**head, "choices": [], "usage": self._usage(reply)})
        return chunks

    def _usage(self, reply: Reply) -> Json:
        usage = {
            "prompt_tokens": reply.tokens,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": reply.tokens + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": reply.cached},
            "completion_tokens_details": {"reasoning_tokens": 0},
        }
        if self._vendor.counts_cache_hits:
            usage["prompt_cache_hit_tokens"] = reply.cached
            usage["prompt_cache_miss_tokens"] = reply.tokens - reply.cached
        return object_in(reply.response.get("usage", usage))

    def is_at(self, event: Json, point: str) -> bool:
        return point_of(_delta(event)) == point

    def position_after(self, events: Sequence[Json], point: str | None, count: int = 1) -> int:
        if point == "end":
            return len(events)
        if point != "item done":
            return super().position_after(events, point, count)
        # No chunk ends an item: it is done where the next chunk belongs to another.
        owners = [_owner(_delta(event)) for event in events]
        ends = [at for at, owner in enumerate(owners, 1) if owner and owners[at : at + 1] != [owner]][:count]
        return ends[-1] if ends else self.opening_events

    def framing(self, reply: Reply) -> Framing:
        done = reply.ending not in ("cut", "reset") and "no-done" not in reply.forms
        return replace(reply.framing, done=done)

    def error(self, rejection: Rejection) -> Json | list[Json]:
        body = {"error": self._vendor.error(rejection)}
        return [body] if self._vendor.errors_in_array else body

    def too_long(self, tokens: int, window: int) -> Rejection:
        message = self._vendor.overflow.format(tokens=tokens, window=window)
        return Rejection(400, message, "context_length_exceeded", "messages")

    def trouble(self, code: str | None) -> Rejection | None:
        return self._vendor.troubles.get(code)


def _joined(output: list[Json], field: str) -> str:
    return "".join(text_of(fragment.get(field)) for fragment in output)


def _head(exchange: Exchange, reply: Reply, kind: str) -> Json:
    head = {"id": exchange.response_id, "object": kind, "created": int(time.time())}
    scripted = {name: value for name, value in reply.response.items() if name != "usage"}
    return {**head, "model": exchange.body["model"], **scripted}


def _finish(exchange: Exchange, reply: Reply) -> str:
    if reply.rejection:
        reason = reply.rejection.code
        return reason if reason and reason != "max_output_tokens" else "length"
    return "tool_calls" if any(map(messages.calls_in, exchange.output)) else "stop"


def _delta(chunk: Json) -> Json:
    return object_in(chunk["choices"][0].get("delta")) if chunk.get("choices") else {}


def _owner(delta: Json) -> str | None:
    calls = messages.calls_in(delta)
    return f"call {calls[-1].get('index', calls[-1].get('id'))}" if calls else point_of(delta)
