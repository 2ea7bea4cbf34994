"""The WebSocket mode, which only the Responses API has."""

import asyncio
import secrets
from collections import deque
from contextlib import suppress

import orjson
from aiohttp import WSCloseCode, WSMsgType, web

from codex_compat_upstream import tcp
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.protocol import parse_json
from codex_compat_upstream.provider import OpenSocket, Provider
from codex_compat_upstream.replies import Json, Rejection, Reply
from codex_compat_upstream.responses import frames
from codex_compat_upstream.settings import MAX_REQUEST_BYTES

# Beyond this many requests behind a held one, the socket is not read.
MAX_WAITING = 16
MAX_OTHER_FRAMES = 64
_OTHER_FRAME_BYTES = 4096


async def converse(provider: Provider, request: web.BaseRequest, upgrade: Exchange) -> web.WebSocketResponse:
    """Serve a socket until it closes, or raise a `Rejection` of its handshake."""
    provider.journal.add(upgrade)
    provider.authenticate(upgrade)
    settings = provider.settings
    websocket = web.WebSocketResponse(
        max_msg_size=MAX_REQUEST_BYTES + 1, decode_text=False, timeout=1, autoping=False
    )
    if settings.upgrade_status or not websocket.can_prepare(request):
        rule = "scripted" if settings.upgrade_status else "no_upgrade"
        raise Rejection(settings.upgrade_status or 400, "No WebSocket upgrade was made.", rule=rule)
    websocket.headers.update(settings.handshake_headers)
    await websocket.prepare(request)
    upgrade.status = websocket.status
    upgrade.answer_headers = {name.lower(): value for name, value in settings.handshake_headers.items()}
    upgrade.settle()
    await _Socket(provider, request, websocket, upgrade).serve()
    return websocket


class _Socket(OpenSocket):
    def __init__(
        self,
        provider: Provider,
        request: web.BaseRequest,
        websocket: web.WebSocketResponse,
        upgrade: Exchange,
    ) -> None:
        super().__init__()
        self._provider = provider
        self._request = request
        self._websocket = websocket
        self._upgrade = upgrade
        self._current, self._reply = upgrade, Reply()
        # Sends a held answer and then those behind it, while pongs, interrupts and a close are still read.
        self._sender: asyncio.Task[None] | None = None
        self._waiting: deque[bytes] = deque()
        self._pongs: dict[bytes, asyncio.Future[bool]] = {}

    async def serve(self) -> None:
        provider, websocket = self._provider, self._websocket
        provider.sockets.add(self)
        interval = provider.settings.ping_seconds
        pinger = asyncio.create_task(self._keep_pinging(interval)) if interval else None
        try:
            async for message in websocket:
                if message.type is WSMsgType.TEXT:
                    await self._receive(message.data)
                elif message.type is WSMsgType.PING:
                    await websocket.pong(message.data)
                elif message.type is WSMsgType.PONG:
                    self._ponged(bytes(message.data), True)
                elif message.type is WSMsgType.BINARY:
                    await self.close(WSCloseCode.UNSUPPORTED_DATA, "Expected a text frame.")
                else:  # aiohttp has closed the socket over a broken frame
                    self._upgrade.close_code = getattr(message.data, "code", None)
                    tcp.linger(self._request)
        finally:
            provider.sockets.discard(self)
            for payload in list(self._pongs):
                self._ponged(payload, False)
            for task in filter(None, (self._sender, pinger)):
                task.cancel()
            self._current.end("abandoned")

    async def ping(self, seconds: float) -> bool:
        payload = secrets.token_bytes(4)
        pong = self._pongs[payload] = asyncio.Future[bool]()
        try:
            await self._websocket.ping(payload)
            return await asyncio.wait_for(pong, seconds)
        except TimeoutError:
            await self.close(WSCloseCode.INTERNAL_ERROR, "keepalive ping timeout")
        except ConnectionError:
            pass
        finally:
            self._pongs.pop(payload, None)
        return False

    async def close(self, code: int, reason: str) -> None:
        if self._websocket.closed:
            return
        self._provider.sockets.discard(self)
        self._upgrade.close_code = code
        if self._current.outcome == "open":
            self._current.close_code = code
            self._current.end("broken" if self._current.response_id else "refused")
        await self._websocket.close(code=code, message=reason.encode())

    def drop(self) -> None:
        if self._request.transport:
            self._request.transport.abort()

    def _ponged(self, payload: bytes, came: bool) -> None:
        if (pong := self._pongs.pop(payload, None)) and not pong.done():
            pong.set_result(came)

    async def _keep_pinging(self, seconds: float) -> None:
        while not self._websocket.closed:
            await asyncio.sleep(seconds)
            await self.ping(seconds)

    async def _receive(self, raw: bytes) -> None:
        if len(raw) < _OTHER_FRAME_BYTES and b'"response.create"' not in raw:
            with suppress(Rejection):
                if (frame := parse_json(raw)).get("type") in (frames.INTERRUPT, "response.cancel"):
                    return await self._stop(frame)
        if self._sender and len(self._waiting) >= MAX_WAITING:
            await self._sender
        if self._sender:
            self._waiting.append(raw)
        elif self._admit(raw).gate:
            self._sender = asyncio.create_task(self._send_all())
        else:
            await self._send_answer()
        return None

    async def _stop(self, frame: Json) -> None:
        """An interrupt that comes too late, or names another response, changes nothing."""
        exchange, gate = self._current, self._reply.gate
        if len(exchange.frames) < MAX_OTHER_FRAMES:
            exchange.frames.append(frame)
        if not (self._sender and gate):
            return
        if frame["type"] != frames.INTERRUPT:
            exchange.end("abandoned")
            await self.close(WSCloseCode.OK, "")
        elif frames.can_interrupt(exchange, frame):
            gate.interrupted.set()
            self._sender.cancel()
            await asyncio.wait([self._sender])
            exchange.rejection, self._sender = None, None
            self.latest[str(exchange.body.get("stream_id"))] = exchange
            await self._write(frames.interrupt(exchange, repeat_output=self._provider.dialect == "api"))
            exchange.end("interrupted")
            if self._waiting:
                self._admit(self._waiting.popleft())
                self._sender = asyncio.create_task(self._send_all())

    def _admit(self, raw: bytes) -> Reply:
        provider, upgrade = self._provider, self._upgrade
        line = (upgrade.method, upgrade.path, upgrade.headers, upgrade.query, upgrade.connection)
        exchange = self._current = provider.begin("websocket", *line)
        exchange.account, exchange.sealer = upgrade.account, upgrade.sealer
        exchange.status, exchange.answer_headers = upgrade.status, upgrade.answer_headers
        limit = frames.CHATGPT_MAX_FRAME_BYTES if provider.dialect == "chatgpt" else MAX_REQUEST_BYTES
        if len(raw) > min(limit, provider.settings.max_frame_bytes):
            exchange.purpose = "other"
            exchange.rejection = Rejection(413, "The frame is too large.", rule="frame_too_large")
            provider.journal.add(exchange)
            self._reply = Reply(close=(WSCloseCode.MESSAGE_TOO_BIG, "message too big"))
        else:
            self._reply = provider.answer(exchange, raw, self)
        return self._reply

    async def _send_all(self) -> None:
        await self._send_answer()
        while self._waiting and not self._websocket.closed:
            self._admit(self._waiting.popleft())
            await self._send_answer()
        self._sender = None

    async def _send_answer(self) -> None:
        protocol, exchange, reply = self._provider.protocol, self._current, self._reply
        if exchange.response_id:
            events = protocol.stream(exchange, reply)
        else:
            events = [frames.refusal_frame(reply.rejection, reply)] if reply.rejection else []
        try:
            if gate := reply.gate:
                held_at = protocol.position_after(events, gate.point, gate.count)
                early, events = events[:held_at], events[held_at:]
                await self._write(early)
                await gate.hold(lambda: self._write(early[-1:]))
            await self._write(events)
        except ConnectionError:
            exchange.end("abandoned")
            return
        if reply.close or exchange.at > self.expires_at:
            await self.close(*reply.close or (WSCloseCode.OK, ""))
        elif reply.ending == "reset":
            tcp.reset(self._request)
        elif reply.ending == "cut" and self._request.transport:
            self._request.transport.close()
        exchange.settle()

    async def _write(self, events: list[Json]) -> None:
        send, written = self._websocket.send_frame, self._current.events.append
        tcp.cork(self._request, True)
        try:
            for event in events:
                await send(orjson.dumps(event), WSMsgType.TEXT)
                written(event)
        finally:
            tcp.cork(self._request, False)
