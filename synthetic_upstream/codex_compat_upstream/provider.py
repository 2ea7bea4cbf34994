"""One synthetic provider: its accounts, its script and its decisions. server.py puts it on a socket."""

import asyncio
import hashlib
import itertools
import re
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import orjson

from codex_compat_upstream.accounts import Account
from codex_compat_upstream.anthropic.protocol import Anthropic
from codex_compat_upstream.chat.protocol import Chat
from codex_compat_upstream.conversation import Context
from codex_compat_upstream.journal import Chain, Exchange, Journal, Transport
from codex_compat_upstream.login import Login
from codex_compat_upstream.protocol import Protocol
from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.renaming import under_own_names
from codex_compat_upstream.replies import (
    CallTool,
    Decide,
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
from codex_compat_upstream.responses.items import offered_tools
from codex_compat_upstream.responses.protocol import Responses
from codex_compat_upstream.settings import MAX_REQUEST_BYTES, Settings
from codex_compat_upstream.tools import Tool, call_for

BYTES_PER_TOKEN = 4
SOCKET_SECONDS = 3600
MAX_LANES = 32
PROTOCOLS: dict[str, type[Protocol]] = {protocol.name: protocol for protocol in (Responses, Chat, Anthropic)}

_UNSCRIPTED = {
    "warm-up": Reply(tokens=0),
    "compaction": compaction(),
    "summary": recall(),
    "search": say("No results."),
    "image": Reply(),
}


class NoTurn(AssertionError):
    """A test asked for the last turn of a provider that has answered none."""


class OpenSocket(ABC):
    """A WebSocket connection remembers only the latest response of each lane."""

    def __init__(self) -> None:
        self.expires_at = time.monotonic() + SOCKET_SECONDS
        self.latest: dict[str, Exchange] = {}

    @abstractmethod
    async def ping(self, seconds: float) -> bool: ...

    @abstractmethod
    async def close(self, code: int, reason: str) -> None: ...

    @abstractmethod
    def drop(self) -> None: ...


class Provider:
    def __init__(
        self,
        name: str,
        key: str,
        *,
        protocol: str = "responses",
        dialect: str | None = None,
        journal_exchanges: int = 1000,
        journal_bytes: int = 256 * 2**20,
    ) -> None:
        if protocol not in PROTOCOLS:
            raise ValueError(f"There is no protocol '{protocol}'. There are: {', '.join(PROTOCOLS)}.")
        self.name = name
        self.protocol = PROTOCOLS[protocol](dialect)
        self.dialect = self.protocol.dialect
        self.path = self.protocol.base_path
        self.origin = ""
        self.accounts = [Account(name, key)]
        # Those of the first account.
        self.key, self.sealer = key, self.accounts[0].sealer
        # Its tokens stand for the first account.
        self.login: Login | None = None
        self.journal = Journal(journal_exchanges, journal_bytes)
        self.settings = Settings()
        self.sockets: set[OpenSocket] = set()
        self.connection_numbers = itertools.count(1)
        # A request for which this is true is refused, and kept out of the journal and the script.
        self.is_stray: Callable[[bytes], bool] | None = None
        # The clients' own bodies that may lie behind an exchange. What is odd in one of them is not refused.
        self.client_requests: Callable[[Exchange], Iterable[Json]] = lambda exchange: ()
        # Sets an exchange's `thread` and `child` where a gateway has removed or changed what names them.
        self.identify: Callable[[Exchange], None] = lambda exchange: None
        self._scripts: defaultdict[str, list[Reply]] = defaultdict(list)
        self._gates: set[Gate] = set()

    @property
    def url(self) -> str:
        return self.origin + self.path

    @property
    def bridged(self) -> bool:
        """Codex reaches it only through a gateway that translates."""
        return not isinstance(self.protocol, Responses)

    def add_account(self, key: str) -> Account:
        self.accounts.append(Account(self.name, key))
        return self.accounts[-1]

    def will(self, *replies: Reply) -> None:
        """Queue the answers to the next turns. Warm-ups, compactions and summaries take none of them."""
        self._scripts["turn"] += replies

    def will_compact(self, *replies: Reply) -> None:
        self._scripts["compaction"] += replies

    def will_search(self, *replies: Reply) -> None:
        self._scripts["search"] += replies

    def will_draw(self, *replies: Reply) -> None:
        self._scripts["image"] += replies

    def will_summarise(self, *replies: Reply) -> None:
        self._scripts["summary"] += replies

    def clear_script(self) -> None:
        self._scripts.clear()

    def reset(self) -> None:
        self.clear_script()
        while self._gates:
            self._gates.pop().release()
        self.journal.clear()
        self.settings = Settings()
        for account in self.accounts:
            account.spend(0)
        if self.login:
            self.login.reset()

    def expire_chains(self) -> None:
        """Forget every response that could be continued: those of open sockets, and the stored ones."""
        for socket in self.sockets:
            socket.latest.clear()
        for exchange in self.journal:
            exchange.chain = None

    def age_sockets(self) -> None:
        """Make every open WebSocket reach its time limit."""
        for socket in self.sockets:
            socket.expires_at = 0

    def drop_sockets(self) -> None:
        """End every WebSocket with no close frame."""
        for socket in list(self.sockets):
            socket.drop()

    async def close_sockets(self, code: int, reason: str = "") -> None:
        await asyncio.gather(*(socket.close(code, reason) for socket in self.sockets))

    async def ping(self, seconds: float = 5) -> list[bool]:
        """Ping every open WebSocket now, and tell for each whether its pong came. One without is closed."""
        return await asyncio.gather(*(socket.ping(seconds) for socket in self.sockets))

    @property
    def models_etag(self) -> str:
        listed = orjson.dumps([self.settings.models, self.settings.catalog])
        return self.settings.models_etag or f'W/"{hashlib.sha256(listed).hexdigest()[:32]}"'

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
        raise NoTurn(f"No turn reached the model of provider '{self.name}'.")

    @property
    def last_context(self) -> Context:
        return self.last_request.context

    def begin(
        self,
        transport: Transport,
        method: str,
        path: str,
        headers: Mapping[str, str],
        query: str = "",
        connection: int = 0,
    ) -> Exchange:
        """An exchange that is not yet in the journal. `headers` must ignore the case of names."""
        protocol = self.protocol
        line = (transport, method, path, headers, query, connection, self.dialect)
        exchange = Exchange(self.name, protocol.name, protocol.context, self.sealer, *line)
        if transport == "websocket":
            exchange.purpose = "turn"
        elif path.startswith(self.path):
            exchange.purpose = protocol.routes.get((method, path[len(self.path) :]), "other")
        return exchange

    def answer(self, exchange: Exchange, raw: bytes, socket: OpenSocket | None = None) -> Reply:
        """Judge a request, journal it, and fill in its output. A refusal is a reply without a response id."""
        if self.is_stray and self.is_stray(raw):
            message = "This request belongs to a scenario that has ended."
            reply = Reply(rejection=Rejection(400, message, rule="stray"))
        else:
            exchange.size = len(raw)
            self.journal.add(exchange)
            try:
                self._admit(exchange, raw, socket)
                reply = exchange.script = self._choose(exchange)
                if reply.rejection and reply.rejection.rule == "scripted" and reply.ending != "incomplete":
                    reply = replace(reply, rejection=self.protocol.in_own_words(reply.rejection))
            except Rejection as rejection:
                reply = Reply(rejection=rejection.with_traceback(None))
        exchange.rejection = reply.rejection
        if reply.rejection is None or reply.ending != "completed":
            exchange.response_id = self.protocol.new_response_id()
            for part in reply.parts:
                if not isinstance(part, Think) or self.protocol.thinks(exchange):
                    exchange.output.append(self._item(part, exchange))
        if socket:
            lane = str(exchange.body.get("stream_id"))
            if reply.rejection:
                socket.latest.pop(lane, None)
            else:
                socket.latest[lane] = exchange
        return reply

    def authenticate(self, exchange: Exchange) -> None:
        key = self.protocol.key_in(exchange.headers)
        if self.login and key in self.login.access_tokens:
            self.login.check(key, exchange.headers)
            key = self.key
        for account in self.accounts:
            if account.key == key:
                break
        else:
            raise Rejection(401, "Incorrect API key provided.", "invalid_api_key")
        exchange.account, exchange.sealer = account, account.sealer
        for name, refusal in self.protocol.required_headers(exchange).items():
            if not exchange.headers.get(name):
                raise refusal(name)

    def _admit(self, exchange: Exchange, raw: bytes, socket: OpenSocket | None) -> None:
        protocol, settings = self.protocol, self.settings
        exchange.body = protocol.read_body(exchange, raw)
        protocol.parse(exchange)
        if socket:
            _check_socket(socket, exchange)
        else:
            self.authenticate(exchange)
        protocol.check_request(exchange)
        if exchange.purpose in ("search", "image"):
            return
        self._refuse_oddities(exchange)
        if settings.only_listed_models:
            self._check_model(exchange.body.get("model"))
        if exchange.anchor:
            exchange.earlier = self._earlier(exchange, socket)
        protocol.check_conversation(exchange, settings)
        if exchange.purpose == "turn" and settings.hears_summaries and protocol.asks_for_summary(exchange):
            exchange.purpose = "summary"

    def _refuse_oddities(self, exchange: Exchange) -> None:
        oddities, excused = self.protocol.oddities, None
        for oddity in oddities(exchange.body):
            if excused is None:
                excused = {
                    _placeless(own) for body in self.client_requests(exchange) for own in oddities(body)
                }
            if _placeless(oddity) not in excused:
                raise oddity

    def _check_model(self, model: object) -> None:
        listed = (*self.settings.models, *self.settings.catalog)
        if model not in [entry.get("id") or entry.get("slug") for entry in listed]:
            message = f"The model `{model}` does not exist or you do not have access to it."
            raise Rejection(404, message, "model_not_found", "model")

    def _earlier(self, exchange: Exchange, socket: OpenSocket | None) -> Chain:
        stores = self.dialect == "api"
        stored = (other for other in self.journal if stores and other.body.get("store", True))
        for other in itertools.chain(socket.latest.values() if socket else (), stored):
            if other.response_id == exchange.anchor and other.account is exchange.account and other.chain:
                return other.chain
        code = "previous_response_not_found"
        if self.settings.bare_lost_anchor:
            raise Rejection(400, "Invalid `previous_response_id`.", rule=code)
        message = f"Previous response with id '{exchange.anchor}' not found."
        raise Rejection(400, message, code, "previous_response_id")

    def _choose(self, exchange: Exchange) -> Reply:
        if exchange.account and exchange.account.spent:
            return exchange.account.limit_reached()
        window = self.settings.window or MAX_REQUEST_BYTES // BYTES_PER_TOKEN
        if exchange.chain_size > window * BYTES_PER_TOKEN:
            return self.protocol.overflow(exchange, -(-exchange.chain_size // BYTES_PER_TOKEN), window)
        script = self._scripts[exchange.purpose]
        if any(reply.thread or reply.child for reply in script):
            self.identify(exchange)
        for index, reply in enumerate(script):
            if _is_for(reply, exchange):
                script[index : index + 1] = [replace(reply, times=reply.times - 1)] if reply.times > 1 else []
                if reply.gate:
                    self._gates.add(reply.gate)
                return reply
        return _UNSCRIPTED.get(exchange.purpose, self.settings.default_reply)

    def _known_tools(self, exchange: Exchange) -> dict[Tool, Tool]:
        """A script names a tool as the client does, whatever a bridge has made of that name."""
        bodies = list(self.client_requests(exchange)) if self.bridged else []
        holders = (each for body in bodies for each in (body, *objects_in(body.get("input"))))
        return under_own_names(offered_tools(holders), self.protocol.tools(exchange))

    def _item(self, part: Part, exchange: Exchange) -> Json:
        protocol, settings = self.protocol, self.settings
        if isinstance(part, Decide | RunTool | CallTool):
            known = exchange.known_tools = exchange.known_tools or self._known_tools(exchange)
            call = call_for(part.call(exchange) if isinstance(part, Decide) else part, list(known))
            return protocol.item(replace(call, tool=known.get(call.tool, call.tool)), exchange, settings)
        if isinstance(part, Summarise):
            part = Say(f"Summary of the conversation: {exchange.context.summary()}")
        return protocol.item(part, exchange, settings)


def _placeless(rejection: Rejection) -> str:
    """A gateway may move an item, and a chained frame numbers only its own."""
    return re.sub(r"\[\d+\]", "", rejection.message)


def _check_socket(socket: OpenSocket, exchange: Exchange) -> None:
    if exchange.at > socket.expires_at:
        raise Rejection(400, "Open a new connection.", "websocket_connection_limit_reached")
    if len(socket.latest) >= MAX_LANES and str(exchange.body.get("stream_id")) not in socket.latest:
        raise Rejection(400, "Too many streams on this connection.", "websocket_stream_limit_reached")


def _is_for(reply: Reply, exchange: Exchange) -> bool:
    """A child thread runs beside its parent, so it takes no reply that is bound to nothing."""
    if reply.thread not in (None, exchange.thread) or reply.child not in (None, exchange.child):
        return False
    if reply.when and not reply.when(exchange):
        return False
    if reply.to is None:
        return not exchange.child or bool(reply.thread or reply.child) or exchange.purpose != "turn"
    asked = reversed(exchange.context.of_kind("user"))
    return reply.to in next((entry.markers for entry in asked if entry.markers), ())
