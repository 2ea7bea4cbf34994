"""A user of Codex behind a gateway. Each step scripts the providers, acts, and judges what the model saw."""

import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import TypedDict, Unpack

from codex_compat.clients.base import RunningTurn, Thread, Turn
from codex_compat.clients.payloads import AWKWARD_TEXT, PIXEL
from codex_compat.errors import Broken
from codex_compat.explore.memory import Memory
from codex_compat.scenario.checks import expect
from codex_compat.scenario.scenario import Scenario
from codex_compat_upstream import DEFAULT_MODEL
from codex_compat_upstream.conversation import markers_in
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.replies import Ending, Gate, Reply, refuse, run_tool, say, think

ERRORS = {
    "bad request": refuse(400, "invalid_value"),
    "server error": refuse(500, "server_error", type="server_error"),
    "rate limit": refuse(429, "rate_limit_exceeded", type="requests"),
    "overflow": Reply().ended("failed", code="context_length_exceeded"),
}
BREAKS: tuple[Ending, ...] = ("cut", "reset", "failed", "incomplete")
TEXTS = {"": "", "awkward": f" {AWKWARD_TEXT}", "large": " 汉字, and so on." * 4000}

_UNFINISHED = say("PARTIAL-1" + " and so on," * 20)
# Enough pieces of text for a whole short answer and the start of the unfinished one.
_PIECES_BEFORE_A_PAUSE = 8


class Question(TypedDict, total=False):
    thread: int
    # Calls that the model makes at once, before it answers.
    tools: int
    think: bool
    image: bool
    # A key of TEXTS, for both the question and the answer.
    text: str


@dataclass
class _Talk:
    thread: Thread
    memory: Memory = field(default_factory=Memory)
    # Each turn that can be taken back, with what was known before it.
    turns: list[tuple[Turn, Memory]] = field(default_factory=list)


class User:
    """Threads are numbered, and start with their first question. A step that has nothing to act on does nothing."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._gateway = scenario.gateway
        self._talks: dict[int, _Talk] = {}
        self._numbers = itertools.count(1)
        # Since a provider failed, no turn has worked, so the gateway may be resting it.
        self._resting = False
        # Whether Codex stays on WebSocket is for contracts to judge.
        scenario.client.allow_fallback()

    async def ask(self, **question: Unpack[Question]) -> None:
        await self._turn(question)

    async def meet_error(self, error: str = "bad request", **question: Unpack[Question]) -> None:
        """The provider refuses once. Whoever tries again gets the answer."""
        await self._turn(question, fault=ERRORS[error])

    async def meet_broken_stream(self, ending: Ending = "cut", **question: Unpack[Question]) -> None:
        code = {"failed": "server_error", "incomplete": "max_output_tokens"}.get(ending, "")
        await self._turn(question, fault=_UNFINISHED.ended(ending, code=code))

    async def steer(self, **question: Unpack[Question]) -> None:
        """Add a message while the model is in the middle of its second one."""
        case = self._scenario.case
        unknown_model = not self._gateway.route().model.endswith(DEFAULT_MODEL)
        if unknown_model and (case.client, case.transport) == ("codex", "websocket"):
            # There Codex stops no answer, but waits for its end.
            return await self.ask(**question)

        async def add_message(thread: Thread, running: RunningTurn) -> list[str]:
            number = next(self._numbers)
            self._script(say(f"ANSWER-{number}", to=f"ASK-{number}"))
            await thread.steer(running, f"ASK-{number}")
            return [f"ASK-{number}", f"ANSWER-{number}"]

        return await self._turn(question, gate=Gate(count=_PIECES_BEFORE_A_PAUSE), meanwhile=add_message)

    async def interrupt(self, early: bool = False, **question: Unpack[Question]) -> None:
        """Press Escape while the model writes, or before its first byte."""

        async def press_escape(thread: Thread, running: RunningTurn) -> list[str]:
            await thread.interrupt(running)
            return []

        await self._turn(
            question, gate=Gate(None) if early else Gate(count=_PIECES_BEFORE_A_PAUSE), meanwhile=press_escape
        )

    async def ask_beside_another_thread(self, thread: int = 1) -> None:
        """A new thread takes a whole turn while this one waits for its answer."""
        gate = Gate(None)

        async def other_turn(*_: object) -> list[str]:
            await self._turn({"thread": -next(self._numbers)}, alone=False)
            gate.release()
            return []

        await self._turn({"thread": thread}, gate=gate, meanwhile=other_turn)

    async def compact(self, refused: bool = False, thread: int = 1) -> None:
        if not ((talk := self._talks.get(thread)) and talk.memory.said):
            return
        earlier = self._requests()
        for provider in self._scenario.providers if refused else ():
            provider.will_compact(ERRORS["bad request"].always())
            provider.will_summarise(ERRORS["bad request"].always())
        turn = await talk.thread.try_compact()
        self._clear_scripts()
        asked = self._requests(since=earlier)
        if turn.completed:
            said = f"One compaction was asked for, but the client got {turn.compactions}."
            expect(turn.compactions == 1, "compaction-miscounted", said)
            talk.memory = talk.memory.compacted_by(asked[-1].provider if asked else "the gateway")
        elif not refused:
            self._require_excuse(talk, asked, f"The compaction failed: {turn.error[:600]}")

    async def switch(self, thread: int = 1) -> None:
        await self._gateway.switch_to(
            next(it for it in self._scenario.providers if it is not self._gateway.provider)
        )

    async def restart(self, thread: int = 1) -> None:
        await self._gateway.restart()

    async def lose_sockets(self, thread: int = 1) -> None:
        """The providers drop their sockets, and forget every response."""
        for provider in self._scenario.providers:
            provider.expire_chains()
            provider.drop_sockets()

    async def reopen(self, thread: int = 1) -> None:
        if talk := self._talks.get(thread):
            await talk.thread.resume()

    async def fork(self, into: int = 2, thread: int = 1) -> None:
        if (talk := self._talks.get(thread)) and talk.memory.said:
            self._talks[into] = _Talk(await talk.thread.fork(), talk.memory)

    async def revert(self, thread: int = 1) -> None:
        """Take back the last turn, and any compaction since."""
        if (talk := self._talks.get(thread)) and talk.turns:
            turn, talk.memory = talk.turns.pop()
            await talk.thread.revert(turn)

    async def _turn(
        self,
        question: Question,
        *,
        fault: Reply | None = None,
        gate: Gate | None = None,
        meanwhile: Callable[[Thread, RunningTurn], Awaitable[list[str]]] | None = None,
        alone: bool = True,
    ) -> None:
        talk, number = await self._talk(question.get("thread", 1)), next(self._numbers)
        asked, text = f"ASK-{number}", TEXTS[question.get("text", "")]
        results = [f"TOOL-{next(self._numbers)}" for _ in range(question.get("tools", 0))]
        answer = f"ANSWER-{number}" + ("" if gate else text)
        calls = [reduce(add, (run_tool(printing=result) for result in results))] if results else []
        paused = gate is not None and gate.point is not None
        # Other protocols need not end one message before the next, so there nothing is finished before a pause.
        finished = [] if paused and self._gateway.provider.bridged else [answer]
        last = reduce(add, [*map(say, finished), *[_UNFINISHED] * paused])
        replies = [
            think(f"THOUGHT-{number}") + each if question.get("think") else each for each in (*calls, last)
        ]
        # An answer that is lost with a closing socket is asked for again, and the model then gives the same.
        replies[:-1] = (
            replace(each, times=2, when=lambda asking: results[0] not in asking.context.markers)
            for each in replies[:-1]
        )
        replies[-1:] = [*filter(None, [fault]), replace(replies[-1], times=2, gate=gate)]
        self._script(*(replace(each, to=asked) for each in replies))

        earlier, runs, added = self._requests(), talk.thread.tool_runs, list[str]()
        running = talk.thread.begin(asked + text, images=[PIXEL] * question.get("image", False))
        if gate and meanwhile and await _paused(running, gate):
            added = await meanwhile(talk.thread, running)
        turn = await running.finish()
        if not finished and "".join(turn.answers).startswith("PARTIAL"):
            # A bridge may hand over the text as far as it came.
            finished = turn.answers[:1] = ["PARTIAL-1"]
        if gate:
            gate.release()
        if alone:
            self._clear_scripts()

        requests = [
            each
            for each in self._requests(since=earlier)
            if each.purpose != "turn" or asked in each.context.markers
        ]
        talk.turns.append((turn, talk.memory))
        if turn.compactions:
            talk.memory = talk.memory.compacted_by(requests[0].provider if requests else "the gateway")
        memory = talk.memory.adding([asked], doubtful=turn.status == "failed")
        memory = memory.adding(results[: talk.thread.tool_runs - runs], doubtful=turn.status == "failed")
        if question.get("think") and (thinker := next((each for each in requests if each.response_id), None)):
            memory = memory.sealed_by(thinker.provider)
        if turn.completed:
            self._judge(
                talk,
                turn,
                memory.adding([*finished, added[0]] if added else []),
                requests,
                [*finished, *added[1:]],
            )
            count = talk.thread.tool_runs - runs
            expect(count == len(results), "tool-miscounted", f"Of {len(results)} calls, {count} were run.")
        elif turn.status == "failed" and not any(
            each.rejection and each.rejection.rule == "scripted" for each in requests
        ):
            self._require_excuse(talk, requests, f"The turn '{asked}' failed: {turn.error[:600]}")
        self._resting = not turn.completed and (self._resting or fault is not None)
        spoken = (
            [*finished, *added]
            if turn.completed
            else [it for each in turn.answers for it in markers_in(each)]
        )
        talk.memory = memory.adding((markers_in(each)[0] for each in spoken), doubtful=not turn.completed)

    def _judge(
        self, talk: _Talk, turn: Turn, memory: Memory, requests: Sequence[Exchange], answers: list[str]
    ) -> None:
        said = f"The model answered {answers!s:.200}, but the client got {turn.answers!s:.200}."
        expect(
            turn.answers == answers,
            "wrong-answer",
            said,
            sent=" | ".join(answers),
            arrived=" | ".join(turn.answers),
        )
        served = [each for each in requests if each.purpose == "turn" and each.response_id]
        if not served:
            raise Broken("The client got an answer, but no provider was asked.", code="answer-invented")
        # A gateway may keep a thread on the provider that can read its seals.
        chosen, answerer = self._gateway.provider.name, served[-1].provider
        said = f"The user chose the {chosen} provider, but the {answerer} one answered."
        expect(
            answerer in {chosen, *talk.memory.issuers}, "wrong-provider", said, sent=chosen, arrived=answerer
        )
        memory.check(served[-1].context)

    def _require_excuse(self, talk: _Talk, requests: Sequence[Exchange], said: str) -> None:
        """A visible refusal is honest where the provider cannot read the thread's seals, or has just failed."""
        chosen, issuers = self._gateway.provider.name, talk.memory.issuers
        restorable = (
            self._scenario.case.client == "codex"
            and self._gateway.claims("restore")
            and issuers == {"official"}
        )
        foreign = issuers - {chosen} and not restorable
        expect(foreign or (self._resting and not requests), "request-failed", said)

    async def _talk(self, thread: int) -> _Talk:
        if thread not in self._talks:
            self._talks[thread] = _Talk(await self._scenario.client.start_thread(via=self._gateway))
        return self._talks[thread]

    def _script(self, *replies: Reply) -> None:
        for provider in self._scenario.providers:
            provider.will(*replies)

    def _clear_scripts(self) -> None:
        for provider in self._scenario.providers:
            provider.clear_script()

    def _requests(self, since: Sequence[Exchange] = ()) -> list[Exchange]:
        known = set(since)
        new = (
            each for provider in self._scenario.providers for each in provider.requests if each not in known
        )
        return sorted(new, key=lambda each: each.at)


async def _paused(running: RunningTurn, gate: Gate) -> bool:
    """False if the turn failed first, which is judged like any other failure."""
    try:
        await running.reaches(gate.reached, "The provider was not asked")
        await running.until(lambda turn: turn.id, "The turn did not start")
        if gate.point:
            missing = "No text came while the model was writing"
            await running.until(
                lambda turn: "PARTIAL" in turn.streamed, missing, code="stream-buffered", place="text"
            )
    except Broken:
        if running.turn.status == "running":
            raise
        return False
    return True
