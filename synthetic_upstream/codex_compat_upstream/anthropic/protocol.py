"""Anthropic Messages as a `Protocol`. Each entry of an exchange's output is an assistant message of one block."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import orjson

from codex_compat_upstream.anthropic import blocks, events, order, rules, thinking
from codex_compat_upstream.conversation import ContextItem
from codex_compat_upstream.ids import new_id
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.protocol import Output
from codex_compat_upstream.reading import object_in
from codex_compat_upstream.replies import OUTPUT_TOKENS, Framing, Json, Rejection, Reply, Say, Think
from codex_compat_upstream.settings import Settings
from codex_compat_upstream.stateless import Stateless
from codex_compat_upstream.tools import Call, Tool

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_TROUBLES: dict[str | None, Rejection] = {
    "insufficient_quota": Rejection(402, "Your credit balance is too low to access the Anthropic API."),
    "rate_limit_exceeded": Rejection(429, "This request would exceed the rate limit for your organization."),
    "server_is_overloaded": Rejection(529, "Overloaded"),
}
_STOP_REASONS = {"": "max_tokens", "max_output_tokens": "max_tokens", "content_filter": "refusal"}
_EVENTS_AT = {"start": "message_start", "item done": "content_block_stop", "end": "message_stop"}
_DELTA_FIELDS = {"text": "text", "reasoning": "thinking", "arguments": "partial_json"}


class Anthropic(Stateless):
    name = "anthropic"
    dialects = ("base", "claude-4.6", "claude-5.5")
    routes = {("POST", "/messages"): "turn", ("GET", "/models"): "models"}
    forms = ("pings", "unknown-events", "empty-fragments", "repeated-usage")

    @property
    def _binds(self) -> bool:
        return self.dialect == "claude-5.5"

    def key_in(self, headers: Mapping[str, str]) -> str:
        return headers.get("x-api-key") or super().key_in(headers)

    def required_headers(self, exchange: Exchange) -> Mapping[str, Callable[[str], Rejection]]:
        if exchange.purpose == "other":
            return {}
        return {"anthropic-version": lambda name: rules.refusal(name, "header is required", "missing_header")}

    def check_request(self, exchange: Exchange) -> None:
        # The header may be repeated.
        betas = " ".join(
            value for name, value in exchange.headers.items() if name.lower() == "anthropic-beta"
        )
        rules.check_fields(exchange.body, betas)
        if self._binds and _thinking_type(exchange) == "enabled":
            text = '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".'
            raise Rejection(400, text, param="thinking.type", rule="manual_thinking_budget")

    def check_conversation(self, exchange: Exchange, settings: Settings) -> None:
        rules.check_messages(exchange.body)
        order.check_system_turns(exchange.given, allowed=self.dialect != "claude-4.6")
        order.check_pairing(exchange.given)
        if self.dialect != "base":
            order.check_no_prefill(exchange.given)
        thinking.check_signatures(exchange)
        if self._binds:
            thinking.check_binding(exchange)

    def entries(self, exchange: Exchange, given: list[Json]) -> Iterator[ContextItem]:
        # Only a whole request has a prefix to judge its thinking by.
        unbound = (
            thinking.unbound(exchange) if self._binds and given is exchange.given and exchange.body else ()
        )
        dropped = {blocks.seal_of(placed.block) or "" for placed in unbound}
        for message in ({"role": "system", "content": exchange.body.get("system") or None}, *given):
            yield from blocks.entries(message, exchange.sealer, dropped)

    def tools(self, exchange: Exchange) -> list[Tool]:
        return list(blocks.offered_tools(exchange.body))

    def thinks(self, exchange: Exchange) -> bool:
        default = "disabled" if self.dialect == "claude-4.6" else "adaptive"
        return (_thinking_type(exchange) or default) != "disabled"

    def new_response_id(self) -> str:
        return new_id("msg")

    def item(self, output: Output, exchange: Exchange, settings: Settings) -> Json:
        block: Json
        if isinstance(output, Say):
            block = {"type": "text", "text": output.text}
        elif isinstance(output, Think):
            block = thinking.signed_block(output, exchange, settings.seal_bytes, bound=self._binds)
        elif isinstance(output, Call):
            named = {"id": new_id("toolu"), "name": output.tool.name}
            block = {"type": "tool_use", **named, "input": orjson.loads(output.json)}
        else:
            block = (
                output if isinstance(output, dict) else {"type": "text", "text": exchange.context.summary()}
            )
        return {"role": "assistant", "content": [block]}

    def whole(self, exchange: Exchange, reply: Reply) -> Json:
        content = [message["content"][0] for message in exchange.output]
        if reply.rejection:
            reason = _STOP_REASONS.get(code := reply.rejection.code or "", code)
        else:
            reason = "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"
        usage = {
            "input_tokens": reply.tokens - reply.cached - reply.cache_written,
            "cache_read_input_tokens": reply.cached,
            "cache_creation_input_tokens": reply.cache_written,
            "output_tokens": OUTPUT_TOKENS,
        }
        head = {
            "id": exchange.response_id,
            "type": "message",
            "role": "assistant",
            "model": exchange.body["model"],
        }
        stop = {"stop_reason": reason, "stop_sequence": None}
        return {**head, "content": content, **stop, "usage": usage, **reply.response}

    def stream(self, exchange: Exchange, reply: Reply) -> list[Json]:
        message = self.whole(exchange, reply)
        usage, forms = message["usage"], reply.forms
        begun: Json = {
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {**usage, "output_tokens": 1},
        }
        found = [{"type": "message_start", "message": message | begun}, *reply.events]
        for index, block in enumerate(message["content"]):
            found += events.block_events(block, index, forms)
        if reply.rejection:
            del found[self.position_after(found, reply.ends_after) :]
        if reply.rejection and reply.ending in ("failed", "error-event"):
            found.append(self.error(reply.rejection))
        elif reply.ending in ("completed", "incomplete"):
            if found[-1]["type"] in ("content_block_start", "content_block_delta"):
                found.append({"type": "content_block_stop", "index": found[-1]["index"]})
            stop = {name: message[name] for name in ("stop_reason", "stop_sequence")}
            counts = usage if "repeated-usage" in forms else {"output_tokens": usage.get("output_tokens")}
            found += ({"type": "message_delta", "delta": stop, "usage": counts}, {"type": "message_stop"})
        return events.with_fillers(found, forms)

    def is_at(self, event: Json, point: str) -> bool:
        if point in _DELTA_FIELDS:
            return bool(object_in(event.get("delta")).get(_DELTA_FIELDS[point]))
        return event.get("type") == _EVENTS_AT.get(point, point)

    def framing(self, reply: Reply) -> Framing:
        """Clients go by the events' names, and know no `[DONE]`."""
        return replace(reply.framing, event_lines=True, done=False)

    def error(self, rejection: Rejection) -> Json:
        usual = "api_error" if rejection.status >= 500 else "invalid_request_error"
        error = {"type": _ERROR_TYPES.get(rejection.status, usual), "message": rejection.message}
        return {"type": "error", "error": error}

    def too_long(self, tokens: int, window: int) -> Rejection:
        message = f"prompt is too long: {tokens} tokens > {window} maximum"
        return Rejection(400, message, rule="context_length_exceeded")

    def trouble(self, code: str | None) -> Rejection | None:
        return _TROUBLES.get(code)

    def models(self, exchange: Exchange, settings: Settings) -> Json:
        common = {"type": "model", "created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
        data = [{**common, "display_name": model.get("id"), **model} for model in settings.models]
        ends = {"first_id": data[0].get("id"), "last_id": data[-1].get("id")} if data else {}
        return {"data": data, "has_more": False, "first_id": None, "last_id": None, **ends}


def _thinking_type(exchange: Exchange) -> object:
    return object_in(exchange.body.get("thinking")).get("type")
