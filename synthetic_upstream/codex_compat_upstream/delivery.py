"""Answering an HTTP request, with its scripted pauses and faults. An `Outlet` is where the bytes go."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import orjson

from codex_compat_upstream.codings import Encoder, accepted_coding, encoder
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import Form, Framing, Json, Rejection, Reply
from codex_compat_upstream.settings import MAX_REQUEST_BYTES

_SSE = "text/event-stream; charset=utf-8"
# The errors of a proxy or a CDN that stands in front of a provider, whatever its protocol.
_FRONT_ERRORS: dict[Form, tuple[str | None, str]] = {
    "page": (
        "text/html",
        "<!DOCTYPE html>\n<html><title>Error %(status)d</title><h1>Try again</h1></html>\n",
    ),
    "plain-text": ("text/plain", "upstream connect error or disconnect/reset before headers"),
    "error-string": ("application/json", '{"error": "Error %(status)d"}'),
    "no-body": (None, ""),
}


class Outlet(ABC):
    """The provider's end of one HTTP request."""

    @abstractmethod
    async def read(self) -> bytes:
        """The next piece of the decoded request body, which is empty at its end."""

    @abstractmethod
    def send(self, status: int, headers: Mapping[str, str], body: bytes, *, chunked: bool = False) -> None:
        """A whole answer at once."""

    @abstractmethod
    async def start(self, headers: Mapping[str, str], *, chunked: bool) -> None:
        """Begin a stream. Without chunked encoding, closing the connection is what ends it."""

    @abstractmethod
    async def write(self, data: bytes) -> None: ...

    @abstractmethod
    def reset(self) -> None: ...


def undecodable() -> Rejection:
    return Rejection(400, "The body does not match its Content-Encoding.", "invalid_json")


def encode_sse(events: list[Json], framing: Framing) -> bytes:
    end = framing.newline
    space = b" " if framing.space else b""
    before = b": keep-alive" + end + end if framing.comments else b""
    data = b"data:" + space + b"%s" + end + end
    if not (framing.event_lines and events and "type" in events[0]):
        return b"".join([(before + data) % orjson.dumps(event) for event in events])
    named = before + b"event:" + space + b"%s" + end + data
    return b"".join([named % (event["type"].encode(), orjson.dumps(event)) for event in events])


class Delivery:
    def __init__(self, provider: Provider, exchange: Exchange, outlet: Outlet) -> None:
        self._provider = provider
        self._exchange = exchange
        self._outlet = outlet

    async def respond(self) -> None:
        provider, exchange = self._provider, self._exchange
        try:
            if exchange.method == "POST" and exchange.purpose != "other":
                await self._generate()
            elif exchange.method == "GET" and exchange.path == "/journal":
                provider.authenticate(exchange)
                await self._list_journal()
            else:
                provider.journal.add(exchange)
                self._list_models()
        except Rejection as rejection:
            self.refuse(rejection)
        except (asyncio.CancelledError, ConnectionError):
            exchange.end("abandoned")
            raise
        exchange.settle()

    def refuse(self, rejection: Rejection, headers: Mapping[str, str] | None = None) -> None:
        self._exchange.rejection = rejection.with_traceback(None)
        self._send_json(rejection.status, self._provider.protocol.error(rejection), headers or {})
        self._exchange.settle()

    def _refuse_in_form(self, rejection: Rejection, reply: Reply) -> None:
        if form := next((each for each in reply.forms if each in _FRONT_ERRORS), None):
            content_type, template = _FRONT_ERRORS[form]
            encode = self._head(rejection.status, content_type, reply.headers)
            body = encode((template % {"status": rejection.status}).encode(), True)
            self._outlet.send(rejection.status, self._exchange.answer_headers, body)
        else:
            self.refuse(
                replace(rejection, detail=True) if "detail" in reply.forms else rejection, reply.headers
            )

    async def _list_journal(self) -> None:
        await self._outlet.start({"content-type": "application/json"}, chunked=True)
        await self._outlet.write(b"[")
        for number, entry in enumerate(self._provider.journal.listing()):
            await self._outlet.write(b"," * bool(number) + orjson.dumps(entry))
        await self._outlet.write(b"]")

    def _list_models(self) -> None:
        provider, exchange = self._provider, self._exchange
        if exchange.purpose != "models":
            raise Rejection(404, f"Invalid URL ({exchange.method} {exchange.path}).", rule="unknown_route")
        provider.authenticate(exchange)
        listing = provider.protocol.models(exchange, provider.settings)
        self._send_json(200, listing, {"etag": provider.models_etag})

    async def _generate(self) -> None:
        provider, exchange = self._provider, self._exchange
        try:
            raw = await self._read_body()
        except Rejection:
            provider.journal.add(exchange)
            raise
        reply = provider.answer(exchange, raw)
        streamed = exchange.response_id and exchange.streamed
        if reply.gate and not (streamed and reply.gate.point):
            await reply.gate.hold()
        if streamed:
            await self._stream(reply)
        elif reply.ending in ("cut", "reset"):
            await self._break_off(reply)
        elif reply.rejection and (
            reply.ending != "incomplete" or exchange.purpose not in ("turn", "summary")
        ):
            self._refuse_in_form(reply.rejection, reply)
        else:
            self._send_json(200, provider.protocol.whole(exchange, reply), reply.headers)

    async def _read_body(self) -> bytes:
        chunks, size = [], 0
        while chunk := await self._outlet.read():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_REQUEST_BYTES:
                message = f"The request body is over {MAX_REQUEST_BYTES} bytes."
                raise Rejection(413, message, "request_too_large")
        return b"".join(chunks)

    def _head(self, status: int, content_type: str | None, scripted: Mapping[str, str]) -> Encoder:
        exchange, coding = self._exchange, None
        headers = {"content-type": content_type} if content_type else {}
        for name, value in scripted.items():
            headers[name.lower()] = value
        if self._provider.settings.compress and "content-encoding" not in headers:
            coding = accepted_coding(exchange.headers.get("Accept-Encoding", ""))
        if coding:
            headers["content-encoding"] = coding
        exchange.status, exchange.answer_headers = status, headers
        return encoder(coding)

    def _send_json(self, status: int, body: Json | list[Json], headers: Mapping[str, str]) -> None:
        encode = self._head(status, "application/json", headers)
        self._exchange.answer_body = body[0] if isinstance(body, list) else body
        self._outlet.send(status, self._exchange.answer_headers, encode(orjson.dumps(body), True))

    async def _break_off(self, reply: Reply) -> None:
        """An answer that is no stream ends in the middle of its JSON."""
        encode = self._head(200, "application/json", reply.headers)
        body = orjson.dumps(self._provider.protocol.whole(self._exchange, reply))
        await self._outlet.start(self._exchange.answer_headers, chunked=True)
        await self._outlet.write(encode(body[: len(body) // 2], False))
        self._outlet.reset()

    async def _stream(self, reply: Reply) -> None:
        protocol, exchange, outlet = self._provider.protocol, self._exchange, self._outlet
        framing, gate = protocol.framing(reply), reply.gate
        events = protocol.stream(exchange, reply)
        body = encode_sse(events, framing)
        if "half-event" in reply.forms:
            body = body[: len(body) - len(encode_sse(events[-1:], framing)) // 2]
            events = events[:-1]
        elif framing.done:
            body += b"data: [DONE]" + framing.newline * 2
        encode = self._head(200, _SSE if framing.labelled else None, reply.headers)
        chunked = framing.chunked and framing.labelled
        if reply.ending == "completed" and not gate and not framing.chunk_bytes and chunked:
            exchange.events = events
            outlet.send(200, exchange.answer_headers, encode(body, True), chunked=True)
            return

        async def write(data: bytes, ended: list[Json]) -> None:
            step = framing.chunk_bytes or len(data) or 1
            for start in range(0, len(data), step):
                await outlet.write(encode(data[start : start + step], False))
            exchange.events += ended

        await outlet.start(exchange.answer_headers, chunked=chunked)
        held_at = sent = 0
        if gate and gate.point:
            sent = protocol.position_after(events, gate.point, gate.count)
            held_at, last = len(encode_sse(events[:sent], framing)), events[sent - 1 : sent]
            if gate.point == "end" and sent == len(events):
                held_at = len(body)  # with its [DONE]
            if gate.inside:
                held_at = body.index(gate.inside.encode(), held_at) + 1
                while len(encode_sse(events[: sent + 1], framing)) < held_at:
                    sent += 1
            await write(body[:held_at], events[:sent])
            await gate.hold(lambda: write(encode_sse(last, framing), last))
        await write(body[held_at:], events[sent:])
        if reply.ending == "reset":
            outlet.reset()
        elif trailer := encode(b"", True):
            await outlet.write(trailer)
