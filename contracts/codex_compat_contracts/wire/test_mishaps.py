"""Each way in which a provider goes wrong, at each moment of a thread, and the thread's next turn."""

import asyncio
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

from codex_compat.api import (
    Broken,
    Reply,
    Scenario,
    ScriptedThread,
    Turn,
    assert_knows,
    compaction,
    contract,
    expect,
    recall,
    refuse,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import POLL_SECONDS, UNFINISHED, control_turn
from codex_compat_contracts.wire.refusing import require_reached
from codex_compat_contracts.wire.streaming import STOPS_EARLY

# Makes the reply that the provider meant to give go wrong.
Mishap = Callable[[Reply], Reply]


def instead(refusal: Reply) -> Mishap:
    return lambda _: refusal


REFUSALS: dict[str, Mishap] = {
    "a 400": instead(refuse(400, "invalid_value")),
    "a 500 with no body": instead(refuse(500, type="server_error").in_form("no-body")),
    "a 502 page": instead(refuse(502, type="server_error").in_form("page")),
    "a 503 in plain text": instead(refuse(503, type="server_error").in_form("plain-text")),
    "a 504 whose error is a string": instead(refuse(504, type="server_error").in_form("error-string")),
    "a 524 page": instead(refuse(524, type="server_error").in_form("page")),
    "a reset before any event": lambda reply: reply.ended("reset", after=None),
    "an empty stream": lambda reply: reply.ended("cut", after=None),
}
BREAKS: dict[str, Mishap] = {
    "a cut after the first event": lambda reply: reply.ended("cut", after="start"),
    "a reset in reasoning": lambda reply: reply.ended("reset", after="reasoning"),
    "a cut inside an event": lambda reply: reply.ended("cut").in_form("half-event"),
    "a cut in a call": lambda reply: reply.ended("cut", after="arguments"),
    "a failure in a call": lambda reply: reply.ended("failed", after="arguments", code="server_error"),
    "the token limit in a call": lambda reply: reply.ended(
        "incomplete", after="arguments", code="max_output_tokens"
    ),
    "an overload": lambda reply: reply.ended("failed", after="start", code="server_is_overloaded"),
    "a failure after an item": lambda reply: reply.ended("failed", after="item done", code="server_error"),
}
# Codex tries a request this often, and its pauses add up to several seconds.
TRIES = 6
AFTERWARDS = "a turn after an outage"


@contract("WIRE.refusal-at-any-moment", rules=["errors", "mishaps"])
async def test_refusal_at_any_moment(scenario: Scenario) -> None:
    """An error page, an empty error or no answer at all fails one request, and the thread then goes on.

    Whatever stands in front of a provider sends these, and none of them is the JSON that a gateway expects.
    """
    await meet_each(scenario, REFUSALS, "an error")


@contract("WIRE.break-at-any-moment", protocol="responses", rules=["broken-streams", "mishaps"])
async def test_break_at_any_moment(scenario: Scenario) -> None:
    """A stream that breaks in reasoning, in a call or inside an event runs no tool, and the thread then goes on."""
    await meet_each(scenario, BREAKS, STOPS_EARLY)


async def meet_each(scenario: Scenario, mishaps: Mapping[str, Mishap], kind: str) -> None:
    await control_turn(scenario.scripted, scenario.gateway)
    numbers = itertools.count(1)
    for name, mishap in mishaps.items():
        thread = await scenario.scripted.start_thread(via=scenario.gateway)
        victim = Victim(scenario, thread, name, mishap, kind, numbers.__next__)
        for moment in (victim.in_turn, victim.in_turn, victim.after_a_tool, victim.in_compaction):
            await moment()
            if not await victim.goes_on():
                # The gateway rests the provider, which would keep the next mishap from it.
                await scenario.gateway.start_afresh()
                break
        await thread.disconnect()


class Victim:
    """One thread that meets one mishap again and again. A gateway may hide it by trying again itself."""

    def __init__(
        self,
        scenario: Scenario,
        thread: ScriptedThread,
        name: str,
        mishap: Mishap,
        kind: str,
        next_number: Callable[[], int],
    ) -> None:
        self._scenario, self._provider = scenario, scenario.official
        self._thread, self._name, self._mishap, self._kind = thread, name, mishap, kind
        self._next_number = next_number
        self._known: list[str] = []

    async def in_turn(self, *before: Reply) -> None:
        number, runs = self._next_number(), self._thread.tool_runs
        meant = think("THOUGHT-0") + say(UNFINISHED) + run_tool(printing="TOOL-0")
        broken = replace(self._mishap(meant), to=f"ASK-{number}")

        turn = await self._ask(self._thread, number, *before, broken)

        require_reached(any(each.script is broken for each in self._provider.requests), turn.error)
        said = f"The provider's answer was {self._name}, but the client was told that it was complete."
        honest = not turn.completed or turn.answers[-1:] == [f"ANSWER-{number}"]
        expect(honest, "broken-shown-complete", said, place=self._kind, sent=self._name)
        said = f"After {self._name}, the client ran a call that the model had not finished."
        ran = self._thread.tool_runs - runs
        expect(ran <= len(before), "tool-miscounted", said, place="an unfinished call", sent=self._name)

    async def after_a_tool(self) -> None:
        result = f"TOOL-{self._next_number()}"
        await self.in_turn(run_tool(printing=result))
        self._known.append(result)

    async def in_compaction(self) -> None:
        """What the model knows afterwards shows whether a made-up success took the history's place."""
        self._provider.will_compact(self._mishap(compaction()))
        self._provider.will_summarise(self._mishap(recall()))
        await self._thread.try_compact()
        self._provider.clear_script()

    async def goes_on(self) -> bool:
        """False where the gateway refuses a new thread too, and says so."""
        for attempt in range(TRIES):
            turn = await self._ask(self._thread, number := self._next_number())
            if turn.completed:
                assert_knows(self._provider, self._known)
                self._known += [f"ASK-{number}", f"ANSWER-{number}"]
                return True
            last, said = self._scenario.gateway.calls[-1], f"After {self._name}, a turn got an empty 200."
            explained = last.transport == "websocket" or last.status != 200 or last.events or last.error
            expect(explained, "request-failed", said, place=AFTERWARDS, sent=self._name)
            other = await self._scenario.scripted.start_thread(via=self._scenario.gateway)
            if not (await self._ask(other, self._next_number())).completed:
                return False
            await asyncio.sleep(POLL_SECONDS * 2**attempt * (attempt < TRIES - 1))
        said = f"After {self._name} a new thread works, but the old one fails: {turn.error:.400}"
        raise Broken(said, code="request-failed", place=AFTERWARDS, sent=self._name)

    async def _ask(self, thread: ScriptedThread, number: int, *before: Reply) -> Turn:
        self._provider.will(*before, say(f"ANSWER-{number}", to=f"ASK-{number}"))
        turn = await thread.try_turn(f"ASK-{number}")
        self._provider.clear_script()
        return turn
