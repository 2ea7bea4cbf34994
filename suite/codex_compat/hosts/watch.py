"""Following a story step by step, and having the invariants judge each."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from codex_compat.deadlines import Overdue, deadline
from codex_compat.hosts.driver import Driver, Limits, Purpose, Setup
from codex_compat.hosts.invariants import INVARIANTS, SOMETIMES_LATE
from codex_compat.hosts.record import Record
from codex_compat.hosts.steps import CUTS, Chat, Snapshot, Step, StepKind
from codex_compat.results.failures import Failure

# A host may write its mirror or unsubscribe just after it has answered, and no event says when it is done.
SECOND_LOOKS = (0.05, 0.15, 0.5)


class Watch:
    """One for each case."""

    def __init__(self, record: Record, driver: Driver, note: Callable[[str], None]) -> None:
        self.record = record
        self.setup = Setup()
        self._driver = driver
        # For the timeline of the case.
        self._note = note
        # By invariant, the first failure of each code and place, with the step that showed it.
        self._found: dict[str, dict[tuple[str, str], tuple[Failure, Step]]] = {}

    @property
    def violations(self) -> dict[str, list[Failure]]:
        return {name: [failure for failure, _ in found.values()] for name, found in self._found.items()}

    @property
    def breaches(self) -> list[tuple[Failure, Step]]:
        return [each for found in self._found.values() for each in found.values()]

    async def add(self, key: str, purpose: Purpose) -> Chat:
        """A host may hand out a conversation that has a past, as for heartbeats."""
        if known := next((chat for chat in self.record.chats if chat.key == key), None):
            return known
        self.record.chats.append(chat := Chat(key, purpose, len(self.record.chats) + 1))
        chat.first = await self._read(chat)
        return chat

    @contextlib.asynccontextmanager
    async def step(self, chat: Chat, kind: StepKind, text: str, limits: Limits) -> AsyncIterator[Step]:
        before = await self._read(chat) if kind in CUTS else chat.latest
        chat.steps.append(step := Step(chat, kind, text, self.setup, limits, before))
        self._note(str(step))
        try:
            yield step
        finally:
            step.ended = time.monotonic()
            step.starts = self.record.starts_of(step)
            if kind in CUTS:
                chat.latest = None
        # What a cancel leads to shows in the step that it ends.
        if kind != "cancel":
            await self._judge(step)

    def conclude(self) -> None:
        """For what the host has done since each conversation's last step, and for steps that never returned."""
        for chat in self.record.chats:
            for step in chat.steps:
                if step.outcome is None or step is chat.steps[-1]:
                    self._keep(step, self._check(step))

    async def _judge(self, step: Step) -> None:
        for seconds in (*SECOND_LOOKS, None):
            step.after = await self._read(step.chat)
            found = self._check(step)
            if seconds is None or not any(found[name] for name in SOMETIMES_LATE):
                break
            await asyncio.sleep(seconds)
        self._keep(step, found)

    def _check(self, step: Step) -> dict[str, list[Failure]]:
        return {
            name: [it for it in check(self.record, step) if it.identity not in self._found.get(name, {})]
            for name, check in INVARIANTS.items()
        }

    def _keep(self, step: Step, found: dict[str, list[Failure]]) -> None:
        for name, failures in found.items():
            kept = self._found.setdefault(name, {})
            for each in failures:
                kept.setdefault(each.identity, (each, step))

    async def _read(self, chat: Chat) -> Snapshot | None:
        """None for one that the host does not keep: before its first turn, or incognito after a restart."""
        asked_at = time.monotonic()
        try:
            async with deadline(self.record.profile.deadline_seconds, "No history came", place="a history"):
                entries = await self._driver.history(chat.key, reasoning=True)
                chat.latest = Snapshot(entries, await self._driver.native_compactions(chat.key), asked_at)
        except Overdue:
            raise
        except Exception:
            if chat.purpose != "incognito" and any(step.ok and step.starts for step in chat.steps):
                raise
            chat.latest = None
        return chat.latest
