"""`/responses` over WebSocket: one client socket, and a socket to whichever provider is current."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from codex_compat_reference.gateway.config import Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.headers import to_client
from codex_compat_reference.gateway.turn import ENDINGS, Chain, Turn
from codex_compat_reference.gateway.upstream import Socket, UpgradeRefused
from codex_compat_reference.gateway.wire import Event, parse_reply

# Per socket: chains that are remembered, and requests that may await their answer.
MAX_LANES = 32
MAX_WAITING = 64

ClientSocket = web.WebSocketResponse[Literal[False]]


@dataclass(eq=False)
class Link:
    """A socket to one provider, with the turns that it has yet to finish."""

    provider: Provider
    socket: Socket
    turns: list[Turn] = field(default_factory=list)


async def relay_socket(gateway: Gateway, request: web.BaseRequest, route: str) -> web.StreamResponse:
    limit = gateway.config.limits.message_bytes
    client = ClientSocket(max_msg_size=limit, compress=False, decode_text=False, timeout=1)
    if not client.can_prepare(request):
        raise Refusal("upgrade_expected", "Use POST here, or upgrade to a WebSocket.")
    provider = gateway.provider
    try:
        # The provider is asked first, so that its refusal (426 sends Codex to HTTP) is the client's answer.
        socket, handshake = await gateway.upstream.open_socket(provider, route, request.headers)
    except UpgradeRefused as refused:
        return refused.answer
    relay = SocketRelay(gateway, client, Link(provider, socket), route, request.headers)
    try:
        client.headers.extend(to_client(handshake))
        await client.prepare(request)
        await relay.run()
    finally:
        await asyncio.shield(relay.close())
    return client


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

    async def run(self) -> None:
        self._listen(self._link)
        async for message in self._client:
            if message.type is not WSMsgType.TEXT:
                await self._client.close(code=WSCloseCode.UNSUPPORTED_DATA)
                return
            try:
                await self._forward(message.data)
            except Refusal as refusal:
                await self._refuse(refusal)
            except (UpgradeRefused, ConnectionError):
                # Codex reconnects, and then meets the provider's own answer to the upgrade.
                await self._client.close(code=WSCloseCode.SERVICE_RESTART)

    async def close(self) -> None:
        links = {self._link, *self._readers}
        for reader in self._readers.values():
            reader.cancel()
        await asyncio.gather(*(link.socket.close() for link in links))

    async def _forward(self, raw: bytes) -> None:
        if len(self._link.turns) >= MAX_WAITING:
            raise Refusal("too_many_requests", f"{MAX_WAITING} requests are waiting on this socket.", 429)
        turn = Turn(self._gateway, "websocket", self._headers, raw)
        switched = turn.provider is not self._link.provider
        replay = False
        for link, chain in self._latest.values():
            if chain.response_id == turn.request.previous_response_id:
                turn.earlier = chain
                # A response id means something only on the socket that produced it.
                replay = switched or link is not self._link
        frame = await turn.outgoing(replay=replay)
        if switched:
            await self._move_to(turn.provider)
        self._link.turns.append(turn)
        await self._link.socket.send_frame(frame, WSMsgType.TEXT)

    async def _move_to(self, provider: Provider) -> None:
        socket, _ = await self._gateway.upstream.open_socket(provider, self._route, self._headers)
        old, self._link = self._link, Link(provider, socket)
        self._listen(self._link)
        if not old.turns:
            await old.socket.close()

    def _listen(self, link: Link) -> None:
        self._readers[link] = asyncio.create_task(self._read(link))
        self._readers[link].add_done_callback(lambda _: self._readers.pop(link))

    async def _read(self, link: Link) -> None:
        with suppress(ConnectionError):
            try:
                async for message in link.socket:
                    if message.type is not WSMsgType.TEXT:
                        break
                    await self._pass_on(link, message.data)
                    if link is not self._link and not link.turns:
                        break
            except Refusal as refusal:
                await self._refuse(refusal)
            finally:
                await link.socket.close()
            if link is self._link or link.turns:
                # The chain died with the provider's socket. Codex reconnects and sends everything again.
                await self._client.close(code=WSCloseCode.INTERNAL_ERROR if link.turns else WSCloseCode.OK)

    async def _pass_on(self, link: Link, raw: bytes) -> None:
        event = parse_reply(raw, Event)
        if link.turns:
            turn = next(
                (turn for turn in link.turns if turn.request.stream_id == event.stream_id), link.turns[0]
            )
            await turn.saw_event(event, raw)
            if event.type in ENDINGS:
                link.turns.remove(turn)
                self._keep_chain(link, turn, event)
        await self._client.send_frame(raw, WSMsgType.TEXT)

    def _keep_chain(self, link: Link, turn: Turn, ending: Event) -> None:
        lane = turn.request.stream_id
        self._latest.pop(lane, None)
        response_id = ending.response and ending.response.id
        if response_id and len(self._latest) < MAX_LANES and (chain := turn.chain(response_id)):
            self._latest[lane] = (link, chain)

    async def _refuse(self, refusal: Refusal) -> None:
        # Without `status`, Codex waits for ever.
        frame = {"type": "error", "status": refusal.status, "error": refusal.error}
        await self._client.send_frame(msgspec.json.encode(frame), WSMsgType.TEXT)
