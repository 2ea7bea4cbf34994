"""As many of each thing as a day's work has. A gateway's caches, queues and lists have limits that few tests meet."""

import asyncio
from functools import reduce
from operator import add

from codex_compat.api import Gate, Gateway, Provider, Scenario, Scripted, contract, expect, run_tool, say
from codex_compat_contracts.stories import (
    answered_turn,
    assert_answered,
    assert_markers,
    control_turn,
    opening_turn,
)
from codex_compat_contracts.wire.sending import assert_completed

# Each lies past the round numbers at which such limits are set.
REQUESTS = 130
MESSAGES = 80
TOOLS = 120
CALLS = 40
THREADS = 40
STREAMS = 24
# A request that has not reached the provider by then is taken to be queued or refused.
QUEUED_SECONDS = 2
# A queue may look for a free slot only every half minute.
PATIENCE_SECONDS = 45


@contract("WIRE.long-session", rules=["amounts"])
async def test_long_session(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """After 130 requests in one thread, and 40 other threads, the model still has all of it once and in order."""
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official, 0)
    known = ["ASK-0", "ANSWER-0"]

    for number in range(1, REQUESTS // 10 + 1):
        results = [f"TOOL-{number}{step}" for step in range(9)]
        official.will(*(run_tool(printing=result) for result in results))
        await answered_turn(thread, official, number)
        known += [f"ASK-{number}", *results, f"ANSWER-{number}"]
    for number in range(100, 100 + THREADS):
        other = await scripted.start_thread(via=gateway)
        await answered_turn(other, official, number)
        await other.disconnect()
    await answered_turn(thread, official, 99)

    seen = official.last_context
    said = f"Of {len(known) + 1} things that were said in a long thread, the model saw {len(seen.markers)}."
    assert_markers(seen, [*known, "ASK-99"], said)


@contract("WIRE.long-answer", rules=["amounts"])
async def test_long_answer(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Thousands of deltas that come at once all arrive. A full queue must make the provider wait."""
    await control_turn(scripted, gateway)
    texts = [
        f"ANSWER-{number}" + "".join(f" w{word:03}" for word in range(200)) for number in range(MESSAGES)
    ]
    official.will(reduce(add, map(say, texts)))

    turn = await (await scripted.start_thread(via=gateway)).turn("ASK-1")

    # Another protocol has one message for all, which a bridge may join in its own way.
    whole = "".join("".join(texts).split())
    for place, text in (
        ("a long answer", "".join(turn.answers)),
        ("the deltas of a long answer", turn.streamed),
    ):
        arrived, said = "".join(text.split()), f"Of {len(whole):,} characters, {place} had other ones."
        expect(arrived == whole, "wrong-answer", said, place=place, arrived=f"{len(arrived):,} characters")


@contract("WIRE.many-tools", rules=["amounts"])
async def test_many_tools(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """The 120 tools of a few MCP servers are all offered, and 40 calls in one response each get their result."""
    await control_turn(scripted, gateway)
    thread = await scripted.start_thread(via=gateway)
    [shell] = thread.request()["tools"]
    others = [
        {**shell, "name": f"look_up_{number}", "description": f"Looks up things of kind {number}."}
        for number in range(TOOLS - 1)
    ]
    assert_completed(await thread.send(thread.request(thread.ask("ASK-1"), tools=[*others, shell])))
    offered = len(official.last_context.tools)
    said = f"Of {TOOLS} tools, the model was offered {offered}."
    expect(
        offered >= TOOLS,
        "lost",
        said,
        place="tools[function]",
        sent=TOOLS,
        arrived=offered,
        severity="critical",
    )

    results = [f"TOOL-{number}" for number in range(CALLS)]
    official.will(reduce(add, (run_tool(printing=result) for result in results)))
    await answered_turn(thread, official, 2)

    assert_markers(
        official.last_context, ["ASK-2", *results], f"Of {CALLS} calls, not each had its result once."
    )


@contract("WIRE.many-streams", rules=["amounts"])
async def test_many_streams(
    scripted: Scripted, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """The 24 streams of a few threads and their sub-agents are all answered. A gateway may queue them.

    Codex does not retry a 429, so a gateway that refuses the next stream ends that turn.
    """
    await control_turn(scripted, gateway)
    held = []
    for number in range(1, STREAMS + 1):
        official.will(say(f"ANSWER-{number}", to=f"ASK-{number}").held(gate := Gate()))
        thread = await scripted.start_thread(via=gateway)
        held.append((gate, thread.begin(f"ASK-{number}", seconds=PATIENCE_SECONDS)))
        try:
            await asyncio.wait_for(gate.reached.wait(), QUEUED_SECONDS)
        except TimeoutError:
            break
    scenario.note("streams at once", str(sum(gate.reached.is_set() for gate, _ in held)))

    for gate, _ in held:
        gate.release()

    for number, (_, running) in enumerate(held, 1):
        turn = await running.finish()
        said = f"With {len(held)} streams open, a turn failed: {turn.error:.400}"
        expect(turn.completed, "request-failed", said, place="many streams at once", arrived=turn.error)
        assert_answered(turn, f"ANSWER-{number}")
