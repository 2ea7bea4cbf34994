"""HTTP: the requests that are turns, and all other routes under the base URL."""

from collections.abc import AsyncIterator

import msgspec
from aiohttp import web

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.failures import read_failure
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.sse import EventBuffer, event_data, event_text
from codex_compat_reference.gateway.turn import FAILURES, Turn
from codex_compat_reference.gateway.upstream import BROKEN, Reply, read_body
from codex_compat_reference.gateway.wire import Event, Response, parse_reply


class _TryAgain(Exception):
    """The stream failed before any output, in a way that another attempt can mend."""


class ClientStream:
    """The client's side of a stream. A second attempt goes on in the stream that the first began."""

    def __init__(self, gateway: Gateway, request: web.BaseRequest, turn: Turn | None) -> None:
        self.answer = web.StreamResponse()
        self._request = request
        self._turn = turn
        self._limit = gateway.config.limits.message_bytes
        self._secrets = gateway.secrets
        self._outbound = gateway.outbound()

    async def relay(self, reply: Reply, chunks: AsyncIterator[bytes]) -> web.StreamResponse:
        buffer = EventBuffer(self._limit)
        try:
            if not self.answer.prepared:
                self.answer.headers.extend(reply.headers)
                self.answer.headers.setdefault("Content-Type", "text/event-stream")
                await self.answer.prepare(self._request)
            async for chunk in chunks:
                await self._pass_on(buffer.feed(chunk))
            await self._pass_on(bytes(buffer.unfinished))
            for held in self._outbound.release():
                await self.answer.write(event_text(held))
        except Refusal as refusal:
            await self.fail(refusal.error)
        except BROKEN:
            # With no closing chunk, the client sees the stream break as the gateway did.
            if self._request.transport:
                self._request.transport.close()
        return self.answer

    async def fail(self, error: object) -> web.StreamResponse:
        if self._turn and isinstance(error, dict):
            self._turn.record.refusal = error
        failed = {"type": "response.failed", "response": {"status": "failed", "error": error}}
        await self.answer.write(event_text(msgspec.json.encode(failed)))
        return self.answer

    async def _pass_on(self, events: bytes) -> None:
        received, passed = list(event_data(events)), []
        for data in received:
            event = parse_reply(data, Event)
            if self._turn:
                if event.type in FAILURES and await self._turn.try_again(self._turn.failure_in(data)):
                    raise _TryAgain
                await self._turn.saw_event(event, data)
            passed += await self._outbound.feed(event, data)
        text = self._secrets.hide(events) if passed == received else b"".join(map(event_text, passed))
        if text:
            await self.answer.write(text)


async def relay_post(gateway: Gateway, request: web.BaseRequest, route: str) -> web.StreamResponse:
    body = await request_body(request, gateway.config.limits.message_bytes)
    turn = Turn(gateway, "http", request.headers, body)
    stream = ClientStream(gateway, request, turn)
    while True:
        try:
            return await _attempt(gateway, turn, route, stream)
        except _TryAgain:
            continue
        except Refusal as refusal:
            if not stream.answer.prepared:
                raise
            return await stream.fail(refusal.error)


async def relay_other(gateway: Gateway, request: web.BaseRequest, route: str) -> web.StreamResponse:
    """Search, images and whatever a later Codex calls. The gateway need not understand them."""
    body = await request_body(request, gateway.config.limits.message_bytes)
    provider, tried = gateway.provider, set[str]()
    while True:
        account = await gateway.account(provider, request.headers, tried=tried)
        async with gateway.upstream.request(account, request.method, route, request.headers, body) as reply:
            await gateway.retag(reply.headers)
            if reply.chunks:
                return await ClientStream(gateway, request, None).relay(reply, reply.chunks)
        failure = read_failure(reply.body, reply.status, reply.headers) if reply.status >= 400 else None
        # An account that is out of images or searches may well have turns left, so it is not put to rest.
        tried.add(account.issuer)
        if not (failure and failure.spent and await gateway.has_account(provider, tried)):
            return reply.answer()


async def request_body(request: web.BaseRequest, limit: int) -> bytes:
    try:
        body = None if (request.content_length or 0) > limit else await read_body(request.content, limit)
    except web.RequestPayloadError:
        raise Refusal("invalid_encoding", "The request's body does not match its Content-Encoding.") from None
    if body is None:
        raise Refusal("request_too_large", f"The request is over the gateway's limit of {limit} bytes.")
    return body


async def _attempt(gateway: Gateway, turn: Turn, route: str, stream: ClientStream) -> web.StreamResponse:
    await turn.choose_account()
    body = await turn.outgoing()
    async with gateway.post_turn(
        turn.provider, route, turn.headers, body, turn.record, stream=bool(turn.request.stream)
    ) as reply:
        turn.record.status = reply.status
        await gateway.retag(reply.headers)
        if reply.chunks:
            return await stream.relay(reply, reply.chunks)
    if reply.status >= 400 and await turn.try_again(read_failure(reply.body, reply.status, reply.headers)):
        raise _TryAgain
    await turn.saw_ending(parse_reply(reply.body, Response), reply.body)
    return await stream.fail(read_failure(reply.body).error) if stream.answer.prepared else reply.answer()
