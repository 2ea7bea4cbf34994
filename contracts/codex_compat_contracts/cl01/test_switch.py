from codex_compat.api import Client, Gateway, Provider, assert_knows, assert_never_saw, contract, say
from codex_compat_contracts.stories import assert_answered, opening_turn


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
