from codex_compat.api import (
    Codex,
    Gate,
    Gateway,
    Provider,
    Scenario,
    Scripted,
    Thread,
    contract,
    premise,
    say,
)
from codex_compat_contracts.stories import assert_answered, opening_turn
from codex_compat_contracts.wire.streaming import EARLY_DELTAS, LONG_ANSWER, until_shown


async def assert_leaving_cancels(thread: Thread, scenario: Scenario, gate: Gate, moment: str) -> None:
    scenario.official.will(say(LONG_ANSWER).held(gate))
    running = thread.begin("ASK-1")
    with premise():
        await running.reaches(gate.reached, "The request did not reach the provider")
        if gate.after:
            await until_shown(running, gate)

    await thread.interrupt(running)

    missing = "The client left, but the gateway did not cancel its request to the provider"
    async with scenario.within(missing, code="not-cancelled", place=moment):
        await gate.abandoned.wait()


@contract("WIRE.leaving-cancels-upstream", rules=["cancelling"])
async def test_leaving_cancels_upstream(scripted: Scripted, gateway: Gateway, scenario: Scenario) -> None:
    """When the client leaves in mid-stream, the provider's work is cancelled, or the user pays for all of it."""
    thread = await scripted.start_thread(via=gateway)
    await assert_leaving_cancels(thread, scenario, Gate(dripping=True), "in mid-stream")


@contract("WIRE.leaving-cancels-stalled-upstream", rules=["cancelling"])
async def test_leaving_cancels_stalled(scripted: Scripted, gateway: Gateway, scenario: Scenario) -> None:
    """A client that leaves while the provider is silent cancels the request too.

    A model can reason for minutes without sending a byte, and that is billed.
    """
    thread = await scripted.start_thread(via=gateway)
    await assert_leaving_cancels(thread, scenario, Gate(count=EARLY_DELTAS), "in mid-stream")


@contract("WIRE.leaving-cancels-unanswered-request", rules=["cancelling"])
async def test_leaving_cancels_unanswered(scripted: Scripted, gateway: Gateway, scenario: Scenario) -> None:
    """A client that leaves before the provider's first byte cancels the request, or a whole answer is billed."""
    thread = await scripted.start_thread(via=gateway)
    await assert_leaving_cancels(thread, scenario, Gate(after=None), "before the first byte")

    # A later turn finds connections that are open already, and a gateway may treat those differently.
    await opening_turn(thread, gateway.provider, 2)
    await assert_leaving_cancels(thread, scenario, Gate(after=None), "before the first byte")


@contract("WIRE.turn-after-interrupt", rules=["cancelling"])
async def test_turn_after_interrupt(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """After the user interrupts a turn, the next one gets its own answer and none of the old one."""
    official.will(
        say(LONG_ANSWER, to="ASK-1").held(gate := Gate(count=EARLY_DELTAS)), say("ANSWER-2", to="ASK-2")
    )
    thread = await codex.start_thread(via=gateway)
    running = thread.begin("ASK-1")
    with premise():
        await until_shown(running, gate)
    await thread.interrupt(running)
    await running.finish()
    gate.release()

    assert_answered(await thread.turn("ASK-2"), "ANSWER-2")
