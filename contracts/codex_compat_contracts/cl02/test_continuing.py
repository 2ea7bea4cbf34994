from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Scenario,
    Snapshot,
    contract,
    premise,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import (
    assert_answered,
    assert_tool_ran_once,
    compacted_turn,
    continue_or_fail_visibly,
    control_turn,
    first_turn,
)


@contract("CL02.resume-after-reopen", rules=["G2"])
async def test_resume_after_reopen(
    codex: Codex, gateway: Gateway, official: Provider, snapshot: Snapshot
) -> None:
    """After Codex is closed and opened again, a thread continues with its history and reruns no tool."""
    thread = await codex.start_thread(via=gateway)
    await first_turn(thread, official)

    await thread.resume()
    await thread.turn("ASK-2")

    assert official.last_context == snapshot
    assert_tool_ran_once(thread)


@contract("CL02.plain-history-follows-switch", rules=["G2"])
async def test_plain_history_follows_switch(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, snapshot: Snapshot
) -> None:
    """A thread with nothing sealed in it continues on the new provider with its whole history."""
    thread = await codex.start_thread(via=gateway)
    await first_turn(thread, official)

    await gateway.switch_to(relay)
    await thread.turn("ASK-2")

    assert relay.last_context == snapshot


@contract("CL02.history-never-lost-silently", rules=["G4"])
async def test_history_never_lost_silently(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """After a switch, history that was compacted through the gateway arrives, or the turn fails visibly.

    A model that answers without it contradicts its own earlier work, and the user cannot tell why.
    """
    thread = await codex.start_thread(via=gateway)
    await compacted_turn(thread, official)

    await gateway.switch_to(relay)
    await control_turn(codex, gateway)

    await continue_or_fail_visibly(thread, scenario)


@contract("CL02.older-history-never-lost-silently", protocol="responses", rules=["G4"])
async def test_older_history_never_lost_silently(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """On a relay, history that was compacted before the gateway existed arrives, or the turn fails visibly."""
    thread = await codex.start_thread(via=official)
    await compacted_turn(thread, official)

    await gateway.switch_to(relay)
    await thread.resume(via=gateway)
    await control_turn(codex, gateway)

    await continue_or_fail_visibly(thread, scenario)


@contract("CL02.foreign-reasoning-costs-no-history", rules=["G4"])
async def test_foreign_reasoning_costs_no_history(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """Another provider's encrypted reasoning may be dropped or rejected, but the items around it stay."""
    official.will(think("THOUGHT-1") + run_tool(printing="TOOL-1"), think("THOUGHT-2") + say("ANSWER-1"))
    thread = await codex.start_thread(via=gateway)
    with premise():
        assert_answered(await thread.turn("ASK-1"), "ANSWER-1")

    await gateway.switch_to(relay)
    await control_turn(codex, gateway)

    await continue_or_fail_visibly(thread, scenario)
