"""WebSocket: one client socket, and a socket to whichever account of whichever provider is current."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

import msgspec
from aiohttp import WebSocketError, WSCloseCode, WSMessage, WSMsgType, web

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.failures import read_failure
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.links import Link, open_link
from codex_compat_reference.gateway.turn import FAILURES, Chain, Turn
from codex_compat_reference.gateway.upstream import UpgradeRefused
from codex_compat_reference.gateway.wire import ENDINGS, Event, Frame, parse_reply, parse_request

# Per socket: chains that are remembered, and requests that may await their answer.
MAX_LANES = 32
MAX_WAITING = 64
_LONGEST_REASON = 123
_DATA = (WSMsgType.TEXT, WSMsgType.BINARY)
_STILL_OPEN = (*_DATA, WSMsgType.PING, WSMsgType.PONG)

ClientSocket = web.WebSocketResponse[Literal[False]]


async def relay_socket(gateway: Gateway, request: web.BaseRequest, route: str) -> web.StreamResponse:
    if not ClientSocket().can_prepare(request):
        raise Refusal("upgrade_expected", "This is not a valid WebSocket upgrade.")
    try:
        # The provider is asked first, so that its refusal (426 sends Codex to HTTP) is the client's answer.
        link = await _first_link(gateway, request.headers, route)
    except UpgradeRefused as refused:
        return refused.reply.answer()
    client = ClientSocket(
        # aiohttp drops the connection at its limit, and a client that is still sending may then miss the code.
        max_msg_size=2 * gateway.config.limits.message_bytes,
        protocols=[link.socket.protocol] if link.socket.protocol else [],
        compress=False,
        decode_text=False,
        autoping=False,
        autoclose=False,
        timeout=1,
    )
    relay = SocketRelay(gateway, client, link, route, request.headers)
    try:
        await gateway.retag(link.handshake)
        client.headers.extend(link.handshake)
        await client.prepare(request)
        await relay.run()
    finally:
        await asyncio.shield(relay.close())
    return client


async def _first_link(gateway: Gateway, headers: Mapping[str, str], route: str) -> Link:
    provider, tried = gateway.provider, set[str]()
    while True:
        account = await gateway.account(provider, headers, tried=tried)
        try:
            return await open_link(gateway, account, route, headers)
        except UpgradeRefused as refused:
            reply = refused.reply
            if not await gateway.rest(account, read_failure(reply.body, reply.status, reply.headers)):
                raise
            tried.add(account.issuer)


class SocketRelay:
    def __init__(
        self,
        gateway: Gateway,
        client: ClientSocket,
        link: Link,
        route: str,
        headers: Mapping[str, str],
    ) -> None:
        self._gateway = gateway
        self._client = client
        self._route = route
        self._headers = headers
        self._link = link
        self._readers: dict[Link, asyncio.Task[None]] = {}
        self._latest: dict[str | None, tuple[Link, Chain]] = {}
        self._sending = asyncio.Lock()
        self._farewell: tuple[int, bytes] = (WSCloseCode.GOING_AWAY, b"")

    async def run(self) -> None:
        self._listen(self._link)
        while (message := await self._client.receive()).type in _STILL_OPEN:
            if message.type is WSMsgType.PING:
                await self._client.pong(message.data)
                with suppress(ConnectionError):
                    await self._link.socket.send_frame(message.data, WSMsgType.PING)
            elif len(message.data) > self._gateway.config.limits.message_bytes:
                await self._client.close(code=WSCloseCode.MESSAGE_TOO_BIG)
            elif message.type in _DATA:
                try:
                    await self._forward(message.data, message.type)
                except Refusal as refusal:
                    await self._refuse(refusal)
        if message.type is WSMsgType.CLOSE:
            self._farewell = (message.data or WSCloseCode.OK, (message.extra or "").encode())
            await self._client.close(code=self._farewell[0])

    async def close(self) -> None:
        links = {self._link, *self._readers}
        code, reason = self._farewell
        readers = list(self._readers.values())
        for reader in readers:
            reader.cancel()
        await asyncio.gather(*readers, return_exceptions=True)
        await asyncio.gather(*(link.socket.close(code=code, message=reason) for link in links))

    async def _forward(self, raw: bytes, kind: WSMsgType) -> None:
        frame = parse_request(raw, Frame) if kind is WSMsgType.TEXT else Frame()
        if frame.type != "response.create":
            # An interrupt is for the response that is running, which a switch has left on the old link.
            busy = (link for link in self._readers if link.runs(frame.response_id))
            with suppress(ConnectionError):
                await next(busy, self._link).send_aside(raw, kind)
            return
        if len(self._link.turns) >= MAX_WAITING:
            raise Refusal("too_many_requests", f"{MAX_WAITING} requests are waiting on this socket.", 429)
        turn = Turn(self._gateway, "websocket", self._headers, raw)
        origin = None
        for link, chain in self._latest.values():
            if chain.response_id == turn.request.previous_response_id:
                origin, turn.earlier = link, chain
        await self._send(turn, origin)

    async def _send(self, turn: Turn, origin: Link | None) -> None:
        """`origin` is the link that still holds the turn's chain, if any does."""
        while True:
            try:
                async with self._sending:
                    await turn.choose_account()
                    moves = turn.provider != self._link.provider
                    # A response id means something only on the socket that produced it.
                    held = not moves and origin is self._link and self._link.keeps_chains
                    frame = await turn.outgoing(replay=turn.earlier is not None and not held)
                    if moves:
                        await self._move_to(turn)
                    await self._link.send_turn(turn, frame)
                    return
            except UpgradeRefused as refused:
                failure = read_failure(refused.reply.body, refused.reply.status, refused.reply.headers)
                if not (failure.spent and await turn.try_again(failure)):
                    break
            except ConnectionError:
                break
        # Codex reconnects, and then meets the provider's own answer to the upgrade.
        await self._client.close(code=WSCloseCode.SERVICE_RESTART)

    async def _move_to(self, turn: Turn) -> None:
        old = self._link
        self._link = await open_link(self._gateway, turn.provider, self._route, self._headers)
        self._listen(self._link)
        if not old.turns:
            await old.socket.close()

    def _listen(self, link: Link) -> None:
        self._readers[link] = asyncio.create_task(self._read(link))
        self._readers[link].add_done_callback(lambda _: self._readers.pop(link))

    async def _read(self, link: Link) -> None:
        ending = None
        with suppress(ConnectionError):
            try:
                ending = await self._relay_until_closed(link)
            except Refusal as refusal:
                await self._refuse(refusal)
        await link.socket.close()
        if link is self._link or link.turns:
            # The chain died with the provider's socket. Codex reconnects and sends everything again.
            code, reason = self._closing(ending)
            await self._client.close(code=code, message=reason)

    async def _relay_until_closed(self, link: Link) -> WSMessage | None:
        while link is self._link or link.turns:
            message = await link.socket.receive()
            if message.type is WSMsgType.TEXT:
                await self._pass_on(link, message.data)
            elif message.type is WSMsgType.PING:
                await link.socket.send_frame(message.data, WSMsgType.PONG)
                await self._client.ping(self._gateway.secrets.hide(bytes(message.data))[:_LONGEST_REASON])
            elif message.type is WSMsgType.BINARY:
                await self._client.send_frame(self._gateway.secrets.hide(message.data), message.type)
            elif message.type not in _STILL_OPEN:
                return WSMessage(*message)
        return None

    def _closing(self, ending: WSMessage | None) -> tuple[int, bytes]:
        if ending and ending.type is WSMsgType.CLOSE:
            reason = self._gateway.secrets.hide_in_error((ending.extra or "").encode())
            return ending.data or WSCloseCode.OK, reason[:_LONGEST_REASON].decode(errors="ignore").encode()
        if ending and isinstance(ending.data, WebSocketError):
            return ending.data.code, b""
        return WSCloseCode.INTERNAL_ERROR, b""

    async def _pass_on(self, link: Link, raw: bytes) -> None:
        event = parse_reply(raw, Event)
        if turn := link.turn_of(event):
            ends = event.type in ENDINGS and link.finish(turn)
            if (
                ends
                and event.type in FAILURES
                and not link.unsure
                and await turn.try_again(turn.failure_in(raw))
            ):
                try:
                    await self._send(turn, None)
                except Refusal as refusal:
                    await self._refuse(refusal, turn.request.stream_id)
                return
            await turn.saw_event(event, raw)
            if ends:
                self._keep_chain(link, turn, event)
        for passed in await link.outbound.feed(event, raw):
            await self._client.send_frame(passed, WSMsgType.TEXT)

    def _keep_chain(self, link: Link, turn: Turn, ending: Event) -> None:
        lane = turn.request.stream_id
        self._latest.pop(lane, None)
        response_id = ending.response and ending.response.id
        if response_id and len(self._latest) < MAX_LANES and (chain := turn.chain(response_id)):
            self._latest[lane] = (link, chain)

    async def _refuse(self, refusal: Refusal, lane: str | None = None) -> None:
        # Without `status`, Codex waits for ever.
        frame = {"type": "error", "status": refusal.status, "error": refusal.error}
        extras = {"headers": refusal.headers, "stream_id": lane}
        frame |= {name: value for name, value in extras.items() if value}
        await self._client.send_frame(msgspec.json.encode(frame), WSMsgType.TEXT)
