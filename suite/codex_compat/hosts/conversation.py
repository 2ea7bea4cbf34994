"""One conversation on a host: the driver's operations, each with a deadline."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from codex_compat.deadlines import deadline
from codex_compat.errors import Broken
from codex_compat.hosts.driver import (
    Driver,
    Entry,
    EntryKind,
    Hook,
    Limits,
    Outcome,
    Setup,
    Speed,
    SummaryKind,
)
from codex_compat.hosts.tap import Tap
from codex_compat.reporting.text import clipped
from codex_compat_upstream.conversation import markers_in

Result = TypeVar("Result")

NOTES_TO_OVERFILL = 5


def filler(size: int) -> str:
    return ("and so on " * (size // 10 + 1))[:size]


@dataclass(frozen=True)
class Conversation:
    key: str
    _driver: Driver
    _tap: Tap
    _limits: Limits
    _seconds: float
    _setup: Setup

    async def _within(self, missing: str, operation: Awaitable[Result]) -> Result:
        # Any operation may have to wait behind a compaction that the scenario has stalled.
        stalled = self._limits.compaction_seconds + self._limits.grace_seconds
        async with deadline(self._seconds + stalled * self._setup.short_timeout, missing):
            return await operation

    async def try_turn(self, text: str) -> Outcome:
        return await self._within("The turn did not end", self._driver.send(self.key, text))

    async def turn(self, text: str) -> str:
        """A turn that must succeed. Like the next three, it returns the native thread that it ran on."""
        return await self._on_native_thread(self._driver.send, text)

    async def heartbeat(self, text: str) -> str:
        return await self._on_native_thread(self._driver.heartbeat, text)

    async def isolated_turn(self, text: str) -> str:
        return await self._on_native_thread(self._driver.send_isolated, text)

    async def side_question(self, text: str) -> str:
        return await self._on_native_thread(self._driver.side_question, text)

    async def _on_native_thread(self, run: Callable[[str, str], Awaitable[Outcome]], text: str) -> str:
        marker, since = markers_in(text)[0], self._tap.now()
        outcome = await self._within("The turn did not end", run(self.key, text))
        _require(outcome, f"The turn {marker}")
        if (started := self._tap.turn_with(marker, after=since)) is None:
            raise Broken(
                f"The host answered {marker} without sending it to Codex: {clipped(outcome.text, 600)}"
            )
        return started.thread

    async def try_compact(self, by: Literal["user", "plugin"] = "plugin") -> Outcome:
        return await self._within("The compaction did not end", self._driver.compact(self.key, by))

    async def compact(self, by: Literal["user", "plugin"] = "plugin") -> None:
        _require(await self.try_compact(by), f"The compaction that a {by} asked for")

    async def cancel(self) -> None:
        await self._within("The host did not take the cancellation", self._driver.cancel(self.key))

    async def history(self, *, reasoning: bool = True) -> list[Entry]:
        return await self._within("No history came", self._driver.history(self.key, reasoning=reasoning))

    async def saved(self, kind: EntryKind) -> list[Entry]:
        return [entry for entry in await self.history() if entry.kind == kind]

    async def entry(self, kind: EntryKind, marker: str) -> Entry:
        for entry in await self.saved(kind):
            if marker in markers_in(entry.text):
                return entry
        raise Broken(f"The mirror has no {kind} entry with {marker}.")

    async def native_compactions(self) -> list[str]:
        return await self._within("No history came", self._driver.native_compactions(self.key))

    async def try_rewind(self, entry: str) -> Outcome:
        return await self._within("The rewind did not end", self._driver.rewind(self.key, entry))

    async def rewind(self, *, erasing: str) -> None:
        """Erase the user's message with this marker, and all after it."""
        _require(await self.try_rewind((await self.entry("user", erasing)).id), "The rewind")

    async def switch_branch(self, leaf: Entry) -> None:
        switch = self._driver.switch_branch(self.key, leaf.id)
        _require(await self._within("The branch switch did not end", switch), "The branch switch")

    async def try_speed(self, speed: Speed) -> Outcome:
        return await self._within("The speed did not change", self._driver.set_speed(self.key, speed))

    async def set_speed(self, speed: Speed) -> None:
        _require(await self.try_speed(speed), f"The change to {speed} speed")

    async def instruct(self, text: str) -> None:
        await self._within("The instructions did not change", self._driver.instruct(self.key, text))

    async def save_summary(self, kind: SummaryKind, text: str) -> None:
        await self._within("The summary was not saved", self._driver.save_summary(self.key, kind, text))

    async def overfill(self) -> None:
        """Take the mirror just over the byte guard's limit, unknown to the native thread."""
        note = filler(self._limits.mirror_bytes * 11 // 10 // NOTES_TO_OVERFILL)
        for number in range(NOTES_TO_OVERFILL):
            await self._within("The note was not saved", self._driver.add_note(self.key, f"{number} {note}"))

    async def hook_calls(self, hook: Hook) -> int:
        return (await self._within("No hook calls came", self._driver.hook_calls(self.key))).count(hook)


def _require(outcome: Outcome, operation: str) -> None:
    if not outcome.ok:
        raise Broken(f"{operation} failed: {clipped(outcome.text, 600)}")
