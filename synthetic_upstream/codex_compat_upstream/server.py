"""A provider's routes, over HTTP and WebSocket."""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from aiohttp import WSMsgType, web

from codex_compat_upstream.delivery import (
    json_response,
    refusal_frame,
    refusal_response,
    send_frames,
    send_sse,
)
from codex_compat_upstream.events import final_response, stream_events, usage
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.provider import MAX_REQUEST_BYTES, OpenSocket, Provider
from codex_compat_upstream.replies import Json, Rejection, Reply

CHATGPT_MAX_FRAME_BYTES = 16 * 2**20


@asynccontextmanager
async def serving(
    provider: Provider, listener: socket.socket, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve a provider on a bound socket. The first one that it is served on becomes its origin."""
    host, port = listener.getsockname()[:2]
    provider.origin = provider.origin or f"{'https' if tls else 'http'}://{host}:{port}"
    # Cancellation is how a held reply learns that its client has left.
    server = web.Server(Routes(provider).handle, handler_cancellation=True, access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()
        yield
    finally:
        provider.drop_sockets()
        await runner.cleanup()


class Routes:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._responses = f"{provider.path}/responses"

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        provider = self._provider
        exchange = self._exchange(request, "http")
        try:
            if request.method == "POST" and request.path in (self._responses, f"{self._responses}/compact"):
                response = await self._post(request, exchange)
            elif request.method == "GET" and request.path == "/journal":
                provider.check_key(exchange)
                response = json_response([entry.as_json() for entry in provider.journal])
            else:
                provider.journal.add(exchange)
                response = await self._other(request, exchange)
        except Rejection as rejection:
            exchange.rejection = rejection.with_traceback(None)
            response = refusal_response(rejection)
        except (asyncio.CancelledError, ConnectionError):
            exchange.end("abandoned")
            raise asyncio.CancelledError from None
        _settle(exchange)
        return response

    def _exchange(self, request: web.BaseRequest, transport: Literal["http", "websocket"]) -> Exchange:
        provider = self._provider
        line = (request.method, request.path, request.headers, request.query_string)
        return Exchange(provider.name, provider.sealer, transport, *line)

    async def _other(self, request: web.BaseRequest, exchange: Exchange) -> web.StreamResponse:
        provider, settings = self._provider, self._provider.settings
        if request.method == "GET" and request.path == f"{provider.path}/models":
            exchange.purpose = "models"
            provider.check_key(exchange)
            if provider.dialect == "chatgpt":
                return json_response({"models": settings.catalog})
            common = {"object": "model", "created": 0, "owned_by": provider.name}
            return json_response(
                {"object": "list", "data": [{**common, **model} for model in settings.models]}
            )
        if request.method == "GET" and request.path == self._responses:
            exchange.purpose = "upgrade"
            provider.check_key(exchange)
            limit = CHATGPT_MAX_FRAME_BYTES if provider.dialect == "chatgpt" else MAX_REQUEST_BYTES
            websocket = web.WebSocketResponse(max_msg_size=limit, decode_text=False, timeout=1)
            if settings.upgrade_status or not websocket.can_prepare(request):
                raise Rejection(settings.upgrade_status or 400, "No WebSocket upgrade was made.")
            await websocket.prepare(request)
            exchange.end("completed")
            await self._converse(request, websocket)
            return websocket
        raise Rejection(404, f"Invalid URL ({request.method} {request.path}).")

    async def _post(self, request: web.BaseRequest, exchange: Exchange) -> web.StreamResponse:
        try:
            raw = await _read_body(request)
        except Rejection:
            exchange.purpose = "turn"
            self._provider.journal.add(exchange)
            raise
        reply = self._provider.answer(exchange, raw)
        streamed = exchange.response_id and exchange.body.get("stream")
        if reply.gate and not (streamed and reply.gate.after):
            await reply.gate.hold()
        if streamed:
            return await send_sse(request, self._events(exchange, reply), reply)
        if reply.rejection:
            return refusal_response(reply.rejection, reply)
        if exchange.path.endswith("/compact"):
            return json_response(_compacted(exchange, reply), reply=reply)
        return json_response(final_response(exchange, reply), reply=reply)

    async def _converse(self, request: web.BaseRequest, websocket: web.WebSocketResponse) -> None:
        provider = self._provider
        if request.transport is None:
            return
        connection = OpenSocket(request.transport)
        provider.sockets.add(connection)
        held: asyncio.Task[None] | None = None
        try:
            async for message in websocket:
                if (
                    message.type is not WSMsgType.TEXT
                    or len(message.data) > provider.settings.max_frame_bytes
                ):
                    break
                if held and not held.done() and _is_interrupt(message.data):
                    held.cancel()
                    break
                if held:
                    await held
                if time.monotonic() > connection.expires_at:
                    expired = Rejection(400, "Open a new connection.", "websocket_connection_limit_reached")
                    await send_frames(request, websocket, [refusal_frame(expired, Reply())], Reply())
                    break
                exchange = self._exchange(request, "websocket")
                reply = provider.answer(exchange, message.data, connection)
                sending = self._send_answer(request, websocket, exchange, reply)
                if reply.gate:
                    # Reading goes on meanwhile, or a close frame would go unseen.
                    held = asyncio.create_task(sending)
                else:
                    await sending
        finally:
            provider.sockets.discard(connection)
            if held:
                held.cancel()

    async def _send_answer(
        self, request: web.BaseRequest, websocket: web.WebSocketResponse, exchange: Exchange, reply: Reply
    ) -> None:
        if reply.rejection and not exchange.response_id:
            events = [refusal_frame(reply.rejection, reply)]
        else:
            events = self._events(exchange, reply)
        try:
            await send_frames(request, websocket, events, reply)
            _settle(exchange)
        except ConnectionError:
            pass
        finally:
            exchange.end("abandoned")

    def _events(self, exchange: Exchange, reply: Reply) -> list[Json]:
        return stream_events(exchange, reply, repeat_output=self._provider.dialect == "api")


def _is_interrupt(frame: bytes) -> bool:
    return b'"response.interrupt"' in frame[:200] or b'"response.cancel"' in frame[:200]


def _settle(exchange: Exchange) -> None:
    exchange.end("completed" if not exchange.rejection else "broken" if exchange.response_id else "refused")


async def _read_body(request: web.BaseRequest) -> bytes:
    """The body, which aiohttp has decompressed as its Content-Encoding says."""
    chunks, size = [], 0
    try:
        while chunk := await request.content.readany():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_REQUEST_BYTES:
                raise Rejection(
                    413, f"The request body is over {MAX_REQUEST_BYTES} bytes.", "request_too_large"
                )
    except web.RequestPayloadError:
        raise Rejection(400, "The body does not match its Content-Encoding.", "invalid_json") from None
    return b"".join(chunks)


def _compacted(exchange: Exchange, reply: Reply) -> Json:
    """The compact route returns the next input: here the seal alone, since it holds the user's markers too."""
    return {
        "id": exchange.response_id,
        "object": "response.compaction",
        "created_at": int(time.time()),
        "output": exchange.output,
        "usage": usage(reply.tokens),
    }
