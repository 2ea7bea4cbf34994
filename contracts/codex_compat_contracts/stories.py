"""Openings and checks that several contracts share. An opening is a premise: its failure blocks the case."""

import asyncio
from collections.abc import Sequence

from codex_compat.api import (
    Broken,
    Client,
    Context,
    Gateway,
    Provider,
    Scenario,
    Scripted,
    Thread,
    Turn,
    assert_knows,
    expect,
    premise,
    run_tool,
    say,
)

# Codex keeps user messages beside a seal, so only the last two show whether compacted history survived.
HISTORY = ("ASK-1", "TOOL-1", "ANSWER-1")
LARGE_SEAL_BYTES = 200_000
POLL_SECONDS = 0.2
# An answer to stop in the middle of.
UNFINISHED = "PARTIAL-1" + " and so on," * 40


async def answered_turn(thread: Thread, provider: Provider, number: int) -> Turn:
    """ASK-n, and this provider's ANSWER-n."""
    provider.will(say(f"ANSWER-{number}", to=f"ASK-{number}"))
    turn = await thread.turn(f"ASK-{number}")
    assert_answered(turn, f"ANSWER-{number}")
    assert_asked(provider, f"ASK-{number}")
    return turn


async def opening_turn(thread: Thread, provider: Provider, number: int = 1) -> Turn:
    with premise():
        return await answered_turn(thread, provider, number)


async def first_turn(thread: Thread, provider: Provider) -> None:
    """Give a thread the markers of HISTORY."""
    provider.will(run_tool(printing="TOOL-1"), say("ANSWER-1"))
    with premise():
        assert_answered(await thread.turn("ASK-1"), "ANSWER-1")
        assert_asked(provider, "ASK-1")


async def compacted_turn(thread: Thread, provider: Provider) -> None:
    await first_turn(thread, provider)
    with premise():
        await thread.compact()


async def control_turn(client: Client, gateway: Gateway) -> None:
    """A new thread works on the current provider. Without this, a dead gateway would pass as a refusing one."""
    await opening_turn(await client.start_thread(via=gateway), gateway.provider, 0)


async def continue_or_fail_visibly(
    thread: Thread, scenario: Scenario, history: Sequence[str] = HISTORY
) -> Provider | None:
    """After a switch to the relay, ask ASK-2. Returns the provider that answered it."""
    official, relay = scenario.providers
    official.will(say("ANSWER-3", to="ASK-2").always())
    relay.will(say("ANSWER-2", to="ASK-2").always())
    # A rejection under any status but 400 makes Codex retry, and end up on HTTP. The history is no worse for it.
    scenario.codex.allow_fallback()
    turn = await thread.try_turn("ASK-2")

    if not turn.completed:
        forwarded = any("ASK-2" in request.context.markers for request in relay.requests)
        scenario.note("foreign state", "forwarded and rejected" if forwarded else "refused")
        return None
    # A gateway may also keep a thread on the provider that can read its seals.
    answerer = official if turn.answers == ["ANSWER-3"] else relay
    assert_answered(turn, "ANSWER-3" if answerer is official else "ANSWER-2")
    scenario.note("foreign state", "lost")
    assert_knows(answerer, [*history, "ASK-2"])
    if answerer is official:
        scenario.note("foreign state", "kept on its issuer")
    elif any(request.context.of_kind("reasoning") for request in official.requests):
        scenario.note("foreign state", "reasoning dropped")
    else:
        scenario.note(
            "foreign state", "restored" if relay.last_context.of_kind("tool result") else "summarised"
        )
    return answerer


def assert_answered(turn: Turn, *answers: str) -> None:
    begins = [[answer.partition(" ")[0] for answer in side] for side in (answers, turn.answers)]
    expect(
        turn.answers == list(answers),
        "wrong-answer",
        f"The model answered {list(answers)}, but the client got {turn.answers!s:.300}.",
        place="its text" if begins[0] == begins[1] else "another answer" if turn.answers else "no answer",
        sent=" | ".join(answers),
        arrived=" | ".join(turn.answers),
    )


def assert_asked(provider: Provider, question: str) -> None:
    """The right answer is easy to guess, so it does not show that this provider gave it."""
    asked = any(question in request.context.markers for request in reversed(provider.requests))
    expect(
        asked, "provider-not-reached", f"The {provider.name} model was never asked {question}.", sent=question
    )


def assert_markers(context: Context, markers: Sequence[str], said: str) -> None:
    """Exactly these, once each and in order."""
    if context.markers != tuple(markers):
        sent, arrived = " ".join(markers), " ".join(context.markers)
        raise Broken(said, code="history-wrong", sent=sent, arrived=arrived, seen=context.transcript())


def assert_tool_ran_once(thread: Thread) -> None:
    runs = thread.tool_runs
    expect(runs == 1, "tool-miscounted", f"The tool ran {runs} times.", sent="1 call", arrived=f"{runs} runs")


def assert_compacted_once(*turns: Turn) -> None:
    """For turns in which usage passed Codex's limit once."""
    count = sum(turn.compactions for turn in turns)
    said = f"Usage was over Codex's limit once, but it compacted {count} times."
    expect(
        count == 1, "compaction-miscounted", said, sent="usage over the limit", arrived=f"{count} compactions"
    )


def sockets_of(thread_id: str, gateway: Gateway) -> int:
    """How many WebSockets the thread has sent requests on."""
    frames = [call for call in gateway.calls if call.transport == "websocket"]
    return len(
        {call.headers.get("sec-websocket-key") for call in frames if call.headers["thread-id"] == thread_id}
    )


def assert_own_credentials(scenario: Scenario) -> None:
    """The invariant looks for these everywhere. Here they name the cause of a turn that was refused."""
    login, (official, relay) = scenario.login, scenario.providers
    foreign = [
        (relay, "login's token", login.access_tokens),
        (relay, "login's account", [login.account_id]),
        (official, "relay's key", [account.key for account in relay.accounts]),
    ]
    for provider, name, secrets in foreign:
        for header, value in (each for exchange in provider.exchanges for each in exchange.headers.items()):
            said = f"The {name} reached the {provider.name} provider."
            place = f"to a provider, in the {header.lower()} header"
            expect(not any(secret in value for secret in secrets), "credential-leaked", said, place=place)


async def until_a_turn_works(scripted: Scripted, gateway: Gateway) -> None:
    """A gateway may rest a provider for a moment. A success also resets its count of failures in a row."""
    gateway.provider.will(say("ANSWER-2", to="ASK-2").always())
    while True:
        thread = await scripted.start_thread(via=gateway)
        turn = await thread.try_turn("ASK-2")
        await thread.disconnect()
        if turn.completed:
            return assert_answered(turn, "ANSWER-2")
        await asyncio.sleep(POLL_SECONDS)
