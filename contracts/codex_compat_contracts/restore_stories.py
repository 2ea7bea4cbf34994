"""Threads that real Codex compacted with no gateway, and ways to continue them on the relay."""

from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

import orjson

from codex_compat.api import (
    Answer,
    Broken,
    CodexThread,
    Context,
    HarnessError,
    Json,
    Scenario,
    Turn,
    premise,
)
from codex_compat_contracts.stories import (
    HISTORY,
    answered_turn,
    assert_markers,
    compacted_turn,
)

RESTORED = (*HISTORY, "ASK-2")
_CODEX_HEADERS = ("x-codex-", "x-openai-", "version")

Change = AbstractContextManager[object]


@dataclass(frozen=True)
class Continuation:
    """The request by which real Codex continued a compacted thread. Codex has quit, so its files hold still."""

    scenario: Scenario
    thread: CodexThread
    body: Json
    headers: dict[str, str]

    async def send(self, *, thread_id: str | None = None) -> Answer:
        """Send it through the gateway, perhaps in another thread's name."""
        thread_id = thread_id or self.thread.id
        text = orjson.dumps([self.body, self.headers]).replace(self.thread.id.encode(), thread_id.encode())
        body, headers = orjson.loads(text)
        gateway = self.scenario.gateway
        sender = await self.scenario.scripted.start_thread(via=gateway, thread_id=thread_id)
        answer = await sender.send({**body, "model": gateway.route().model}, headers=headers)
        await sender.disconnect()
        return answer

    async def restored(self, situation: str = "the history intact", *changes: Change) -> Context:
        """What the model sees while these changes to Codex's files hold."""
        with ExitStack() as held:
            for change in changes:
                held.enter_context(change)
            answer = await self.send()
        if answer.completed:
            return self.scenario.gateway.provider.last_context
        said = f"With {situation}, the thread did not continue.\n{answer}"
        if not changes:
            raise Broken(said, code="request-failed")
        if (await self.send()).completed:
            raise Broken(said, code="restore-failed", place=situation, arrived=answer)
        with premise():
            raise Broken(said, code="request-failed")

    async def assert_restored(self, situation: str = "the history intact", *changes: Change) -> None:
        assert_history(await self.restored(situation, *changes), RESTORED)

    async def assert_damage_was_the_cause(self) -> None:
        """A gateway that refuses the intact history too has not shown that it notices damage."""
        with premise():
            await self.assert_restored()

    async def assert_refused(self, situation: str, *, thread_id: str | None = None) -> None:
        before = requests_so_far(self.scenario)
        answer = await self.send(thread_id=thread_id)
        assert_clear_refusal(self.scenario, answer, before, situation)


async def native_thread(scenario: Scenario, **options: Any) -> CodexThread:
    """HISTORY, compacted on the official provider before the gateway saw any of it."""
    official = scenario.official
    thread = await scenario.codex.start_thread(via=official, **options)
    await compacted_turn(thread, official)
    return thread


async def exchange(scenario: Scenario, thread: CodexThread, number: int) -> Turn:
    """ASK-n and ANSWER-n, on whichever provider the thread reaches."""
    gateway = scenario.gateway
    provider = gateway.provider if thread.via is gateway else scenario.official
    return await answered_turn(thread, provider, number)


async def continue_on_relay(scenario: Scenario, thread: CodexThread, number: int = 2) -> Context:
    """Reopen the thread through the gateway, and return what the relay's model sees for ASK-n."""
    relay = scenario.relay
    await scenario.gateway.switch_to(relay)
    await thread.resume(via=scenario.gateway)
    await exchange(scenario, thread, number)
    return relay.last_context


async def capture(scenario: Scenario, thread: CodexThread, number: int = 2) -> Continuation:
    """Let Codex ask ASK-n of the official provider, keep its request, and switch the gateway to the relay."""
    await exchange(scenario, thread, number)
    request = scenario.official.last_request
    if not request.context.of_kind("compaction"):
        raise HarnessError("Codex continued a compacted thread with no seal in its request.")
    await scenario.codex.quit()
    await scenario.gateway.switch_to(scenario.relay)
    body = {
        name: value for name, value in request.body.items() if name not in ("type", "previous_response_id")
    }
    headers = {
        str(name): value for name, value in request.headers.items() if name.lower().startswith(_CODEX_HEADERS)
    }
    return Continuation(scenario, thread, {**body, "input": request.items}, headers)


def requests_so_far(scenario: Scenario) -> int:
    return sum(len(provider.requests) for provider in scenario.providers)


def assert_clear_refusal(scenario: Scenario, answer: Answer, requests_before: int, situation: str) -> None:
    if requests_so_far(scenario) > requests_before or answer.completed:
        sent = [request.context for request in scenario.gateway.provider.requests[-1:]]
        # One that restored nothing noticed the damage, and then forwarded the request as it was.
        restored = any(context.of_kind("assistant") or context.of_kind("tool result") for context in sent)
        raise Broken(
            f"With {situation}, the request was forwarded instead of refused.\nThe client got: {answer}",
            code="restore-unchecked",
            place=situation if restored else "history that it could not restore",
            sent=situation,
            arrived=answer,
            seen=[line for context in sent for line in context.transcript()],
        )
    # On a 500 Codex retries for half a minute, and then shows its own text in place of the cause.
    if answer.status == 500 or not answer.error.get("message"):
        raise Broken(
            f"With {situation}, the failure does not tell the user its cause.\n{answer}",
            code="refusal-unclear",
            place="status 500" if answer.status == 500 else "no message",
            sent=situation,
            arrived=answer,
        )
    scenario.note("foreign state", "refused")


def assert_history(context: Context, markers: tuple[str, ...]) -> None:
    """Exactly these, once each and in order."""
    seen = conversation(context)
    assert_markers(seen, markers, f"The model saw {' '.join(seen.markers)} in place of {' '.join(markers)}.")


def conversation(context: Context) -> Context:
    """Without instructions, which a gateway may put before or amid restored history."""
    return Context.of(entry for entry in context.entries if entry.kind != "instructions")


def is_compaction(line: Json) -> bool:
    return bool(line["type"] == "compacted")


def is_answer(line: Json) -> bool:
    return bool(line["type"] == "response_item" and line["payload"].get("role") == "assistant")
