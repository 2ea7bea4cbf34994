"""Places for faults at the gateway's two network edges. They hook aiohttp, and know nothing of the gateway.

    client  ->  around_client                              around_provider, on_request(_headers)  ->  provider
    client  <-  on_event, on_error, on_response_headers    on_chunks, on_socket_end               <-  provider

A fault named `on_request`, `on_event` or `on_error` serves both transports, and may be `async`.
"""

import inspect
import json
import re
import sys
import tomllib
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from aiohttp import ClientSession, ClientWebSocketResponse, WSMessage, WSMsgType, web

from tests.mutants.insides import wrap_method

# The client's HTTP request or upgrade that is being served; None in the gateway's own background work.
client_request = ContextVar("client_request", default=None)

_AFTER_BLANK_LINE = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)|(?<=\r\r)")


@dataclass
class Request:
    """A POST or a frame on its way to a provider."""

    body: dict
    raw: bytes
    url: str
    # On a socket, those of the handshake.
    headers: Mapping[str, str]
    transport: str

    @property
    def items(self):
        return self.body.get("input", [])

    @items.setter
    def items(self, items):
        self.body["input"] = items

    def items_of(self, kind):
        return [item for item in self.items if item.get("type") == kind]

    def drop_items(self, unwanted):
        self.items = [item for item in self.items if not unwanted(item)]

    @property
    def provider(self):
        return provider_at(self.url)

    @property
    def key(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


class Event(dict):
    """A server-sent event or a frame on its way to the client."""

    raw: bytes

    @property
    def kind(self):
        return self.get("type", "")

    @property
    def item(self):
        return self.get("item") or {}

    @property
    def response(self):
        return self.get("response") or {}


@dataclass
class ErrorReply:
    """An HTTP error or an error frame on its way to the client."""

    status: int
    error: dict


def provider_at(url):
    """The name that the gateway's settings give to the provider behind this URL."""
    return next(name for name, table in _settings()["providers"].items() if str(url).startswith(table["url"]))


def codex_home():
    return Path(_settings()["codex_home"])


@cache
def _settings():
    return tomllib.loads(Path(sys.argv[sys.argv.index("--config") + 1]).read_text())


def _place(install):
    """`place(fault)` only describes a fault. It takes effect when the launcher calls it."""
    return lambda fault: partial(install, fault)


@_place
def around_client(fault):
    """`await fault(request, handle)` answers each call to the gateway, upgrades and control calls included."""

    def with_fault(original, server, handler, **options):
        async def handle(request):
            client_request.set(request)
            return await fault(request, handler)

        original(server, handle, **options)

    wrap_method(web.Server, "__init__", with_fault)


@_place
def around_provider(fault):
    """`await fault(request, send)` is an aiohttp client middleware for each call to a provider."""

    def with_fault(original, session, *given, middlewares=(), **options):
        original(session, *given, middlewares=(*middlewares, fault), **options)

    wrap_method(ClientSession, "__init__", with_fault)
    _follow_client_requests()


@_place
def on_request_headers(fault):
    """`fault(headers, provider)` changes the headers of each call to a provider, upgrades included."""

    def change(request, send):
        fault(request.headers, provider_at(request.url))
        return send(request)

    around_provider(change)()


@_place
def on_response_headers(fault):
    """`fault(headers)` changes the headers of each answer to the client, upgrades included."""

    def prepare(original, answer, request):
        if not answer.prepared:
            fault(answer.headers)
        return original(answer, request)

    wrap_method(web.StreamResponse, "prepare", prepare)


@_place
def on_request(fault):
    """`fault(request)` changes a `Request` in place, or raises the gateway's `Refusal`."""

    async def changed(raw, sent, transport):
        request = Request(json.loads(raw), raw, str(sent.url), sent.headers, transport)
        await _result(fault(request))
        written = json.dumps(request.body)
        return raw if written == json.dumps(json.loads(raw)) else written.encode()

    async def post(request, send):
        if request.method == "POST" and "json" in request.headers.get("Content-Type", ""):
            await request.update_body(await changed(await request.body.as_bytes(), request, "http"))
        return await send(request)

    async def frames(socket, raw):
        return [await changed(raw, socket._response.request_info, "websocket")]

    around_provider(post)()
    _on_text_frames(ClientWebSocketResponse, frames)


@_place
def on_event(fault):
    """`fault(event)` changes an `Event` in place, or returns the list of events that take its place."""

    async def changed(raw):
        try:
            event = Event(json.loads(raw))
        except (ValueError, TypeError):
            return [raw]
        event.raw = raw
        events = await _result(fault(event))
        events = [event] if events is None else events
        return [raw] if events == [json.loads(raw)] else [json.dumps(each).encode() for each in events]

    async def write(original, answer, data):
        for block in filter(None, _AFTER_BLANK_LINE.split(bytes(data))):
            lines = [line[5:].removeprefix(b" ") for line in block.splitlines() if line.startswith(b"data:")]
            raw = b"\n".join(lines)
            for each in await changed(raw):
                await original(answer, block if each is raw else sse(json.loads(each)))

    wrap_method(web.StreamResponse, "write", write)
    _on_text_frames(web.WebSocketResponse, lambda _, raw: changed(raw))


@_place
def on_error(fault):
    """`fault(reply)` changes an `ErrorReply` in place."""

    async def over_http(request, handle):
        answer = await handle(request)
        if answer.status >= 400 and answer.content_type == "application/json":
            body = json.loads(answer.body)
            reply = ErrorReply(answer.status, body.get("error") or {})
            await _result(fault(reply))
            answer.set_status(reply.status)
            answer.body = json.dumps({**body, "error": reply.error} if reply.error else body).encode()
        return answer

    async def in_frame(event):
        if event.kind == "error" and "status" in event:
            reply = ErrorReply(event["status"], event.get("error") or {})
            await _result(fault(reply))
            event.update(status=reply.status, error=reply.error)

    around_client(over_http)()
    on_event(in_frame)()


@_place
def on_chunks(fault):
    """`fault(chunks)` is an async generator: it reads a provider's HTTP stream, and yields what the gateway gets."""

    async def stream(request, send):
        reply = await send(request)
        if request.method == "POST" and reply.status == 200 and reply.content_type != "application/json":
            reply.content = _Chunks(reply.content, fault(reply.content.iter_any()))
        return reply

    around_provider(stream)()


@_place
def on_socket_end(fault):
    """`fault()` returns the events that the gateway reads last when a provider's socket ends."""

    async def receive(original, socket, *given, **named):
        if not hasattr(socket, "last_words"):
            message = await original(socket, *given, **named)
            if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                return message
            added = [WSMessage(WSMsgType.TEXT, json.dumps(event).encode(), None) for event in fault()]
            socket.last_words = [*added, message]
        return socket.last_words.pop(0) if socket.last_words else await original(socket, *given, **named)

    wrap_method(ClientWebSocketResponse, "receive", receive)


@_place
def around_dialling(fault):
    """`await fault(dial)` gives each socket to a provider. `await dial()` opens the one that was asked for."""
    wrap_method(ClientSession, "ws_connect", lambda *call, **options: fault(partial(*call, **options)))
    _follow_client_requests()


def wrapping_aiohttp(owner, name):
    """`fault(original, *arguments)` is called in place of this method: for what no other place reaches."""
    return _place(lambda fault: wrap_method(owner, name, fault))


def sse(event):
    return f"event: {event.get('type')}\ndata: {json.dumps(event)}\n\n".encode()


class _Chunks:
    """As much of aiohttp's `StreamReader` as a relay of streams needs."""

    def __init__(self, reader, chunks):
        self._reader = reader
        self._chunks = chunks

    async def readany(self):
        async for chunk in self._chunks:
            if chunk:
                return chunk
        return b""

    def iter_any(self):
        return self._chunks

    def __getattr__(self, name):
        return getattr(self._reader, name)


def _follow_client_requests():
    around_client(lambda request, handle: handle(request))()


def _on_text_frames(socket_class, change):
    async def send_frame(original, socket, message, opcode, compress=None):
        for each in await change(socket, message) if opcode == WSMsgType.TEXT else [message]:
            await original(socket, each, opcode, compress)

    def send_str(_, socket, text, compress=None):
        return socket.send_frame(text.encode(), WSMsgType.TEXT, compress)

    wrap_method(socket_class, "send_frame", send_frame)
    wrap_method(socket_class, "send_str", send_str)


async def _result(value):
    return await value if inspect.isawaitable(value) else value
