"""The record of what a host and Codex's app-server say to each other, and the faults injected into it."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import orjson

from codex_compat.deadlines import deadline
from codex_compat_upstream.conversation import markers_in
from codex_compat_upstream.replies import Json

Side = Literal["host", "codex"]

# The method of the message that marks the end of a connection.
CLOSED = "closed"
COMPACTION_ITEM = "contextCompaction"
MAX_RECORDED_BYTES = 64 * 2**20
MAX_SHOWN_CHARACTERS = 1500


@dataclass(eq=False)
class Link:
    """One connection between the host and an app-server."""

    number: int
    remote: bool
    deliver_to: dict[Side, Callable[[bytes], None]]
    # The method and thread of each request that awaits its reply.
    asked: dict[tuple[Side, object], tuple[str, str]] = field(default_factory=dict)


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
    # What the tap did to it.
    fate: str = ""

    @property
    def params(self) -> Json:
        return _object(self.body.get("params"))

    @property
    def item(self) -> Json:
        return _object(self.params.get("item"))

    @property
    def markers(self) -> tuple[str, ...]:
        return markers_in(orjson.dumps(self.params).decode())

    def matches(self, method: str, thread: str | None, item: str | None) -> bool:
        return (
            self.method == method and thread in (None, self.thread) and item in (None, self.item.get("type"))
        )

    def deliver(self) -> None:
        self.link.deliver_to["codex" if self.sender == "host" else "host"](orjson.dumps(self.body))


@dataclass(eq=False)
class Fault:
    method: str
    thread: str | None
    item: str | None
    fate: str
    # What happens in place of the delivery; None keeps the message until `lift`.
    act: Callable[[Message], None] | None
    met: list[Message] = field(default_factory=list)
    lifted: bool = False

    def lift(self) -> None:
        """End the fault, and deliver whatever it has withheld."""
        if not self.lifted and self.act is None:
            for message in self.met:
                message.deliver()
        self.lifted = True


class Tap:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._messages: deque[Message] = deque()
        self._recorded_bytes = 0
        self._faults: list[Fault] = []
        self._numbers = itertools.count(1)
        self._news = asyncio.Event()

    def open_link(
        self, to_host: Callable[[bytes], None], to_codex: Callable[[bytes], None], *, remote: bool
    ) -> Link:
        return Link(next(self._numbers), remote, {"host": to_host, "codex": to_codex})

    def close_link(self, link: Link, by: Side) -> None:
        self._record(Message(link, by, CLOSED, "", {}))

    def carry(self, link: Link, sender: Side, raw: bytes) -> None:
        receiver: Side = "codex" if sender == "host" else "host"
        try:
            body = _object(orjson.loads(raw))
        except orjson.JSONDecodeError:
            body = {}
        if "method" in body:
            method, thread = str(body["method"]), str(_object(body.get("params")).get("threadId", ""))
            if "id" in body:
                link.asked[sender, str(body["id"])] = method, thread
        else:
            method, thread = link.asked.pop((receiver, str(body.get("id"))), ("unknown", ""))
            method += " reply"
        self._record(message := Message(link, sender, method, thread, body, len(raw)))
        for fault in self._faults:
            if not fault.lifted and message.matches(fault.method, fault.thread, fault.item):
                message.fate = fault.fate
                fault.met.append(message)
                return fault.act(message) if fault.act else None
        return link.deliver_to[receiver](raw.rstrip(b"\r\n"))

    def _record(self, message: Message) -> None:
        self._messages.append(message)
        self._recorded_bytes += message.size
        while self._recorded_bytes > MAX_RECORDED_BYTES:
            self._recorded_bytes -= self._messages.popleft().size
        self._news.set()

    def withhold(self, method: str, *, thread: str | None = None, item: str | None = None) -> Fault:
        return self._inject(Fault(method, thread, item, "withheld", None))

    def drop(self, method: str, *, item: str | None = None) -> Fault:
        return self._inject(Fault(method, None, item, "dropped", lambda _: None))

    def repeat(self, method: str, *, item: str | None = None) -> Fault:
        def twice(message: Message) -> None:
            message.deliver()
            message.deliver()

        return self._inject(Fault(method, None, item, "delivered twice", twice))

    def refuse(self, method: str) -> Fault:
        """Answer the host's request with an error, which Codex never hears of."""

        def answer(message: Message) -> None:
            error = {"code": -32603, "message": "Scripted failure."}
            message.link.deliver_to["host"](orjson.dumps({"id": message.body.get("id"), "error": error}))

        return self._inject(Fault(method, None, None, "refused by the tap", answer))

    def alter(self, method: str, change: Callable[[Message], None], *, item: str | None = None) -> Fault:
        def changed(message: Message) -> None:
            change(message)
            message.deliver()

        return self._inject(Fault(method, None, item, "altered", changed))

    def _inject(self, fault: Fault) -> Fault:
        self._faults.append(fault)
        return fault

    def lift_faults(self) -> None:
        while self._faults:
            self._faults.pop(0).lift()

    def forget(self) -> None:
        self._messages.clear()
        self._recorded_bytes = 0

    def now(self) -> float:
        return time.monotonic()

    def seen(self, *methods: str, thread: str | None = None, after: float = 0) -> list[Message]:
        """The messages with any of these methods, in order. `after` is a `now()`, or a message's `at`."""
        return [
            message
            for message in self._messages
            if message.at > after and any(message.matches(method, thread, None) for method in methods)
        ]

    async def wait_for(
        self, *methods: str, thread: str | None = None, after: float = 0, extra_seconds: float = 0
    ) -> Message:
        """The first such message. The wait may take the profile's deadline and `extra_seconds`."""
        async with deadline(self._seconds + extra_seconds, f"The tap saw no {' or '.join(methods)}"):
            while not (found := self.seen(*methods, thread=thread, after=after)):
                self._news.clear()
                await self._news.wait()
        return found[0]

    def turn_with(self, marker: str, *, after: float = 0) -> Message | None:
        """The first `turn/start` that held this marker."""
        return next((sent for sent in self.seen("turn/start", after=after) if marker in sent.markers), None)

    def transcript(self) -> str:
        """For the evidence folder. Streaming deltas are left out."""
        start = self._messages[0].at if self._messages else 0
        lines = []
        for message in self._messages:
            if not message.method.lower().endswith("delta"):
                fate = f" [{message.fate}]" if message.fate else ""
                body = orjson.dumps(message.body).decode()
                if len(body) > MAX_SHOWN_CHARACTERS:
                    body = f"{body[: MAX_SHOWN_CHARACTERS // 2]} [...] {body[-MAX_SHOWN_CHARACTERS // 2 :]}"
                place = f"{message.at - start:8.3f} #{message.link.number} {message.sender:<5}"
                lines.append(f"{place} {message.method}{fate} {body}\n")
        return "".join(lines)


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}
