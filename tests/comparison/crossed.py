"""Two hops made in process: a real provider, and functions in the place of a gateway."""

import copy
import time

import orjson
from multidict import CIMultiDict

from codex_compat.clients.scripted import message, request_body
from codex_compat.comparison.hops import Hops, Setup
from codex_compat.recording.calls import Call
from codex_compat_contracts.wire import samples
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import emit, think

HEADERS = {
    "authorization": "Bearer key",
    "user-agent": "codex_cli_rs/1",
    "originator": "codex",
    "session-id": "s",
}
SEAL = Provider("official", "key").sealer.seal("", "")
ITEMS = [
    message("user", "ASK-1"),
    *samples.model_items(SEAL),
    *samples.client_items(SEAL),
    message("user", "ASK-2"),
]
BODY = request_body("gpt-6.1-sol", "thread", ITEMS) | samples.REQUEST_FIELDS | {"tools": samples.TOOLS}
OUTPUT = samples.renumbered(samples.model_items(SEAL), 2)
REPLY = (think("THOUGHT-1") + emit(*OUTPUT)).with_response(usage=samples.USAGE)


def unchanged(value):
    pass


def cross(
    provider, body=BODY, reply=REPLY, *, there=unchanged, back=unchanged, heads=unchanged, headers=HEADERS
):
    """`there` changes the body, `heads` the headers and `back` the list of events, each in place."""
    call = Call("http", time.monotonic(), "POST", "/v1/responses", dict(headers), copy.deepcopy(body))
    forwarded, forwarded_headers = orjson.loads(orjson.dumps(body)), CIMultiDict(headers)
    there(forwarded)
    heads(forwarded_headers)
    provider.clear_script()
    provider.will(reply)
    exchange = provider.begin("http", "POST", "/v1/responses", forwarded_headers)
    given = provider.answer(exchange, orjson.dumps(forwarded))
    call.status = exchange.status = 200 if exchange.response_id else exchange.rejection.status
    if exchange.response_id:
        exchange.events = provider.protocol.stream(exchange, given)
        call.events = orjson.loads(orjson.dumps(exchange.events))
        back(call.events)
    exchange.settle()
    call.answered_at = time.monotonic()
    return call


def harms(calls, provider, **setup):
    hops = Hops(calls, provider.exchanges, setup=Setup(**setup))
    return [each.statement() for each in hops.differences if each.harmful]


def harms_of(*given, **changes):
    provider = Provider("official", "key")
    return harms([cross(provider, *given, **changes)], provider)


def paths(value, path=()):
    """To every value within, containers included."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from paths(value[key], (*path, key))


def at(value, path):
    for key in path:
        value = value[key]
    return value


def setting(path, value):
    return lambda whole: at(whole, path[:-1]).__setitem__(path[-1], value)
