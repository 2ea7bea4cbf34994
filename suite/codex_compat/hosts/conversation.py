"""One conversation on a host: the driver's operations, each with a deadline and judged by the invariants."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from codex_compat.deadlines import deadline
from codex_compat.errors import Broken
from codex_compat.hosts.driver import Driver, Entry, EntryKind, Hook, Limits, Outcome, Speed, SummaryKind
from codex_compat.hosts.steps import Chat, StepKind, TurnKind
from codex_compat.hosts.watch import Watch
from codex_compat_upstream.conversation import markers_in

Result = TypeVar("Result")

NOTES_TO_OVERFILL = 5


def filler(size: int, words: str = "and so on ") -> str:
    """At most this many bytes of text."""
    return (words.encode() * (size // len(words) + 1))[:size].decode(errors="ignore")


@dataclass(frozen=True)
class Conversation:
    key: str
    _chat: Chat
    _driver: Driver
    _watch: Watch
    # Those of the host's present set-up.
    _limits: Callable[[], Limits]

    async def _within(self, what: str, missing: str, operation: Awaitable[Result]) -> Result:
        # Any operation may have to wait behind a compaction that the scenario has stalled.
        stalled = (
            self._limits().compaction_seconds + self._limits().grace_seconds
        ) * self._watch.setup.short_timeout
        async with deadline(
            self._watch.record.profile.deadline_seconds + stalled, missing, place=f"the host's {what}"
        ):
            return await operation

    async def _step(
        self, kind: StepKind, text: str, missing: str, run: Callable[[], Awaitable[Outcome | None]]
    ) -> Outcome:
        async with self._watch.step(self._chat, kind, text, self._limits()) as step:
            step.outcome = await self._within(kind, missing, run()) or Outcome(True)
        return step.outcome

    async def try_turn(self, text: str, kind: TurnKind = "turn") -> Outcome:
        driver = self._driver
        run = {
            "turn": driver.send,
            "heartbeat": driver.heartbeat,
            "isolated turn": driver.send_isolated,
            "side question": driver.side_question,
        }[kind]
        compacts = text.startswith("/") and "compact" in text.split("\n")[0]
        return await self._step(
            "compaction" if compacts else kind, text, "The turn did not end", lambda: run(self.key, text)
        )

    async def turn(self, text: str) -> str:
        """A turn that must succeed. Like the next three, it returns the native thread that it ran on."""
        return await self._on_native_thread("turn", text)

    async def heartbeat(self, text: str) -> str:
        return await self._on_native_thread("heartbeat", text)

    async def isolated_turn(self, text: str) -> str:
        return await self._on_native_thread("isolated turn", text)

    async def side_question(self, text: str) -> str:
        return await self._on_native_thread("side question", text)

    async def _on_native_thread(self, kind: TurnKind, text: str) -> str:
        tap = self._watch.record.tap
        marker, since = markers_in(text)[0], tap.now()
        outcome = await self.try_turn(text, kind)
        _require(outcome, f"The turn {marker}", kind)
        own = [
            it for step in self._chat.steps if step.began >= since and step.text == text for it in step.starts
        ]
        if (started := own[-1] if own else tap.turn_with(marker, after=since)) is None:
            said = f"The host answered {marker} without sending it to Codex: {outcome.text[:600]}"
            raise Broken(said, code="answer-invented")
        return started.thread

    async def try_compact(self, by: Literal["user", "plugin"] = "plugin") -> Outcome:
        missing = "The compaction did not end"
        return await self._step(
            "compaction", f"by a {by}", missing, lambda: self._driver.compact(self.key, by)
        )

    async def compact(self, by: Literal["user", "plugin"] = "plugin") -> None:
        _require(await self.try_compact(by), f"The compaction that a {by} asked for", "compaction")

    async def cancel(self) -> None:
        await self._step(
            "cancel", "", "The host did not take the cancellation", lambda: self._driver.cancel(self.key)
        )

    async def history(self, *, reasoning: bool = True) -> list[Entry]:
        return await self._within(
            "history", "No history came", self._driver.history(self.key, reasoning=reasoning)
        )

    async def saved(self, kind: EntryKind) -> list[Entry]:
        return [entry for entry in await self.history() if entry.kind == kind]

    async def entry(self, kind: EntryKind, marker: str) -> Entry:
        for entry in await self.saved(kind):
            if marker in markers_in(entry.text):
                return entry
        name = {"user": "prompt", "assistant": "final answer"}.get(kind, kind)
        said = f"The mirror has no {kind} entry with {marker}."
        raise Broken(said, code="mirror-wrong", place=f"a missing {name}", sent=marker)

    async def native_compactions(self) -> list[str]:
        return await self._within("history", "No history came", self._driver.native_compactions(self.key))

    async def try_rewind(self, entry: str) -> Outcome:
        return await self._step(
            "rewind", entry, "The rewind did not end", lambda: self._driver.rewind(self.key, entry)
        )

    async def rewind(self, *, erasing: str) -> None:
        """Erase the user's message with this marker, and all after it."""
        _require(await self.try_rewind((await self.entry("user", erasing)).id), "The rewind", "rewind")

    async def try_switch(self, leaf: str) -> Outcome:
        missing = "The branch switch did not end"
        return await self._step(
            "branch switch", leaf, missing, lambda: self._driver.switch_branch(self.key, leaf)
        )

    async def switch_branch(self, leaf: Entry) -> None:
        _require(await self.try_switch(leaf.id), "The branch switch", "branch switch")

    async def try_speed(self, speed: Speed) -> Outcome:
        return await self._step(
            "speed", speed, "The speed did not change", lambda: self._driver.set_speed(self.key, speed)
        )

    async def set_speed(self, speed: Speed) -> None:
        _require(await self.try_speed(speed), f"The change to {speed} speed", "change of speed")

    async def instruct(self, text: str) -> None:
        missing = "The instructions did not change"
        await self._step("instructions", text, missing, lambda: self._driver.instruct(self.key, text))

    async def save_summary(self, kind: SummaryKind, text: str) -> None:
        missing = "The summary was not saved"
        await self._step("summary", text, missing, lambda: self._driver.save_summary(self.key, kind, text))

    async def add_note(self, text: str) -> None:
        """Add a message to the mirror, unknown to the native thread."""
        await self._step(
            "note", text, "The note was not saved", lambda: self._driver.add_note(self.key, text)
        )

    async def overfill(self, words: str = "and so on ") -> None:
        """Take the mirror just over the byte guard's limit, with notes."""
        note = filler(self._limits().mirror_bytes * 11 // 10 // NOTES_TO_OVERFILL, words)
        for number in range(NOTES_TO_OVERFILL):
            await self.add_note(f"{number} {note}")

    async def hook_calls(self, hook: Hook) -> int:
        return (await self._within("hooks", "No hook calls came", self._driver.hook_calls(self.key))).count(
            hook
        )


def _require(outcome: Outcome, operation: str, kind: str) -> None:
    if not outcome.ok:
        said = f"{operation} failed: {outcome.text[:600]}"
        raise Broken(said, code="operation-failed", place=kind, arrived=outcome.text)
