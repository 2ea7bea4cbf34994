"""What a gateway leaks at each bad ending shows only after many."""

from collections.abc import Awaitable, Callable

from codex_compat.api import (
    Broken,
    Gate,
    Gateway,
    Provider,
    Reply,
    Scenario,
    Scripted,
    Thread,
    contract,
    premise,
    refuse,
    say,
)
from codex_compat_contracts.stories import UNFINISHED, control_turn, until_a_turn_works

TIMES = 12

Ending = Callable[[Thread, Provider], Awaitable[None]]


def provider_sends(reply: Reply) -> Ending:
    async def end(thread: Thread, provider: Provider) -> None:
        provider.will(reply.always())
        await thread.try_turn("ASK-1")

    return end


async def client_leaves(thread: Thread, provider: Provider) -> None:
    provider.will(say(UNFINISHED).held(gate := Gate(dripping=True)))
    running = thread.begin("ASK-1")
    await running.reaches(gate.reached, "The request did not reach the provider")
    await thread.interrupt(running)
    gate.release()


ENDINGS = {
    "cut streams": provider_sends(say(UNFINISHED).ended("cut")),
    "reset streams": provider_sends(say(UNFINISHED).ended("reset")),
    "failed streams": provider_sends(say(UNFINISHED).ended("failed", code="invalid_prompt")),
    "refusals": provider_sends(refuse(400, "invalid_value")),
    "clients that left": client_leaves,
}


@contract("WIRE.wear", rules=["wear"])
async def test_wear(scripted: Scripted, gateway: Gateway, official: Provider, scenario: Scenario) -> None:
    """After a dozen each of cut, reset and failed streams, refusals and clients that left, a turn still works.

    A slot, lock or connection that one bad ending does not give back stops the gateway after an hour's use.
    """
    await control_turn(scripted, gateway)

    for name, end in ENDINGS.items():
        for count in range(TIMES):
            official.clear_script()
            thread = await scripted.start_thread(via=gateway)
            # How one such ending reaches the client is the claim of other contracts.
            with premise():
                await end(thread, official)
            await thread.disconnect()
            official.clear_script()
            missing = f"After {count + 1} {name}, no turn worked"
            try:
                async with scenario.within(missing, code="worn-out", place=name):
                    await until_a_turn_works(scripted, gateway)
            except Broken:
                scenario.restart_afterwards()
                raise
