"""A user of a host. Each step scripts the provider and acts; the invariants do nearly all the judging."""

import asyncio
import itertools
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from codex_compat.errors import Broken
from codex_compat.hosts import mishaps
from codex_compat.hosts.answers import ANSWERS, FOREIGN_TEXT
from codex_compat.hosts.conversation import Conversation, filler
from codex_compat.hosts.driver import Outcome, Purpose, Speed
from codex_compat.hosts.host import Host
from codex_compat.hosts.messages import CLOSED
from codex_compat.hosts.steps import TurnKind
from codex_compat_upstream.replies import Gate, Reply, compaction, refuse, say

# Each with the capabilities that it needs.
SET_UPS: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "": ({}, ()),
    "byte guard": ({"byte_guard": True}, ("byte-guard",)),
    "declining engine": (
        {"byte_guard": True, "engine": "declining"},
        ("byte-guard", "bounded-fallback", "context-engine"),
    ),
    "rotating engine": ({"byte_guard": True, "engine": "rotating"}, ("byte-guard", "context-engine")),
    "bootstrap engine": ({"engine": "bootstrap"}, ("context-engine",)),
    "remote": ({"remote": True}, ("remote-app-server",)),
}
# Hosts run these by other code than a user's turn. Each with the capability that it needs.
OTHER_TURNS: dict[TurnKind, str] = {
    "heartbeat": "heartbeats",
    "isolated turn": "isolated-turns",
    "side question": "context-engine",
}
# How long a host gets to act on a cancel, or to overlap what it must not.
MOMENT_SECONDS = 0.3


def other_turns(claims: Callable[[str], bool]) -> list[TurnKind]:
    return [kind for kind, needs in OTHER_TURNS.items() if claims(needs)]


@dataclass
class _Talk:
    chat: Conversation
    incognito: bool
    # The native thread, for as long as the host has had no reason to leave it.
    thread: str = ""
    # The last entries of the branches that it has left.
    leaves: list[str] = field(default_factory=list)
    # A host may learn of a mishap only by failing once.
    shaken: bool = False


class HostUser:
    """Conversations are numbered as `thread`, and begin with their first step. One with nothing to act on does nothing.

    A `mishap` is a key of `MISHAPS`, and strikes after `at` messages. `answer` is a key of `ANSWERS`.
    """

    def __init__(self, host: Host, *, judging: bool = True) -> None:
        """While `judging`, a step fails as soon as an invariant is broken."""
        self._host, self._official, self._judging = host, host.official, judging
        self._talks: dict[int, _Talk] = {}
        self._numbers = itertools.count(1)
        self._set_up = ""
        self.other_turns = other_turns(host.claims)

    async def ask(self, answer: str = "", thread: int = 1) -> None:
        talk = await self._talk(thread)
        for _ in range(1 + talk.shaken):
            since, prompt = self._host.tap.now(), self._script(answer)
            if (outcome := await self._act(talk.chat.try_turn(prompt))).ok or answer.startswith("error"):
                return self._continued(talk, outcome, since)
            talk.thread = ""
            # A host may refuse what it cannot change in an ephemeral thread, such as its instructions.
            if talk.incognito and not (talk.shaken or self._host.tap.seen("turn/start", after=since)):
                return None
        code, place = ("not-recovered", "a mishap") if talk.shaken else ("operation-failed", "turn")
        raise Broken(f"A turn that nothing disturbed failed: {outcome.text[:600]}", code=code, place=place)

    async def ask_as(self, kind: TurnKind = "heartbeat", answer: str = "", thread: int = 1) -> None:
        """One of `other_turns`. It may run on a thread of its own."""
        talk = await self._talk(thread)
        if (outcome := await self._act(talk.chat.try_turn(self._script(answer), kind))).ok:
            return
        nothing_to_fork = kind == "side question" and not talk.thread
        if not (answer.startswith("error") or talk.shaken or talk.incognito or nothing_to_fork):
            said = f"A turn that nothing disturbed failed: {outcome.text[:600]}"
            raise Broken(said, code="operation-failed", place=kind)
        talk.thread = ""

    async def ask_through(
        self, mishap: str = "delay", at: int = 0, answer: str = "", thread: int = 1
    ) -> None:
        talk = await self._talk(thread)
        await self._act(talk.chat.try_turn(self._script(answer)), mishap, at)

    async def ask_beside_another(self, thread: int = 1) -> None:
        """Two turns are in flight at once, and the later one ends first."""
        talk, other = await self._talk(thread), -next(self._numbers)
        await self._talk(other)
        await self._act(self._while_held(talk, "turn", lambda: self._other_turn(other), waits=True))

    async def cancel(self, during: str = "turn", thread: int = 1) -> None:
        talk = await self._talk(thread)
        await self._act(self._while_held(talk, during, talk.chat.cancel))

    async def overlap(
        self,
        during: str = "turn",
        then: Literal[TurnKind, "compaction", "rewind"] = "compaction",
        thread: int = 1,
    ) -> None:
        """Ask for a compaction, a rewind or any kind of turn while the conversation is busy."""
        talk = await self._talk(thread)

        async def second() -> None:
            if then == "rewind":
                await self._rewind(talk, 0)
            elif then == "compaction":
                await talk.chat.try_compact("user")
            else:
                await talk.chat.try_turn(self._script(""), then)

        await self._act(self._while_held(talk, during, second))

    async def compact(self, refused: bool = False, mishap: str = "", at: int = 0, thread: int = 1) -> None:
        talk = await self._talk(thread)
        if refused:
            self._official.will_compact(refuse(400, "invalid_value").always())
        outcome = await self._act(talk.chat.try_compact("plugin" if at % 2 else "user"), mishap, at)
        if not (outcome.ok or refused or talk.shaken) and talk.thread:
            said = f"A compaction that nothing disturbed failed: {outcome.text[:600]}"
            raise Broken(said, code="operation-failed", place="compaction")

    async def rewind(self, further: int = 0, mishap: str = "", thread: int = 1) -> None:
        """Erase the last prompt, and this many before it."""
        await self._act(self._rewind(await self._talk(thread), further), mishap)

    async def switch_branch(self, thread: int = 1) -> None:
        if (talk := await self._talk(thread)).leaves:
            leaf, talk.thread = talk.leaves.pop(), ""
            talk.leaves += [entry.id for entry in (await talk.chat.history())[-1:]]
            await self._act(talk.chat.try_switch(leaf))

    async def change_speed(self, speed: Speed = "standard", thread: int = 1) -> None:
        # An incognito conversation would refuse its next turn.
        if not ((talk := await self._talk(thread)).incognito and speed == "ultrafast"):
            await self._act(talk.chat.try_speed(speed))

    async def instruct(self, removed: bool = False, thread: int = 1) -> None:
        talk = await self._talk(thread)
        await talk.chat.instruct("" if removed else f"RULES-{next(self._numbers)}")
        talk.thread = "" if removed else talk.thread

    async def grow(self, thread: int = 1) -> None:
        """Give the host's engine work: a note over the byte limit, or a new epoch."""
        talk = await self._talk(thread)
        if self._set_up == "bootstrap engine":
            await self._host.driver.change_epoch(talk.chat.key)
        elif SET_UPS[self._set_up][0].get("byte_guard"):
            await talk.chat.add_note(filler(self._host.limits.mirror_bytes * 11 // 10, "等等，"))
        talk.thread = "" if self._set_up in ("bootstrap engine", "declining engine") else talk.thread

    async def lose(self, what: str = "Codex", thread: int = 1) -> None:
        """Between two operations, "Codex" or the "host" is killed, or the "thread" is deleted."""
        talk = await self._talk(thread)
        if what == "host":
            await self._host.crash_and_restart()
        elif what == "Codex":
            await self._host.lose_app_server()
        elif talk.thread and not (talk.incognito or talk.shaken):
            await self._host.delete_thread(talk.thread)
            talk.thread = ""
        self._shake(host_killed=what == "host")

    async def begin(self, set_up: str = "", purpose: Purpose = "ordinary", thread: int = 1) -> None:
        """Put the host on one of `SET_UPS`, and leave every conversation for a new one."""
        await self._host.set_up(**SET_UPS[set_up][0])
        self._set_up = set_up
        self._talks = {thread: _Talk(await self._host.conversation(purpose), purpose == "incognito")}

    async def _talk(self, thread: int) -> _Talk:
        if thread not in self._talks:
            shaken = bool(self._host.tap.seen(CLOSED))
            self._talks[thread] = _Talk(await self._host.conversation(), False, shaken=shaken)
        return self._talks[thread]

    def _script(self, answer: str, replies: list[Reply] | None = None) -> str:
        """Returns the prompt."""
        number = next(self._numbers)
        self._official.will(*(replace(it, to=f"ASK-{number}") for it in replies or ANSWERS[answer](number)))
        return f"ASK-{number} {FOREIGN_TEXT}" if answer == "foreign text" else f"ASK-{number}"

    async def _act(self, operation: Coroutine[Any, Any, Outcome], mishap: str = "", at: int = 0) -> Outcome:
        outcome = await (mishaps.through(self._host, operation, mishap, at) if mishap else operation)
        self._official.clear_script()
        if mishap not in ("", "delay", "repeat"):
            self._shake(host_killed=mishap == "kill host")
        if mishap:
            for talk in self._talks.values():
                talk.thread = ""
        if self._judging:
            self._host.assert_invariants()
        return outcome or Outcome(False)

    def _shake(self, *, host_killed: bool) -> None:
        for number, talk in list(self._talks.items()):
            talk.shaken = True
            if talk.incognito:
                talk.thread = ""
                if host_killed:
                    del self._talks[number]

    def _continued(self, talk: _Talk, outcome: Outcome, since: float) -> None:
        thread = next((it.thread for it in reversed(self._host.tap.seen("turn/start", after=since))), "")
        # The bounded fallback needs a fresh thread, and any engine that has failed can lead to it.
        bounded = self._set_up == "declining engine" or re.search(
            self._host.driver.resend_notice, outcome.text
        )
        if thread and talk.thread not in ("", thread) and not bounded:
            said = "The host left the conversation's native thread, though it had no reason to."
            raise Broken(said, code="thread-replaced", place="for no reason")
        talk.thread, talk.shaken = thread if outcome.ok else "", talk.shaken and not outcome.ok

    async def _rewind(self, talk: _Talk, further: int) -> Outcome:
        history = await talk.chat.history()
        if not (prompts := [entry for entry in history if entry.kind == "user"][-1 - further :]):
            return Outcome(False)
        talk.thread = ""
        talk.leaves.append(history[-1].id)
        return await talk.chat.try_rewind(prompts[0].id)

    async def _other_turn(self, thread: int) -> None:
        await self._talks.pop(thread).chat.try_turn(self._script(""))

    async def _while_held(
        self,
        talk: _Talk,
        during: str,
        meanwhile: Callable[[], Coroutine[Any, Any, None]],
        *,
        waits: bool = False,
    ) -> Outcome:
        """The model waits in the middle of a "turn" or a "compaction" until the other step has had its chance."""
        host, gate = self._host, Gate() if during == "turn" else Gate(None)
        if during == "turn":
            number = next(self._numbers)
            first = host.meanwhile(talk.chat.try_turn(self._script("", [say(f"ANSWER-{number}").held(gate)])))
        else:
            self._official.will_compact(compaction().held(gate))
            first = host.meanwhile(talk.chat.try_compact("user"))
        reached = host.meanwhile(gate.reached.wait())
        await asyncio.wait([first, reached], return_when=asyncio.FIRST_COMPLETED)
        reached.cancel()
        second = host.meanwhile(meanwhile())
        await (second if waits else asyncio.wait([first], timeout=MOMENT_SECONDS))
        gate.release()
        await second
        if not (outcome := await first).ok:
            talk.thread = ""
        return outcome
