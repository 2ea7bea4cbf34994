"""Noting what passes to and from a real provider, in the journal of its synthetic stand-in."""

import contextlib

import orjson

from codex_compat.recording.events import ENDINGS
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Chain, Exchange
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.reading import object_in
from codex_compat_upstream.replies import Rejection
from codex_compat_upstream.responses.items import COMPACTIONS

# Statuses that speak of the account or the service, not of what the gateway made of a request.
OUTAGES = frozenset({401, 402, 403, 404, 408, 429, *range(500, 600)})
OUTAGE_CODES = frozenset(
    {"rate_limit_exceeded", "insufficient_quota", "server_error", "server_is_overloaded"}
)


def note_request(stand_in: Provider, exchange: Exchange, body: Json) -> None:
    """The stand-in only reads it. Whether it is acceptable is for the real provider to say."""
    exchange.body = body
    with contextlib.suppress(Rejection):
        stand_in.protocol.parse(exchange)
    for earlier in stand_in.journal:
        if exchange.anchor and earlier.response_id == exchange.anchor and earlier.chain:
            exchange.earlier = earlier.chain
    exchange.chain = Chain(exchange.earlier, exchange.given, exchange.output, 0)


def note_event(exchange: Exchange, event: Json) -> None:
    exchange.events.append(event)
    response = object_in(event, "response")
    exchange.response_id = str(response.get("id") or exchange.response_id)
    if event["type"] == "response.output_item.done":
        exchange.output.append(object_in(event, "item"))
    if error := object_in(event, "error") or object_in(response, "error"):
        status = event["status"] if isinstance(event.get("status"), int) else 200
        note_failure(exchange, status, str(error.get("message")), str(error.get("code")))
    elif event["type"] in ENDINGS:
        exchange.end("completed" if event["type"] == "response.completed" else "broken")


def note_failure(exchange: Exchange, status: int, message: str, code: str | None = None) -> None:
    exchange.rejection = Rejection(status, message[:600], code)
    exchange.settle()


def holds_seal(body: Json) -> bool:
    given = body.get("input")
    return any(
        str(object_in(item).get("type")) in COMPACTIONS for item in (given if isinstance(given, list) else [])
    )


def input_text(exchange: Exchange) -> str:
    return orjson.dumps(exchange.body.get("input", "")).decode()


def met_outage(exchange: Exchange) -> bool:
    return bool((error := exchange.rejection) and (error.status in OUTAGES or error.code in OUTAGE_CODES))


def ending(exchange: Exchange) -> str:
    return f"{error.status} {error.message}" if (error := exchange.rejection) else exchange.outcome
