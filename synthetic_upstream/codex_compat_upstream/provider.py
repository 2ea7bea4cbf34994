"""One synthetic provider: its account, its script and its decisions. server.py puts it on a socket."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from codex_compat_upstream import DEFAULT_MODEL, items, rules
from codex_compat_upstream.conversation import Context
from codex_compat_upstream.journal import Exchange, Journal
from codex_compat_upstream.replies import (
    Gate,
    Json,
    Part,
    Rejection,
    Reply,
    RunTool,
    Say,
    Summarise,
    Think,
    compaction,
    recall,
    say,
)
from codex_compat_upstream.rules import Dialect
from codex_compat_upstream.seals import Sealer

MAX_REQUEST_BYTES = 64 * 2**20
BYTES_PER_TOKEN = 4
SOCKET_SECONDS = 3600

_UNSCRIPTED = {"warm-up": Reply(tokens=0), "compaction": compaction(), "summary": recall()}


@dataclass
class Settings:
    """What a scenario may change about a provider."""

    # The entries of `/models` in the public API's form, and in the ChatGPT backend's (Codex's records).
    models: list[Json] = field(default_factory=lambda: [{"id": DEFAULT_MODEL}])
    catalog: list[Json] = field(default_factory=list)
    # Input tokens beyond which a request overflows.
    window: int | None = None
    # Answer WebSocket upgrades with this status.
    upgrade_status: int | None = None
    # A larger frame closes the socket with no answer. The ChatGPT backend has its own limit.
    max_frame_bytes: int = MAX_REQUEST_BYTES
    # A lost anchor is sometimes reported with neither code nor param.
    bare_lost_anchor: bool = False
    reasoning_pairs: bool = False
    # Seals are padded to at least this size; real ones can be large.
    seal_bytes: int = 0
    default_reply: Reply = field(default_factory=lambda: say("Nothing more to say."))


@dataclass(eq=False)
class OpenSocket:
    """A WebSocket connection remembers only the latest response of each lane."""

    transport: asyncio.Transport
    expires_at: float = field(default_factory=lambda: time.monotonic() + SOCKET_SECONDS)
    latest: dict[str, Exchange] = field(default_factory=dict)


class Provider:
    def __init__(
        self,
        name: str,
        key: str,
        *,
        dialect: Dialect = "api",
        journal_exchanges: int = 1000,
        journal_bytes: int = 256 * 2**20,
    ) -> None:
        self.name = name
        self.key = key
        self.dialect = dialect
        self.path = "/backend-api/codex" if dialect == "chatgpt" else "/v1"
        self.origin = ""
        self.sealer = Sealer(name, key)
        self.journal = Journal(journal_exchanges, journal_bytes)
        self.settings = Settings()
        self.sockets: set[OpenSocket] = set()
        # A request for which this is true is refused, and kept out of the journal and the script.
        self.is_stray: Callable[[bytes], bool] | None = None
        self._scripts: dict[str, list[Reply]] = {"turn": [], "compaction": []}
        self._gates: set[Gate] = set()

    @property
    def url(self) -> str:
        return self.origin + self.path

    def will(self, *replies: Reply) -> None:
        """Queue the answers to the next turns. Warm-ups, compactions and summaries take none of them."""
        self._scripts["turn"] += replies

    def will_compact(self, *replies: Reply) -> None:
        self._scripts["compaction"] += replies

    def clear_script(self) -> None:
        for script in self._scripts.values():
            script.clear()

    def reset(self) -> None:
        self.clear_script()
        while self._gates:
            self._gates.pop().release()
        self.journal.clear()
        self.settings = Settings()

    def expire_chains(self) -> None:
        for socket in self.sockets:
            socket.latest.clear()

    def age_sockets(self) -> None:
        """Make every open WebSocket reach its time limit."""
        for socket in self.sockets:
            socket.expires_at = 0

    def drop_sockets(self) -> None:
        """End every WebSocket with no close frame."""
        for socket in list(self.sockets):
            socket.transport.abort()

    @property
    def exchanges(self) -> list[Exchange]:
        return list(self.journal)

    @property
    def requests(self) -> list[Exchange]:
        """The exchanges that asked the model for something, refused ones included."""
        return [exchange for exchange in self.journal if exchange.asks_model]

    @property
    def last_request(self) -> Exchange:
        """The last turn that the model really saw."""
        for exchange in reversed(self.requests):
            if exchange.purpose == "turn" and exchange.response_id:
                return exchange
        raise AssertionError(f"No turn reached the model of provider '{self.name}'.")

    @property
    def last_context(self) -> Context:
        return self.last_request.context

    def answer(self, exchange: Exchange, raw: bytes, socket: OpenSocket | None = None) -> Reply:
        """Judge a request, journal it, and fill in its output. A refusal is a reply without a response id."""
        if self.is_stray and self.is_stray(raw):
            reply = Reply(rejection=Rejection(400, "This request belongs to a scenario that has ended."))
        else:
            exchange.size = len(raw)
            exchange.purpose = "turn"
            self.journal.add(exchange)
            try:
                self._admit(exchange, raw, socket)
                reply = self._choose(exchange)
            except Rejection as rejection:
                reply = Reply(rejection=rejection.with_traceback(None))
        exchange.rejection = reply.rejection
        if reply.rejection is None or reply.ending != "completed":
            exchange.response_id = items.new_id("resp")
            for part in reply.parts:
                exchange.output.append(self._item(part, exchange))
        if socket:
            lane = str(exchange.body.get("stream_id"))
            if reply.rejection:
                socket.latest.pop(lane, None)
            else:
                socket.latest[lane] = exchange
        return reply

    def check_key(self, exchange: Exchange) -> None:
        scheme, _, key = exchange.headers.get("Authorization", "").partition(" ")
        if key != self.key or scheme.lower() != "bearer":
            raise Rejection(401, "Incorrect API key provided.", "invalid_api_key")

    def _admit(self, exchange: Exchange, raw: bytes, socket: OpenSocket | None) -> None:
        body = exchange.body = rules.parse_body(raw)
        compact_route = exchange.path.endswith("/compact")
        if socket and body.get("generate") is False:
            exchange.purpose = "warm-up"
        given = exchange.items = rules.input_items(body)
        if compact_route or (given and given[-1].get("type") == "compaction_trigger"):
            exchange.purpose = "compaction"
        self.check_key(exchange)
        if socket:
            rules.check_frame(body, lanes=socket.latest.keys())
        rules.check_fields(body, self.dialect, over_http=socket is None, compact_route=compact_route)
        exchange.chain_size = exchange.size
        if anchor := body.get("previous_response_id"):
            previous = self._previous(anchor, socket)
            exchange.items = [*previous.history, *given]
            exchange.chain_size += previous.chain_size
        if exchange.purpose == "turn" and items.is_summary_request(body, exchange.items):
            exchange.purpose = "summary"
        rules.check_items(body, exchange.items, self.sealer)
        if self.settings.reasoning_pairs:
            rules.check_reasoning_pairs(exchange.items)

    def _previous(self, anchor: object, socket: OpenSocket | None) -> Exchange:
        for exchange in socket.latest.values() if socket else ():
            if exchange.response_id == anchor:
                return exchange
        for exchange in self.journal if self.dialect == "api" else ():
            if exchange.response_id == anchor and exchange.body.get("store", True):
                return exchange
        if self.settings.bare_lost_anchor:
            raise Rejection(400, "Invalid `previous_response_id`.")
        message = f"Previous response with id '{anchor}' not found."
        raise Rejection(400, message, "previous_response_not_found", "previous_response_id")

    def _choose(self, exchange: Exchange) -> Reply:
        window = self.settings.window
        if exchange.chain_size > (window * BYTES_PER_TOKEN if window else MAX_REQUEST_BYTES):
            message = "Your input exceeds the context window of this model."
            overflow = Rejection(400, message, "context_length_exceeded", "input")
            streamed = exchange.transport == "websocket" or exchange.body.get("stream")
            return Reply(rejection=overflow, ending="failed" if streamed else "completed")
        script = self._scripts.get(exchange.purpose, [])
        for index, reply in enumerate(script):
            if reply.to is None or reply.to in _last_question(exchange.context):
                script[index : index + 1] = [replace(reply, times=reply.times - 1)] if reply.times > 1 else []
                if reply.gate:
                    self._gates.add(reply.gate)
                return reply
        return _UNSCRIPTED.get(exchange.purpose, self.settings.default_reply)

    def _item(self, part: Part, exchange: Exchange) -> Json:
        if isinstance(part, Summarise):
            part = Say(f"Summary of the conversation: {exchange.context.summary()}")
        if isinstance(part, Say):
            return items.message_item(part, after=exchange.output[-1] if exchange.output else None)
        if isinstance(part, Think):
            return items.reasoning_item(part, self.sealer, self.settings.seal_bytes)
        if isinstance(part, RunTool):
            return items.shell_call_item(part, exchange.body, exchange.items)
        return (
            part
            if isinstance(part, dict)
            else items.compaction_item(exchange.context, self.sealer, self.settings.seal_bytes)
        )


def _last_question(context: Context) -> tuple[str, ...]:
    return next((entry.markers for entry in reversed(context.of_kind("user")) if entry.markers), ())
