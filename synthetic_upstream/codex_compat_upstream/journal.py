"""A provider's record of what it was asked and what it answered."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from codex_compat_upstream.accounts import Account
from codex_compat_upstream.conversation import Context, Transcript
from codex_compat_upstream.replies import Json, Rejection, Reply
from codex_compat_upstream.seals import Sealer
from codex_compat_upstream.tools import Tool

Purpose = Literal["turn", "summary", "compaction", "warm-up", "models", "upgrade", "search", "image", "other"]
Outcome = Literal["open", "completed", "refused", "broken", "interrupted", "abandoned"]
Transport = Literal["http", "websocket"]


@dataclass(eq=False, slots=True)
class Chain:
    """A response that can be continued. It holds its own items, and shares the earlier ones."""

    earlier: "Chain | None" = field(repr=False)
    asked: list[Json]
    output: list[Json]
    size: int
    # What the protocol learnt from the items up to `asked`, so that it need not read them again.
    notes: Any = None

    def items(self) -> list[Json]:
        links, link = [self], self
        while link.earlier:
            links.append(link := link.earlier)
        return [item for link in reversed(links) for item in (*link.asked, *link.output)]


@dataclass(eq=False)
class Exchange:
    """One request and its answer. On a WebSocket that is one frame, with the handshake's headers."""

    provider: str
    protocol: str
    read_context: Callable[["Exchange"], Context] = field(repr=False)
    sealer: Sealer
    transport: Transport
    method: str
    path: str
    headers: Mapping[str, str]
    query: str = ""
    # The same for all that came over one TCP connection.
    connection: int = 0
    dialect: str = ""
    # None until a key has been accepted.
    account: Account | None = None
    purpose: Purpose = "other"
    size: int = 0
    body: Json = field(default_factory=dict)
    # The request's own items or messages, the id of the response that it continues, and that response.
    given: list[Json] = field(default_factory=list)
    anchor: object = None
    earlier: Chain | None = field(default=None, repr=False)
    # What a request that continues this response starts from.
    chain: Chain | None = field(default=None, repr=False)
    # The client's thread, and its kind if it is another thread's child.
    thread: str = ""
    child: str = ""
    # Other frames that arrived during the answer, or after it and before the next request.
    frames: list[Json] = field(default_factory=list)

    # The reply that was chosen, with any error under OpenAI's code.
    script: Reply = field(default_factory=Reply, repr=False)
    # Once the model calls one: each offered tool, under the name that the client gave it.
    known_tools: dict[Tool, Tool] = field(default_factory=dict, repr=False)
    # None until the answer begins. A frame has its handshake's status and headers, by names in lower case.
    status: int | None = None
    answer_headers: Mapping[str, str] = field(default_factory=dict)
    # The events that have been written so far, or else the JSON of an HTTP answer that is no stream.
    events: list[Json] = field(default_factory=list)
    answer_body: Json | None = None
    # The code of the close frame, if the provider closed the socket on this exchange.
    close_code: int | None = None
    response_id: str = ""
    output: list[Json] = field(default_factory=list)
    rejection: Rejection | None = None
    outcome: Outcome = "open"
    at: float = field(default_factory=time.monotonic)
    ended_at: float | None = None

    @cached_property
    def context(self) -> Context:
        return self.read_context(self)

    @property
    def said(self) -> Context:
        """The output as the entries that it adds to a context. A broken stream sent only its beginning."""
        return self.context_of(self.output)

    def context_of(self, items: list[Json]) -> Context:
        return self.read_context(replace(self, body={}, given=items, earlier=None))

    @property
    def items(self) -> list[Json]:
        """The input, after that of every response which it continues."""
        return self.earlier.items() + self.given if self.earlier else self.given

    @property
    def chain_size(self) -> int:
        return self.size + (self.earlier.size if self.earlier else 0)

    @property
    def anchor_lost(self) -> bool:
        """It continues a response that was not found, so its context is only a part of the conversation."""
        return bool(self.anchor) and self.earlier is None

    @property
    def streamed(self) -> bool:
        return self.transport == "websocket" or (self.asks_model and bool(self.body.get("stream")))

    @property
    def asks_model(self) -> bool:
        return self.purpose in ("turn", "summary", "compaction")

    def settle(self) -> None:
        """The whole answer has been written."""
        self.end("completed" if not self.rejection else "broken" if self.response_id else "refused")

    def end(self, outcome: Outcome) -> None:
        if self.outcome == "open":
            self.outcome, self.ended_at = outcome, time.monotonic()

    def as_json(self, transcript: list[str] | None = None) -> Json:
        return {
            "provider": self.provider,
            "protocol": self.protocol,
            "transport": self.transport,
            "request": f"{self.method} {self.path}",
            "purpose": self.purpose,
            "outcome": self.outcome,
            "context": self.read_context(self).transcript() if transcript is None else transcript,
            "error": {"status": self.rejection.status, **self.rejection.error} if self.rejection else None,
            "rule": self.rejection.rule if self.rejection else None,
            "output": self.output,
        }


class Journal:
    """The newest exchanges, bounded in number and in request bytes."""

    def __init__(self, max_exchanges: int, max_bytes: int) -> None:
        self._max_exchanges = max_exchanges
        self._max_bytes = max_bytes
        self._exchanges: deque[Exchange] = deque()
        self._bytes = 0
        self.dropped = 0

    def add(self, exchange: Exchange) -> None:
        exchanges = self._exchanges
        exchanges.append(exchange)
        self._bytes += exchange.size
        while len(exchanges) > self._max_exchanges or (self._bytes > self._max_bytes and len(exchanges) > 1):
            self._bytes -= exchanges.popleft().size
            self.dropped += 1

    def listing(self) -> Iterator[Json]:
        """Each exchange as JSON. One that continues another carries on its transcript."""
        unfinished: dict[Chain, tuple[object, Transcript]] = {}
        for exchange in list(self._exchanges):
            instructions, earlier = exchange.body.get("instructions"), exchange.earlier
            before, transcript = unfinished.pop(earlier, (None, None)) if earlier else (None, None)
            if earlier and transcript and before == instructions:
                added = exchange.context_of(earlier.output + exchange.given)
            else:
                added, transcript = exchange.read_context(exchange), Transcript()
            yield exchange.as_json(transcript.extended(added.entries))
            if exchange.chain:
                unfinished[exchange.chain] = instructions, transcript

    def clear(self) -> None:
        self._exchanges.clear()
        self._bytes = self.dropped = 0

    def __iter__(self) -> Iterator[Exchange]:
        return iter(self._exchanges)
