"""The headers and the query of a request, and the headers of its answer."""

from collections.abc import Callable, Iterator
from urllib.parse import parse_qsl, urlsplit

from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.issued import TURN_STATE, Issued
from codex_compat.comparison.pairs import Pair
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in

_LITE = "x-openai-internal-codex-responses-lite"
_HEADER_IN_FRAME = "ws_request_header_"


def query(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    arrived = dict(parse_qsl(exchange.query))
    for name, value in parse_qsl(urlsplit(pair.call.path).query):
        yield Crossing(f"query.{name}", value, arrived.get(name))


def request_headers(
    pair: Pair, exchange: Exchange, issued: Issued, is_for_provider: Callable[[str], bool]
) -> Iterator[Crossing]:
    sent = {name: value for name, value in pair.call.headers.items() if is_for_provider(name)}
    arrived: dict[str, str] = {}
    for name, value in exchange.headers.items():
        arrived[name.lower()] = f"{arrived[name.lower()]}, {value}" if name.lower() in arrived else value
    if pair.call.headers.get("authorization") != arrived.get("authorization"):
        sent.pop("chatgpt-account-id", None)
    # An open socket pins the turn by itself, and a state means something only to whoever gave it.
    if exchange.transport == "websocket" or not issued.gave_turn_state(sent.get(TURN_STATE, ""), exchange):
        sent.pop(TURN_STATE, None)
    if _HEADER_IN_FRAME + _LITE.replace("-", "_") in object_in(pair.call.body, "client_metadata"):
        sent[_LITE] = arrived.get(_LITE, "")
        arrived.setdefault(_LITE, "")
    if exchange.transport == "websocket" and pair.call.transport == "http":
        # What differs from request to request can only travel in the frame.
        metadata = object_in(exchange.body, "client_metadata")
        in_frame = {
            name.removeprefix(_HEADER_IN_FRAME).replace("_", "-"): str(it) for name, it in metadata.items()
        }
        arrived |= {name: value for name, value in in_frame.items() if name in sent}
    yield Crossing("request-headers", sent, arrived)


def answer_headers(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """Each transport has its own way for what these say, so contracts judge a change of transport."""
    call = pair.call
    if call.transport != exchange.transport:
        return
    if call.transport == "http":
        yield Crossing("headers", dict(exchange.answer_headers), call.answer_headers)
    elif call.opens_socket:
        # A gateway that accepts a socket before it dials can still tell Codex in an event.
        told = {name.lower(): it for event in call.events for name, it in object_in(event, "headers").items()}
        yield Crossing("handshake-headers", dict(exchange.answer_headers), told | call.answer_headers)
