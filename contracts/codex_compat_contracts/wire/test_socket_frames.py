from codex_compat.api import Codex, Gate, Gateway, Provider, Reply, contract, expect, say
from codex_compat_contracts.stories import assert_answered, assert_markers, opening_turn

# Going away, a policy, a message too big, an error, a restart, an overload.
CLOSE_CODES = (1000, 1001, 1008, 1009, 1011, 1012, 1013)


async def assert_ponged(gateway: Gateway, moment: str) -> None:
    """A gateway that keeps no socket to its provider has nothing to answer."""
    pongs = await gateway.provider.ping(gateway.profile.deadline_seconds)
    said = f"The provider's ping {moment} got no pong, so it closed the socket."
    expect(all(pongs), "lost", said, place="frames[ping]", sent=f"a ping {moment}", arrived="no pong")


@contract("WIRE.pings-are-answered", protocol="responses", transports=["websocket"], rules=["websocket"])
async def test_pings_are_answered(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """The provider's pings get their pongs, between turns and during one, and do not disturb the answer.

    It closes a socket that stays mute, so a long think fails, or the next turn sends the whole history again.
    """
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official)
    await assert_ponged(gateway, "between turns")

    official.will(say("ANSWER-2 comes after a ping.").held(gate := Gate()))
    running = thread.begin("ASK-2")
    await running.reaches(gate.reached, "The provider was not asked")
    await assert_ponged(gateway, "during an answer")
    gate.release()

    assert_answered(await running.finish(), "ANSWER-2 comes after a ping.")


@contract("WIRE.closed-socket-recovers", protocol="responses", transports=["websocket"], rules=["websocket"])
async def test_closed_socket_recovers(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """With whichever code the provider closes a socket on a request, the turn is tried again and succeeds.

    Codex reconnects on any close. It waits for five minutes if its own socket stays open, and gives up on a 400.
    """
    for number, code in enumerate(CLOSE_CODES, 1):
        official.will(Reply().closed(code, "Scripted close.", after="start"), say(f"ANSWER-{number}"))
        thread = await codex.start_thread(via=gateway)
        codex.allow_fallback()

        assert_answered(await thread.turn(f"ASK-{number}"), f"ANSWER-{number}")

        assert_markers(official.last_context, [f"ASK-{number}"], "The repeated request was not the same.")
