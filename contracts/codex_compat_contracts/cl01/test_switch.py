from codex_compat.api import (
    Client,
    Gateway,
    Provider,
    Scenario,
    Scripted,
    assert_knows,
    assert_never_saw,
    contract,
    say,
)
from codex_compat_contracts.stories import (
    answered_turn,
    assert_answered,
    assert_own_credentials,
    control_turn,
    opening_turn,
)


@contract("CL01.switch-reaches-provider", rules=["G1"])
async def test_switch_reaches_provider(
    client: Client, gateway: Gateway, official: Provider, relay: Provider
) -> None:
    """After a switch, an open thread's next turn goes to the new provider with its key, and to no other.

    Otherwise the user keeps paying, and sending code to, the service that they meant to leave.
    """
    relay.will(say("ANSWER-2"))
    thread = await client.start_thread(via=gateway)
    await opening_turn(thread, official)
    assert_never_saw(relay, ["ASK-1"])

    await gateway.switch_to(relay)
    turn = await thread.turn("ASK-2")

    assert_never_saw(official, ["ASK-2"])
    assert_answered(turn, "ANSWER-2")
    assert_knows(relay, ["ASK-2"])  # the relay answers its own key alone


@contract("CL01.switch-back-uses-own-key", rules=["G1"])
async def test_switch_back_uses_own_key(
    scripted: Scripted, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """After a switch to the relay and back, a turn reaches the official provider with nothing of the relay's key."""
    await control_turn(scripted, gateway)
    await gateway.switch_to(relay)
    await control_turn(scripted, gateway)

    await gateway.switch_to(official)

    try:
        await answered_turn(await scripted.start_thread(via=gateway), official, 1)
    finally:
        assert_own_credentials(scenario)
