"""The record of what a host and Codex's app-server say to each other, and the faults injected into it."""

import asyncio
import itertools
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import orjson

from codex_compat.deadlines import deadline
from codex_compat.hosts.messages import CLOSED, DROPPED, Link, Message, Side
from codex_compat_upstream.reading import object_in
from codex_compat_upstream.replies import Json

MAX_RECORDED_BYTES = 64 * 2**20
# The id of a request that the tap itself makes begins with this.
OWN_ID = "tap-"

Action = Callable[[Message], None]


@dataclass(eq=False)
class Fault:
    applies: Callable[[Message], bool]
    fate: str
    # What happens in place of the delivery; None keeps the message until `lift`.
    act: Action | None
    met: list[Message] = field(default_factory=list)
    times: float = math.inf
    lifted: bool = False

    def lift(self) -> None:
        """End the fault, and deliver whatever it has withheld."""
        if not self.lifted and self.act is None:
            for message in self.met:
                message.deliver()
        self.lifted = True


def deliver_twice(message: Message) -> None:
    message.deliver()
    message.deliver()


def answer_with_error(message: Message) -> None:
    error = {"code": -32603, "message": "Scripted failure."}
    message.link.deliver_to["host"](orjson.dumps({"id": message.body.get("id"), "error": error}))


def stall(message: Message) -> None:
    """Hold it back, with all that its sender says after it, as a full pipe would."""
    message.link.backlog.setdefault(message.sender, []).append(message)


def flow(link: Link) -> None:
    """The end of a `stall`."""
    while link.backlog:
        for message in link.backlog.popitem()[1]:
            message.deliver()


class Tap:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.messages: deque[Message] = deque()
        self._recorded_bytes = 0
        self._faults: list[Fault] = []
        self._numbers = itertools.count(1)
        self._news = asyncio.Event()

    def open_link(
        self, to_host: Callable[[bytes], None], to_codex: Callable[[bytes], None], *, remote: bool
    ) -> Link:
        return Link(next(self._numbers), remote, {"host": to_host, "codex": to_codex})

    def close_link(self, link: Link, by: Side) -> None:
        link.backlog.clear()
        self._record(Message(link, by, CLOSED, "", {}))

    def carry(self, link: Link, sender: Side, raw: bytes) -> None:
        receiver: Side = "codex" if sender == "host" else "host"
        try:
            body = object_in(orjson.loads(raw))
        except orjson.JSONDecodeError:
            body = {}
        if "method" in body:
            method, thread = str(body["method"]), str(object_in(body.get("params")).get("threadId", ""))
            if "id" in body:
                link.asked[sender, str(body["id"])] = method, thread
        else:
            method, thread = link.asked.pop((receiver, str(body.get("id"))), ("unknown", ""))
            method += " reply"
        self._record(message := Message(link, sender, method, thread, body, len(raw)))
        if str(body.get("id")).startswith(OWN_ID) and sender == "codex":
            message.fate = "for the tap"
            return None
        if sender in link.backlog:
            message.fate = "held up"
            return stall(message)
        for fault in self._faults:
            if not fault.lifted and len(fault.met) < fault.times and fault.applies(message):
                message.fate = fault.fate
                fault.met.append(message)
                return fault.act(message) if fault.act else None
        return message.deliver(raw.rstrip(b"\r\n"))

    def _record(self, message: Message) -> None:
        self.messages.append(message)
        self._recorded_bytes += message.size
        while self._recorded_bytes > MAX_RECORDED_BYTES:
            self._recorded_bytes -= self.messages.popleft().size
        self._news.set()

    def withhold(self, method: str, *, thread: str | None = None, item: str | None = None) -> Fault:
        return self.inject(Fault(lambda sent: sent.matches(method, thread, item), "withheld", None))

    def drop(self, method: str, *, item: str | None = None) -> Fault:
        return self._each(method, item, DROPPED, lambda _: None)

    def repeat(self, method: str, *, item: str | None = None) -> Fault:
        return self._each(method, item, "delivered twice", deliver_twice)

    def refuse(self, method: str, *, times: float = math.inf) -> Fault:
        """Answer the host's request with an error, which Codex never hears of."""
        fault = self._each(method, None, "refused by the tap", answer_with_error)
        fault.times = times
        return fault

    def alter(self, method: str, change: Action, *, item: str | None = None) -> Fault:
        def changed(message: Message) -> None:
            change(message)
            message.deliver()

        return self._each(method, item, "altered", changed)

    def _each(self, method: str, item: str | None, fate: str, act: Action) -> Fault:
        return self.inject(Fault(lambda sent: sent.matches(method, None, item), fate, act))

    def inject(self, fault: Fault) -> Fault:
        self._faults.append(fault)
        return fault

    def lift_faults(self) -> None:
        while self._faults:
            self._faults.pop(0).lift()
        for link in {message.link for message in self.messages if message.link.backlog}:
            flow(link)

    def deliver_again(self, message: Message) -> None:
        """Long after its time. The record gets a line of its own, which is no new event."""
        self._record(
            again := replace(message, method=f"{message.method} again", at=self.now(), fate="from the tap")
        )
        again.deliver()

    async def ask(self, link: Link, method: str, params: Json) -> Message:
        """Make a request of the tap's own, as another client of the app-server might. Returns the reply."""
        since, body = self.now(), {"id": f"{OWN_ID}{self.now()}", "method": method, "params": params}
        request = Message(link, "host", method, str(params.get("threadId", "")), body, fate="from the tap")
        link.asked["host", body["id"]] = method, request.thread
        self._record(request)
        request.deliver()
        return await self.wait_for(f"{method} reply", after=since)

    def forget(self) -> None:
        self.messages.clear()
        self._recorded_bytes = 0

    def now(self) -> float:
        return time.monotonic()

    def seen(
        self, *methods: str, thread: str | None = None, item: str | None = None, after: float = 0
    ) -> list[Message]:
        """The messages with any of these methods, in order. `after` is a `now()`, or a message's `at`."""
        return [
            message
            for message in self.messages
            if message.at > after
            and message.method in methods
            and message.matches(message.method, thread, item)
        ]

    async def wait_for(
        self,
        *methods: str,
        thread: str | None = None,
        item: str | None = None,
        after: float = 0,
        extra_seconds: float = 0,
    ) -> Message:
        """The first such message. The wait may take the profile's deadline and `extra_seconds`."""
        wanted = " or ".join(methods)
        async with deadline(self._seconds + extra_seconds, f"The tap saw no {wanted}", place=f"no {wanted}"):
            while not (found := self.seen(*methods, thread=thread, item=item, after=after)):
                self._news.clear()
                await self._news.wait()
        return found[0]

    def turn_with(self, marker: str, *, after: float = 0) -> Message | None:
        """The first `turn/start` that held this marker."""
        return next((sent for sent in self.seen("turn/start", after=after) if marker in sent.markers), None)
