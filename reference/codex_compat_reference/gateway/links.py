"""A socket to one account of one provider, and which turn each of its events belongs to."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from aiohttp import WSMsgType
from multidict import CIMultiDict

from codex_compat_reference.gateway.config import Provider
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.http_socket import HttpSocket
from codex_compat_reference.gateway.outbound import Outbound
from codex_compat_reference.gateway.turn import Turn
from codex_compat_reference.gateway.upstream import Reply, Socket
from codex_compat_reference.gateway.wire import Event


@dataclass(eq=False)
class Link:
    provider: Provider
    socket: Socket | HttpSocket
    handshake: CIMultiDict[str]
    outbound: Outbound
    # Those that it has yet to finish.
    turns: list[Turn] = field(default_factory=list)
    # An error frame came that may have answered a turn or another frame. No later chain can be trusted.
    unsure: bool = False
    _unanswered_asides: int = 0
    _last: Turn | None = None

    @property
    def keeps_chains(self) -> bool:
        return not isinstance(self.socket, HttpSocket)

    def runs(self, response_id: object) -> bool:
        return any(response_id in (None, turn.response_id) for turn in self.turns)

    async def send_turn(self, turn: Turn, frame: bytes) -> None:
        self.turns.append(turn)
        self._last = turn
        await self.socket.send_frame(frame, WSMsgType.TEXT)

    async def send_aside(self, frame: bytes, kind: WSMsgType) -> None:
        """A frame that is no turn, such as `response.interrupt`."""
        self._unanswered_asides += self.keeps_chains
        await self.socket.send_frame(frame, kind)

    def turn_of(self, event: Event) -> Turn | None:
        if event.type.startswith("response.interrupt."):
            self._unanswered_asides = max(self._unanswered_asides - 1, 0)
            return None
        if event.type == "error" and self._unanswered_asides:
            self._unanswered_asides -= 1
            self.unsure |= bool(self.turns)
        in_lane = [turn for turn in self.turns if turn.request.stream_id == event.stream_id]
        turn = next(iter(in_lane or self.turns), self._last if self.unsure else None)
        if turn and self.unsure:
            # Its seals are still this account's. Their source then comes from Codex's files.
            turn.whole = False
        return turn

    def finish(self, turn: Turn) -> bool:
        """False if it had ended already."""
        if turn not in self.turns:
            return False
        self.turns.remove(turn)
        return True


async def open_link(gateway: Gateway, provider: Provider, route: str, headers: Mapping[str, str]) -> Link:
    if provider.has_sockets or route.partition("?")[0] != "/responses":
        return Link(
            provider, *await gateway.upstream.open_socket(provider, route, headers), gateway.outbound()
        )

    def post(of_frame: dict[str, str], body: bytes) -> AbstractAsyncContextManager[Reply]:
        sent = CIMultiDict(headers)
        sent.update({**of_frame, "Accept": "text/event-stream"})
        sent.popall("OpenAI-Beta", None)
        return gateway.post_turn(provider, route, sent, body, link.turns[0].record, stream=True)

    socket = HttpSocket(post, gateway.config.limits.message_bytes)
    link = Link(provider, socket, CIMultiDict(), gateway.outbound())
    return link
