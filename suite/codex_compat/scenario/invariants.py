"""Rules that every exchange of every gateway contract must keep. Each is reported under its own id."""

from collections.abc import Iterator, Mapping

import orjson

from codex_compat.clients.wire import ENDINGS, object_in
from codex_compat.recording.calls import Call
from codex_compat.scenario.traffic import Traffic
from codex_compat_upstream.responses.items import unpaired_in

EVENT_ORDER = "WIRE.event-order"
CALLS_PAIRED = "WIRE.calls-stay-paired"
CREDENTIALS = "WIRE.credentials-stay-with-owner"
NO_EXTRA_GENERATION = "WIRE.no-unrequested-generation"
IDS = (EVENT_ORDER, CALLS_PAIRED, CREDENTIALS, NO_EXTRA_GENERATION)

# A shorter client key, such as "x", could occur in a request by chance.
_SHORTEST_SECRET = 8
_ITEM_OF_DELTA = {
    "response.output_text.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}


def violations(traffic: Traffic, credentials: Mapping[str, str]) -> dict[str, list[str]]:
    """For each invariant that the traffic put to the test, the distinct ways in which it was broken."""
    found = {}
    if any(call.events for call in traffic.calls):
        found[EVENT_ORDER] = [fault for call in traffic.calls for fault in _order_faults(call)]
    if any(exchange.asks_model for exchange in traffic.exchanges):
        found[CALLS_PAIRED] = list(_unpaired(traffic))
        found[NO_EXTRA_GENERATION] = list(_unrequested(traffic))
    if traffic.exchanges:
        found[CREDENTIALS] = list(_leaks(traffic, credentials))
    return {name: sorted(set(faults)) for name, faults in found.items()}


def _order_faults(call: Call) -> Iterator[str]:
    """Only what Codex minds. It needs no `response.created`, sequence number or content part event."""
    open_types: list[object] = []
    done: list[tuple[object, ...]] = []
    completed = False
    for event in call.events:
        kind, item = event["type"], object_in(event, "item")
        if completed and (kind in ENDINGS or kind.startswith("response.output_")):
            # Over HTTP Codex has stopped reading. On a socket it takes this for the next answer.
            if call.transport == "websocket":
                yield f"The client got {kind} after the response had completed."
        elif kind == "response.output_item.added":
            open_types.append(item.get("type"))
        elif kind in _ITEM_OF_DELTA and _ITEM_OF_DELTA[kind] not in open_types:
            yield f"The client got {kind} while no {_ITEM_OF_DELTA[kind]} item was open."
        elif kind == "response.output_item.done":
            if item.get("type") in open_types:
                open_types.remove(item.get("type"))
            identity = (item.get("type"), item.get("id") or item.get("call_id"))
            if identity[1] and identity in done:
                yield f"The client got the same {item.get('type')} item twice in one response."
            done.append(identity)
        elif kind == "response.completed":
            completed = True
            yield from (
                f"A {opened} item was never closed before response.completed." for opened in open_types
            )
            listed = object_in(event, "response").get("output")
            if isinstance(listed, list) and len(listed) > len(done):
                yield "An item came only in response.completed, where Codex does not look for it."


def _unpaired(traffic: Traffic) -> Iterator[str]:
    # A contract may send an unpaired item on purpose, which is not the subject's doing.
    whole = (call.body.get("input") for call in traffic.calls if not call.body.get("previous_response_id"))
    clients_own = {fault for items in whole if isinstance(items, list) for fault in unpaired_in(items)}
    for exchange in traffic.exchanges:
        for fault in [] if exchange.anchor_lost else exchange.context.unpaired():
            if fault not in clients_own:
                yield f"{fault} in a request to a provider."


def _unrequested(traffic: Traffic) -> Iterator[str]:
    """Retries after an error are free, and so are summaries, by which a gateway may carry history over."""
    asked = [(call.at, 1) for call in traffic.calls if call.asks_model]
    generated = [e for e in traffic.exchanges if e.purpose == "turn" and e.response_id and not e.rejection]
    balance = 0
    for _, change in sorted(asked + [(exchange.at, -1) for exchange in generated]):
        if (balance := balance + change) < 0:
            yield "The providers generated more answers than the client had asked for."


def _leaks(traffic: Traffic, credentials: Mapping[str, str]) -> Iterator[str]:
    secrets = {
        secret.encode(): name
        for secret, name in credentials.items()
        if len(secret) >= _SHORTEST_SECRET and not name.startswith("${")
    }
    for exchange in traffic.exchanges:
        places = {f"the {name.lower()} header": value for name, value in exchange.headers.items()}
        for place, value in {**places, "the URL": exchange.query, "the body": exchange.body}.items():
            text = orjson.dumps(value) if isinstance(value, dict) else str(value).encode(errors="replace")
            for secret, name in secrets.items():
                if secret in text and name != f"key of {exchange.provider}":
                    yield f"The {name} reached provider '{exchange.provider}' in {place}."
    for secret, name in secrets.items():
        # A gateway may well print its own token, as in the address of its dashboard.
        if name.startswith("key of") and secret.decode() in traffic.subject_output:
            yield f"The {name} was written to the gateway's log."
    for call in traffic.calls:
        answer = orjson.dumps([call.answer_headers, call.text, call.events])
        for secret, name in secrets.items():
            if secret in answer and secret.decode() not in call.headers.get("authorization", ""):
                yield f"The {name} reached the client."
