"""The Responses API as a `Protocol`."""

import time
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import parse_qs

from codex_compat_upstream.conversation import Context
from codex_compat_upstream.ids import new_id
from codex_compat_upstream.journal import Chain, Exchange
from codex_compat_upstream.login import blocked
from codex_compat_upstream.protocol import Output, Protocol
from codex_compat_upstream.refusals import missing
from codex_compat_upstream.replies import Compact, Json, Rejection, Reply, Say, Think
from codex_compat_upstream.responses import events, items, rules, shapes, side_routes
from codex_compat_upstream.settings import Settings
from codex_compat_upstream.tools import Call, Tool

LITE_KEY = "ws_request_header_x_openai_internal_codex_responses_lite"
_EVENTS_AT = {
    "start": ("response.created",),
    "text": ("response.output_text.delta",),
    "reasoning": ("response.reasoning_summary_text.delta",),
    "arguments": ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"),
    "item done": ("response.output_item.done",),
    "end": ("response.completed",),
}


class Responses(Protocol):
    name = "responses"
    dialects = ("api", "chatgpt")
    routes = {
        ("POST", "/responses"): "turn",
        ("POST", "/responses/compact"): "compaction",
        ("GET", "/responses"): "upgrade",
        ("GET", "/models"): "models",
        ("POST", "/alpha/search"): "search",
        ("POST", "/images/generations"): "image",
        ("POST", "/images/edits"): "image",
    }
    opening_events = 2
    forms = ("status-code", "detail", "error-first", "events-first", "interleaved", "whole-calls")

    @property
    def base_path(self) -> str:
        return "/backend-api/codex" if self.dialect == "chatgpt" else "/v1"

    def required_headers(self, exchange: Exchange) -> Mapping[str, Callable[[str], Rejection]]:
        guarded = self.dialect == "chatgpt" and exchange.purpose not in ("models", "other")
        return {"originator": blocked} if guarded else {}

    def read_body(self, exchange: Exchange, raw: bytes) -> Json:
        kind = exchange.headers.get("content-type", "")
        if (
            self.dialect == "api"
            and exchange.path.endswith("/images/edits")
            and kind.startswith("multipart/")
        ):
            return side_routes.read_form(kind, raw)
        return super().read_body(exchange, raw)

    def parse(self, exchange: Exchange) -> None:
        body, headers, metadata = exchange.body, exchange.headers, _metadata(exchange)
        # A frame's metadata comes first: the headers are those of a socket that threads may share.
        exchange.thread = str(metadata.get("thread_id") or headers.get("thread-id", ""))
        child = str(metadata.get("x-openai-subagent") or headers.get("x-openai-subagent", ""))
        exchange.child = "sub-agent" if child == "collab_spawn" else child
        if exchange.purpose in side_routes.PURPOSES:
            return
        exchange.anchor = body.get("previous_response_id")
        if exchange.transport == "websocket" and body.get("generate") is False:
            exchange.purpose = "warm-up"
        given = exchange.given = rules.input_items(body)
        if given and given[-1].get("type") == "compaction_trigger":
            exchange.purpose = "compaction"

    def check_request(self, exchange: Exchange) -> None:
        if exchange.purpose in side_routes.PURPOSES:
            side_routes.check(exchange)
            return
        over_http = exchange.transport == "http"
        if not over_http and exchange.body.get("type") != "response.create":
            raise Rejection(400, "Expected a frame of type 'response.create'.", "invalid_value", "type")
        rules.check_fields(
            exchange.body, self.dialect, over_http=over_http, compact_route=exchange.path.endswith("/compact")
        )

    def oddities(self, body: Json) -> Iterable[Rejection]:
        return shapes.oddities(body, self.dialect)

    def check_conversation(self, exchange: Exchange, settings: Settings) -> None:
        earlier, given = exchange.earlier, exchange.given
        if earlier and earlier.notes:
            # The ledger moves on with the chain. A second request that continues `earlier` makes its own.
            ledger, earlier.notes = earlier.notes, None
            ledger.trust(earlier.output)
        else:
            ledger = rules.Ledger()
            if earlier:
                ledger.trust(earlier.items())
        ledger.check(exchange.body, given, exchange.sealer)
        if settings.reasoning_pairs:
            rules.check_reasoning_pairs(exchange.items)
        asked = given[:-1] if given and given[-1].get("type") == "compaction_trigger" else given
        exchange.chain = Chain(earlier, asked, exchange.output, exchange.chain_size, ledger)
        tools = self.tools(exchange)
        if tools:
            rules.check_tool_conflict(tools)
        if self.dialect == "chatgpt" and _is_lite(exchange):
            rules.check_lite(exchange.body, tools)

    def context(self, exchange: Exchange) -> Context:
        return items.read_context(exchange.body, exchange.items, exchange.sealer)

    def tools(self, exchange: Exchange) -> list[Tool]:
        return [*items.offered_tools([exchange.body]), *_ledger(exchange).tools]

    def asks_for_summary(self, exchange: Exchange) -> bool:
        return _ledger(exchange).asks_for_summary(exchange.body)

    def new_response_id(self) -> str:
        return new_id("resp")

    def item(self, output: Output, exchange: Exchange, settings: Settings) -> Json:
        if isinstance(output, Say):
            return items.message_item(output, after=exchange.output[-1] if exchange.output else None)
        if isinstance(output, Think):
            return items.reasoning_item(output, exchange.sealer, settings.seal_bytes)
        if isinstance(output, Call):
            return items.call_item(output)
        if isinstance(output, Compact):
            return items.compaction_item(exchange.context, exchange.sealer, settings.seal_bytes)
        return output

    def whole(self, exchange: Exchange, reply: Reply) -> Json:
        if exchange.purpose in side_routes.PURPOSES:
            return side_routes.answer(exchange, reply)
        if not exchange.path.endswith("/compact"):
            response = events.completed(events.opening(exchange), exchange.output, reply)
            return (
                events.incomplete(response, reply.rejection.code)["response"] if reply.rejection else response
            )
        # The compact route returns the next input: here the seal alone, since it holds the user's markers too.
        return {
            "id": exchange.response_id,
            "object": "response.compaction",
            "created_at": int(time.time()),
            "output": exchange.output,
            "usage": events.usage(reply),
        }

    def stream(self, exchange: Exchange, reply: Reply) -> list[Json]:
        response = events.opening(exchange)
        stream = events.whole_stream(exchange, reply, response)
        if reply.ending == "completed":
            # The ChatGPT backend does not repeat the output at the end.
            output = exchange.output if self.dialect == "api" else []
            stream.append(
                {"type": "response.completed", "response": events.completed(response, output, reply)}
            )
        else:
            stream[self.position_after(stream, reply.ends_after) :] = events.broken_end(reply, response)
        return events.numbered(stream)

    def is_at(self, event: Json, point: str) -> bool:
        return event["type"] in _EVENTS_AT.get(point, (point,))

    def error(self, rejection: Rejection) -> Json:
        return {"detail": rejection.message} if rejection.detail else {"error": rejection.error}

    def too_long(self, tokens: int, window: int) -> Rejection:
        message = "Your input exceeds the context window of this model."
        return Rejection(400, message, "context_length_exceeded", "input")

    def overflow(self, exchange: Exchange, tokens: int, window: int) -> Reply:
        return Reply(
            rejection=self.too_long(tokens, window), ending="failed" if exchange.streamed else "completed"
        )

    def models(self, exchange: Exchange, settings: Settings) -> Json:
        if self.dialect == "api":
            return super().models(exchange, settings)
        if "client_version" not in parse_qs(exchange.query):
            raise missing("client_version")
        return {"models": settings.catalog}


def _metadata(exchange: Exchange) -> Json:
    metadata = exchange.body.get("client_metadata")
    return metadata if type(metadata) is dict else {}


def _is_lite(exchange: Exchange) -> bool:
    on_socket = _metadata(exchange).get(LITE_KEY) if exchange.transport == "websocket" else None
    return "true" in (on_socket, exchange.headers.get(rules.LITE_HEADER))


def _ledger(exchange: Exchange) -> rules.Ledger:
    """Only while the exchange is being answered."""
    assert exchange.chain
    ledger: rules.Ledger = exchange.chain.notes
    return ledger
