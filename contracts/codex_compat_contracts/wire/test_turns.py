import asyncio
from collections.abc import Sequence

from codex_compat.api import (
    Client,
    Codex,
    Gate,
    Gateway,
    Provider,
    Scripted,
    Snapshot,
    Thread,
    contract,
    expect,
    premise,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import (
    LARGE_SEAL_BYTES,
    assert_answered,
    assert_markers,
    assert_tool_ran_once,
    first_turn,
    opening_turn,
)

THREADS = 4


@contract("WIRE.turn", rules=["turns"])
async def test_turn(client: Client, gateway: Gateway, official: Provider, snapshot: Snapshot) -> None:
    """A question reaches the model, its answer reaches the user, and the next turn holds both."""
    official.will(say("ANSWER-1"), say("ANSWER-2"))
    thread = await client.start_thread(via=gateway)

    assert_answered(await thread.turn("ASK-1"), "ANSWER-1")
    assert_answered(await thread.turn("ASK-2"), "ANSWER-2")

    assert official.last_context == snapshot


@contract("WIRE.tool-runs-once", rules=["turns"])
async def test_tool_runs_once(
    client: Client, gateway: Gateway, official: Provider, snapshot: Snapshot
) -> None:
    """A tool call runs exactly once, and the model gets its result. A second run repeats its side effects."""
    thread = await client.start_thread(via=gateway)
    official.will(run_tool(printing="TOOL-1"), say("ANSWER-1"))

    assert_answered(await thread.turn("ASK-1"), "ANSWER-1")

    assert_tool_ran_once(thread)
    assert official.last_context == snapshot


@contract("WIRE.parallel-tool-calls", rules=["turns"])
async def test_parallel_tool_calls(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Two calls in one response both run, and each result goes back under its own call.

    Crossed results make the model act on the wrong command's output.
    """
    official.will(
        say("ANSWER-1") + run_tool(printing="TOOL-1") + run_tool(printing="TOOL-2"), say("ANSWER-2")
    )
    thread = await scripted.start_thread(via=gateway)

    assert_answered(await thread.turn("ASK-1"), "ANSWER-1", "ANSWER-2")

    context = official.last_context
    results = {entry.call_id: entry.markers for entry in context.of_kind("tool result")}
    by_call = [results.get(call.call_id) for call in context.of_kind("tool call")]
    expect(
        by_call == [("TOOL-1",), ("TOOL-2",)],
        "history-wrong",
        f"The two calls came back with the results {by_call}.",
        sent="TOOL-1 TOOL-2",
        arrived=by_call,
    )


@contract("WIRE.reasoning-returns-to-issuer", protocol="responses", rules=["seals"])
async def test_reasoning_returns_to_issuer(
    codex: Codex, gateway: Gateway, official: Provider, snapshot: Snapshot
) -> None:
    """On one provider, encrypted reasoning comes back with the history, also when Codex resends all of it.

    Without it the model loses its train of thought at every tool call.
    """
    official.settings.seal_bytes = LARGE_SEAL_BYTES
    official.will(
        think("THOUGHT-1", summary=[]) + run_tool(printing="TOOL-1"),
        think("THOUGHT-2", summary=["First this.", "Then that."]) + say("ANSWER-1"),
    )
    thread = await codex.start_thread(via=gateway)
    with premise():
        await thread.turn("ASK-1")

    await thread.resume()
    await thread.turn("ASK-2")

    assert official.last_context == snapshot


@contract("WIRE.ids-work-without-gateway", protocol="responses", rules=["ids"])
async def test_ids_work_without_gateway(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """A thread made through the gateway continues straight on the provider.

    Codex stores the ids that it is given. One with a wrong prefix or length ends the thread for good.
    """
    thread = await codex.start_thread(via=gateway)
    await first_turn(thread, official)

    await thread.resume(via=official)
    turn = await thread.try_turn("ASK-2")

    expect(
        turn.completed,
        "ids-invalid",
        f"The provider refused the history that the gateway had given Codex: {turn.error}",
        arrived=turn.error,
    )


@contract("WIRE.repeated-question-is-asked-again", rules=["turns"])
async def test_repeated_question(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """The same request sent twice gets a new answer, or a user who retries a bad answer gets it back."""
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official)
    official.will(say("ANSWER-2"))

    thread.history.clear()

    assert_answered(await thread.turn("ASK-1"), "ANSWER-2")


@contract("WIRE.concurrent-threads-never-cross", rules=["turns"])
async def test_concurrent_threads(client: Client, gateway: Gateway, official: Provider) -> None:
    """Threads that stream at once each get their own answers and history, as Codex's subagents need."""
    threads = await asyncio.gather(*(client.start_thread(via=gateway) for _ in range(THREADS)))
    await assert_never_cross(threads, official)


@contract("WIRE.threads-of-one-session", rules=["turns"])
async def test_threads_of_one_session(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A thread and its sub-agents stream at once, though they share a `session-id` and a `prompt_cache_key`.

    A gateway that knows a conversation by either lets each of them cut off or overwrite the others.
    """
    parent, *children = [await scripted.start_thread(via=gateway) for _ in range(THREADS)]
    for child in children:
        lineage = {"x-codex-parent-thread-id": parent.id, "x-openai-subagent": "collab_spawn"}
        ids = {"thread_id": child.id, "session_id": parent.id}
        child.headers = {"session-id": parent.id, **lineage}
        child.fields = {"prompt_cache_key": parent.id, "client_metadata": ids | lineage}

    await assert_never_cross([parent, *children], official)


async def assert_never_cross(threads: Sequence[Thread], official: Provider) -> None:
    numbers = range(1, THREADS + 1)
    gates = [Gate() for _ in numbers]
    official.will(*(say(f"ANSWER-{n}", to=f"ASK-{n}").held(gates[n - 1]) for n in numbers))

    turns = [thread.begin(f"ASK-{n}") for n, thread in zip(numbers, threads, strict=True)]
    for turn, gate in zip(turns, gates, strict=True):
        await turn.reaches(gate.reached, "A turn did not reach the provider while others were streaming")
    for gate in reversed(gates):
        gate.release()

    for n, turn, thread in zip(numbers, turns, threads, strict=True):
        assert_answered(await turn.finish(), f"ANSWER-{n}")
        await thread.turn(f"AGAIN-{n}")
        seen = official.last_context
        said = f"For thread {n} the model saw {seen.markers}."
        assert_markers(seen, (f"ASK-{n}", f"ANSWER-{n}", f"AGAIN-{n}"), said)
