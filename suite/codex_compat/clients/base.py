"""What a contract can do with any client."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict, Unpack

from codex_compat.deadlines import Overdue, deadline
from codex_compat.errors import Broken, HarnessError
from codex_compat.reporting.text import clipped
from codex_compat.results.model import ClientKind, Transport
from codex_compat.sandbox.core import Sandbox
from codex_compat_upstream.login import Login
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import Json


@dataclass(frozen=True)
class Route:
    base_url: str
    key: str
    model: str
    headers: tuple[tuple[str, str], ...] = ()
    provider_name: str = "OpenAI"
    # False where a user must sign out of ChatGPT and give Codex `key` instead.
    takes_login: bool = True
    # How the scripted client compacts. If not, it asks the model for a summary.
    asks_for_seals: bool = True


class Routed(Protocol):
    def route(self) -> Route: ...


# A provider as the way means no gateway: that is how history from before the gateway is made.
Via = Routed | Provider


@dataclass
class Stage:
    """Where one scenario's clients run."""

    sandbox: Sandbox
    folder: Path
    codex: Path
    codex_home: Path
    transport: Transport
    seconds: float
    # Ends every question, so that a late request of an earlier scenario can be told apart.
    tag: str
    direct_routes: dict[str, Route]
    login: Login
    # Codex processes that start at once race to set up their home's database.
    codex_starting: asyncio.Lock
    # Gives the whole story this many seconds more.
    allow: Callable[[float], None]
    # Keeps on HTTP a client that has no setting for it, as a network without WebSocket would.
    refuse_upgrades: Callable[[], None]
    # Where cases share a gateway and its providers, the ids of this one's threads tell its traffic apart.
    shared: bool = False
    threads: set[str] = field(default_factory=set)
    fallback_allowed: bool = False
    # The story has changed Codex's own files, so they no longer hold what a seal does.
    history_edited: bool = False


class TurnOptions(TypedDict, total=False):
    # Data URLs.
    images: Sequence[str]
    # The JSON schema that the final answer must follow.
    schema: Json
    # The deadline of each wait for this turn, in place of the profile's.
    seconds: float


@dataclass
class Turn:
    """What the client made of one turn or compaction, so far."""

    id: str = ""
    status: Literal["running", "completed", "failed", "interrupted"] = "running"
    answers: list[str] = field(default_factory=list)
    # The text that arrived in deltas.
    streamed: str = ""
    compactions: int = 0
    error: str = ""
    # Codex's own reading of the error, such as "contextWindowExceeded".
    error_kind: str = ""
    retries: int = 0
    # The last response's token counts, and the window, as Codex reports them.
    usage: Json = field(default_factory=dict)
    window: int | None = None
    # Codex's notifications, or the events that the scripted client got.
    notifications: list[Json] = field(default_factory=list)
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def completed(self) -> bool:
        return self.status == "completed"

    def items(self, kind: str) -> list[Json]:
        """What real Codex has shown its user, such as each "webSearch" or "mcpToolCall"."""
        done = (
            each["params"]["item"] for each in self.notifications if each.get("method") == "item/completed"
        )
        return [item for item in done if item["type"] == kind]


class Client(ABC):
    name: ClientKind

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def transport(self) -> Transport:
        return self.stage.transport

    def allow_fallback(self) -> None:
        """Let a WebSocket case go on over HTTP, which otherwise fails it."""
        self.stage.fallback_allowed = True

    def route(self, via: Via) -> Route:
        return self.stage.direct_routes[via.name] if isinstance(via, Provider) else via.route()

    @abstractmethod
    async def start_thread(self, *, via: Via) -> "Thread": ...

    def in_background(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    def log(self) -> str:
        return ""

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class RunningTurn:
    """A turn that a contract watches while it streams."""

    def __init__(self, turn: Turn, task: "asyncio.Task[None]", seconds: float) -> None:
        self.turn = turn
        self._task = task
        self._seconds = seconds
        task.add_done_callback(lambda _: turn.changed.set())

    async def until(
        self, happened: Callable[[Turn], object], missing: str, *, code: str = "hang", place: str = ""
    ) -> None:
        async with deadline(self._seconds, missing, code=code, place=place):
            while not happened(self.turn):
                # The turn's own deadline began at the same moment, and says less than this one.
                if self._task.done() and not self._overdue():
                    await self.finish()
                    raise Broken(
                        f"{missing}: the turn ended first, as {self.turn.status}. {self.turn.error}".strip(),
                        code="request-failed",
                    )
                self.turn.changed.clear()
                await self.turn.changed.wait()

    def _overdue(self) -> bool:
        return not self._task.cancelled() and isinstance(self._task.exception(), Overdue)

    async def reaches(self, event: asyncio.Event, missing: str) -> None:
        """Wait for something outside the client, such as a gate, which the turn must cause."""

        async def wake() -> None:
            await event.wait()
            self.turn.changed.set()

        waking = asyncio.create_task(wake())
        try:
            await self.until(lambda _: event.is_set(), missing)
        finally:
            waking.cancel()

    async def complete(self) -> Turn:
        """Like `finish`, for a turn that must complete."""
        if not (await self.finish()).completed:
            raise Broken(
                f"The turn ended as {self.turn.status}: {clipped(self.turn.error, 600)}",
                code="request-failed",
            )
        return self.turn

    async def finish(self) -> Turn:
        # An answer that is under way has a deadline of its own, which must not race with this one.
        grace = 1 if self.turn.notifications else 0
        async with deadline(self._seconds + grace, "The turn did not end"):
            await asyncio.wait([self._task])
        if not self._task.cancelled():
            self._task.result()
        return self.turn

    async def cancel(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])


class Thread(ABC):
    id: str

    def __init__(self, client: Client, via: Via) -> None:
        self._client = client
        self.via = via

    async def turn(self, text: str, **options: Unpack[TurnOptions]) -> Turn:
        """A turn that must complete."""
        return self._require(await self.try_turn(text, **options), f"The turn '{text[:40]}'")

    async def try_turn(self, text: str, **options: Unpack[TurnOptions]) -> Turn:
        """A turn that must end, in whichever way."""
        return await self.begin(text, **options).finish()

    def begin(self, text: str, **options: Unpack[TurnOptions]) -> RunningTurn:
        turn = Turn()
        return self._watch(turn, self._run_turn(turn, self._tagged(text), options), options.get("seconds"))

    async def compact(self) -> Turn:
        turn = self._require(await self.try_compact(), "The compaction")
        if turn.compactions != 1:
            raise Broken(
                f"One compaction was asked for, but the client got {turn.compactions}.",
                code="compaction-miscounted",
            )
        return turn

    async def try_compact(self) -> Turn:
        turn = Turn()
        return await self._watch(turn, self._run_compaction(turn)).finish()

    async def resume(self, *, via: Via | None = None) -> None:
        """Quit the client, open it again and continue this thread, by another way if one is given."""
        self.via = via or self.via
        async with deadline(self._client.stage.seconds, "The thread did not reopen"):
            await self._reopen()

    @property
    @abstractmethod
    def tool_runs(self) -> int:
        """How often a command from `run_tool` has run."""

    @abstractmethod
    async def interrupt(self, running: RunningTurn) -> None:
        """Stop a turn, as a user who presses Escape does."""

    @abstractmethod
    async def steer(self, running: RunningTurn, text: str) -> None:
        """Add a message to a running turn. The answer under way is given up, and the turn goes on."""

    @abstractmethod
    async def fork(self) -> "Thread":
        """A new thread with this one's history."""

    @abstractmethod
    async def revert(self, turn: Turn) -> None:
        """Take back this turn and all that followed it."""

    @abstractmethod
    async def _run_turn(self, turn: Turn, text: str, options: TurnOptions) -> None: ...

    @abstractmethod
    async def _run_compaction(self, turn: Turn) -> None: ...

    @abstractmethod
    async def _reopen(self) -> None: ...

    def _tagged(self, text: str) -> str:
        return f"{text} {self._client.stage.tag}"

    def _watch(
        self, turn: Turn, work: Coroutine[Any, Any, None], seconds: float | None = None
    ) -> RunningTurn:
        stage = self._client.stage
        stage.allow(seconds or 0)
        return RunningTurn(turn, self._client.in_background(work), seconds or stage.seconds)

    def _require(self, turn: Turn, what: str) -> Turn:
        if turn.completed:
            return turn
        if isinstance(self.via, Provider):
            raise HarnessError(f"{what} failed with no gateway in the way: {turn.error}")
        raise Broken(
            f"{what} {'failed' if turn.status == 'failed' else 'was interrupted'}: {clipped(turn.error, 600)}",
            code="request-failed",
        )
