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
    expect,
    premise,
)
from codex_compat_contracts.restore_stories import (
    RESTORED,
    assert_history,
    continue_on_relay,
    exchange,
    is_answer,
    native_thread,
)
from codex_compat_contracts.stories import assert_tool_ran_once, compacted_turn, opening_turn


@contract("CL02.websocket-continuation", needs=["restore"], transports=["websocket"], rules=["R5", "R12"])
async def test_websocket_continuation(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """A switch behind an open WebSocket restores the same point as HTTP does, and changes no byte of history.

    The frame after the switch holds only the new question, so the seal is nowhere in sight.
    """
    thread = await native_thread(scenario)
    await thread.resume(via=gateway)
    await opening_turn(thread, gateway.provider, 2)
    before = thread.native.path.read_bytes()

    await gateway.switch_to(relay)
    await exchange(scenario, thread, 3)

    assert relay.last_context == snapshot
    expect(
        thread.native.path.read_bytes().startswith(before),
        "native-files-changed",
        "The history that Codex had written was changed.",
    )
    answers = sum(map(is_answer, thread.native.lines()))
    expect(
        answers <= 3,
        "native-files-changed",
        "Restored answers were written into Codex's history again.",
        sent="3 answers",
        arrived=f"{answers} answers",
    )


@contract("CL02.there-and-back", needs=["restore"], rules=["R1"])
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


@contract("CL02.there-and-back-reopened", needs=["restore"], transports=["http"], rules=["R1"])
async def test_there_and_back_reopened(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """The same journey works with Codex reopened before each step, and the gateway restarted on the way."""
    thread = await native_thread(scenario)
    with premise():
        assert_history(await continue_on_relay(scenario, thread), RESTORED)

    await gateway.restart()
    await gateway.switch_to(official)
    await thread.resume()
    await exchange(scenario, thread, 3)

    assert official.last_context == snapshot
    assert_tool_ran_once(thread)


@contract("CL02.compact-again-after-switch", needs=["restore"], rules=["R1"])
async def test_compact_again_after_switch(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """A restored thread can be compacted on the relay, and both providers then know all of it."""
    thread = await native_thread(scenario)
    with premise():
        await continue_on_relay(scenario, thread)

    await thread.compact()
    await exchange(scenario, thread, 3)
    await gateway.switch_to(official)
    await exchange(scenario, thread, 4)

    # The first seal is the official provider's own, so it may get that or the history behind it.
    assert_knows(relay, [*RESTORED, "ANSWER-2", "ASK-3"])
    assert_knows(official, [*RESTORED, "ANSWER-2", "ASK-3", "ANSWER-3", "ASK-4"])
    expect(
        official.last_context.markers.count("ANSWER-1") == 1,
        "history-wrong",
        "The history came back more than once.",
        place="repeated items",
        arrived=" ".join(official.last_context.markers),
    )


@contract("CL02.threads-never-cross", needs=["restore"], transports=["http"], rules=["R4"])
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


@contract("CL02.switch-with-trace", needs=["trace", "hot-switch"], rules=["T1", "T2"])
async def test_switch_with_trace(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """With Trace on, a switch keeps the listener, the thread and the model, and each turn names its provider."""
    await gateway.trace.turn_on()
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official)
    listener = gateway.route().base_url

    await gateway.switch_to(relay)
    expect(
        gateway.route().base_url == listener,
        "switch-disrupts",
        "The switch moved the gateway to another address.",
        place="the address",
    )
    await exchange(scenario, thread, 2)

    assert_history(relay.last_context, ("ASK-1", "ANSWER-1", "ASK-2"))
    before, after = (provider.last_request.body["model"] for provider in (official, relay))
    expect(
        after == before,
        "switch-disrupts",
        f"The switch changed the model from {before} to {after}.",
        place="the model",
        sent=before,
        arrived=after,
    )
    for marker, provider in (("ASK-1", official), ("ASK-2", relay)):
        named = (await gateway.trace.record_of(marker)).providers
        expect(
            named == (provider.name,),
            "trace-wrong",
            f"{provider.name} got {marker}, but Trace names {list(named)}.",
            place="the provider",
            sent=provider.name,
            arrived=list(named),
        )
