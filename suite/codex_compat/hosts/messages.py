"""What a host and Codex's app-server say to each other, as the tap records it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import orjson

from codex_compat_upstream.conversation import markers_in
from codex_compat_upstream.reading import object_in
from codex_compat_upstream.replies import Json

Side = Literal["host", "codex"]

# The method of the message that marks the end of a connection.
CLOSED = "closed"
COMPACT_START = "thread/compact/start"
COMPACTION_ITEM = "contextCompaction"
DROPPED = "dropped"


@dataclass(eq=False)
class Link:
    """One connection between the host and an app-server."""

    number: int
    remote: bool
    deliver_to: dict[Side, Callable[[bytes], None]]
    # The method and thread of each request that awaits its reply.
    asked: dict[tuple[Side, object], tuple[str, str]] = field(default_factory=dict)
    # For a side whose stream is stalled, what it has sent since.
    backlog: dict[Side, list["Message"]] = field(default_factory=dict)


@dataclass(eq=False)
class Message:
    """A reply's method is its request's, followed by " reply"."""

    link: Link
    sender: Side
    method: str
    thread: str
    body: Json
    size: int = 0
    at: float = field(default_factory=time.monotonic)
    # What the tap did to it, and whether the other side has got it.
    fate: str = ""
    delivered: bool = False

    @property
    def params(self) -> Json:
        return object_in(self.body.get("params"))

    @property
    def item(self) -> Json:
        return object_in(self.params.get("item"))

    @property
    def result(self) -> Json:
        return object_in(self.body.get("result"))

    @property
    def is_request(self) -> bool:
        return "id" in self.body and "method" in self.body

    @property
    def turn(self) -> str:
        """The id of the turn that it speaks of."""
        named = object_in(self.params.get("turn") or self.result.get("turn"))
        return str(self.params.get("turnId") or named.get("id", ""))

    @property
    def subscribed(self) -> str:
        """The thread to which this reply subscribes the host."""
        opens = self.method in ("thread/start reply", "thread/resume reply", "thread/fork reply")
        return str(object_in(self.result.get("thread")).get("id", "")) if opens else ""

    @cached_property
    def markers(self) -> tuple[str, ...]:
        return markers_in(orjson.dumps(self.params).decode())

    def matches(self, method: str, thread: str | None, item: str | None) -> bool:
        return (
            self.method == method and thread in (None, self.thread) and item in (None, self.item.get("type"))
        )

    def deliver(self, raw: bytes | None = None) -> None:
        self.delivered = True
        receiver: Side = "codex" if self.sender == "host" else "host"
        self.link.deliver_to[receiver](orjson.dumps(self.body) if raw is None else raw)
