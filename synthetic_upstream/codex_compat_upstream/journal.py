"""A provider's record of what it was asked and what it answered."""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from codex_compat_upstream.conversation import Context
from codex_compat_upstream.items import read_context
from codex_compat_upstream.replies import Json, Rejection
from codex_compat_upstream.seals import Sealer

Purpose = Literal["turn", "summary", "compaction", "warm-up", "models", "upgrade", "other"]
Outcome = Literal["open", "completed", "refused", "broken", "abandoned"]


@dataclass(eq=False)
class Exchange:
    """One request and its answer. On a WebSocket that is one frame, with the handshake's headers."""

    provider: str
    sealer: Sealer
    transport: Literal["http", "websocket"]
    method: str
    path: str
    headers: Mapping[str, str]
    query: str = ""
    purpose: Purpose = "other"
    size: int = 0
    body: Json = field(default_factory=dict)
    # The input, after that of every response which it continues.
    items: list[Json] = field(default_factory=list)
    chain_size: int = 0
    response_id: str = ""
    output: list[Json] = field(default_factory=list)
    rejection: Rejection | None = None
    outcome: Outcome = "open"
    at: float = field(default_factory=time.monotonic)
    ended_at: float | None = None

    @cached_property
    def context(self) -> Context:
        return read_context(self.body, self.items, self.sealer)

    @property
    def history(self) -> list[Json]:
        """What a request that continues this response starts from."""
        asked = [item for item in self.items if item.get("type") != "compaction_trigger"]
        return asked + self.output

    @property
    def asks_model(self) -> bool:
        return self.purpose in ("turn", "summary", "compaction")

    def end(self, outcome: Outcome) -> None:
        if self.outcome == "open":
            self.outcome, self.ended_at = outcome, time.monotonic()

    def as_json(self) -> Json:
        return {
            "provider": self.provider,
            "transport": self.transport,
            "request": f"{self.method} {self.path}",
            "purpose": self.purpose,
            "outcome": self.outcome,
            "context": self.context.transcript(),
            "error": {"status": self.rejection.status, **self.rejection.error} if self.rejection else None,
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

    def clear(self) -> None:
        self._exchanges.clear()
        self._bytes = self.dropped = 0

    def __iter__(self) -> Iterator[Exchange]:
        return iter(self._exchanges)
