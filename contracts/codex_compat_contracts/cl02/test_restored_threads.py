"""One thread moves between providers with its compacted history."""

import asyncio

from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Scenario,
    Snapshot,
    assert_knows,
    contract,
)
from codex_compat_contracts.restore_stories import (
    RESTORED,
    assert_history,
    continue_on_relay,
    exchange,
    is_answer,
    native_thread,
)
from codex_compat_contracts.stories import compacted_turn


@contract("CL02.websocket-continuation", needs=["restore"], transports=["websocket"])
async def test_websocket_continuation(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """A switch behind an open WebSocket restores the same point as HTTP does, and changes no byte of history.

    The frame after the switch holds only the new question, so the seal is nowhere in sight.
    """
    thread = await native_thread(scenario)
    await thread.resume(via=gateway)
    await exchange(scenario, thread, 2)
    before = thread.native.path.read_bytes()

    await gateway.switch_to(relay)
    await exchange(scenario, thread, 3)

    assert relay.last_context == snapshot
    assert thread.native.path.read_bytes().startswith(before), (
        "The history that Codex had written was changed."
    )
    answers = sum(map(is_answer, thread.native.lines()))
    assert answers <= 3, "Restored answers were written into Codex's history again."


@contract("CL02.there-and-back", needs=["restore"])
async def test_there_and_back(
    codex: Codex,
    gateway: Gateway,
    official: Provider,
    relay: Provider,
    scenario: Scenario,
    snapshot: Snapshot,
) -> None:
    """In one Codex process a compacted thread goes from A to B and back, where A gets its own seal again."""
    thread = await codex.start_thread(via=gateway)
    await compacted_turn(thread, official)

    await gateway.switch_to(relay)
    await exchange(scenario, thread, 2)
    await gateway.switch_to(official)
    await exchange(scenario, thread, 3)

    assert_history(relay.last_context, RESTORED)
    assert official.last_context == snapshot


@contract("CL02.there-and-back-reopened", needs=["restore"], transports=["http"])
async def test_there_and_back_reopened(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """The same journey works with Codex reopened before each step, and the gateway restarted on the way."""
    thread = await native_thread(scenario)
    assert_history(await continue_on_relay(scenario, thread), RESTORED)

    await gateway.restart()
    await gateway.switch_to(official)
    await thread.resume()
    await exchange(scenario, thread, 3)

    assert official.last_context == snapshot
    assert thread.tool_runs == 1, f"The tool ran {thread.tool_runs} times."


@contract("CL02.compact-again-after-switch", needs=["restore"])
async def test_compact_again_after_switch(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """A restored thread can be compacted on the relay, and both providers then know all of it."""
    thread = await native_thread(scenario)
    await continue_on_relay(scenario, thread)

    await thread.compact()
    await exchange(scenario, thread, 3)
    await gateway.switch_to(official)
    await exchange(scenario, thread, 4)

    # The first seal is the official provider's own, so it may get that or the history behind it.
    assert_knows(relay, [*RESTORED, "ANSWER-2", "ASK-3"])
    assert_knows(official, [*RESTORED, "ANSWER-2", "ASK-3", "ANSWER-3", "ASK-4"])
    assert official.last_context.markers.count("ANSWER-1") == 1, "The history came back more than once."


@contract("CL02.threads-never-cross", needs=["restore"], transports=["http"])
async def test_threads_never_cross(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """Two threads that are restored at the same time each get their own history and none of the other's."""
    threads = {number: await codex.start_thread(via=official) for number in (1, 2)}
    for number, thread in threads.items():
        await exchange(scenario, thread, number)
        await thread.compact()
    await gateway.switch_to(relay)
    for thread in threads.values():
        await thread.resume(via=gateway)

    await asyncio.gather(*(exchange(scenario, thread, number * 10) for number, thread in threads.items()))

    for number in threads:
        asked = [r.context for r in relay.requests if f"ASK-{number * 10}" in r.context.markers]
        assert_history(asked[-1], (f"ASK-{number}", f"ANSWER-{number}", f"ASK-{number * 10}"))


@contract("CL02.switch-with-trace", needs=["trace", "hot-switch"])
async def test_switch_with_trace(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """With Trace on, a switch keeps the listener, the thread and the model, and each turn names its provider."""
    await gateway.trace.turn_on()
    thread = await codex.start_thread(via=gateway)
    await exchange(scenario, thread, 1)
    listener = gateway.route().base_url

    await gateway.switch_to(relay)
    assert gateway.route().base_url == listener, "The switch moved the gateway to another address."
    await exchange(scenario, thread, 2)

    assert_history(relay.last_context, ("ASK-1", "ANSWER-1", "ASK-2"))
    before, after = (provider.last_request.body["model"] for provider in (official, relay))
    assert after == before, f"The switch changed the model from {before} to {after}."
    for marker, provider in (("ASK-1", official), ("ASK-2", relay)):
        named = (await gateway.trace.record_of(marker)).providers
        assert named == (provider.name,), f"{provider.name} got {marker}, but Trace names {list(named)}."
