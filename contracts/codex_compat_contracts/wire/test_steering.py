"""A user who types while the model writes, or presses Escape."""

from codex_compat.api import (
    Client,
    Codex,
    Gate,
    Gateway,
    Provider,
    RunningTurn,
    Scenario,
    Thread,
    assert_knows,
    contract,
    expect,
    premise,
    say,
)
from codex_compat_contracts.catalog_stories import MODEL, record_of_shape
from codex_compat_contracts.stories import (
    UNFINISHED,
    answered_turn,
    assert_answered,
    assert_markers,
    continue_or_fail_visibly,
    sockets_of,
)
from codex_compat_contracts.wire.streaming import until_shown

STEERED = ("ASK-7", "ANSWER-7", "ASK-8", "ANSWER-8")


async def half_answered(thread: Thread, provider: Provider, number: int) -> tuple[RunningTurn, Gate]:
    """ASK-n gets all of ANSWER-n, and then only the start of a second message."""
    gate = Gate(count=12)
    provider.will((say(f"ANSWER-{number}", to=f"ASK-{number}") + say(UNFINISHED)).held(gate))
    running = thread.begin(f"ASK-{number}")
    with premise():
        missing = "No text came while the model was writing"
        await until_shown(running, gate, lambda turn: "PARTIAL" in turn.streamed, missing)
    return running, gate


async def steerable_thread(scenario: Scenario) -> Thread:
    """On a socket, Codex waits for the old answer of a model that it does not know, so the model gets a record."""
    client, gateway = scenario.client, scenario.gateway
    if isinstance(client, Codex) and not gateway.route().model.endswith(MODEL):
        return await client.start_thread(via=gateway, config=await record_of_shape(scenario, lite=True))
    return await client.start_thread(via=gateway)


async def steered_turn(thread: Thread, scenario: Scenario) -> Gate:
    """Give a thread the markers of STEERED."""
    running, gate = await half_answered(thread, scenario.official, 7)
    scenario.official.will(say("ANSWER-8", to="ASK-8"))
    async with scenario.within("The added message was not answered", code="steering-ignored"):
        await thread.steer(running, "ASK-8")
        turn = await running.complete()
    if scenario.official.bridged:
        # Both texts are one message there, which a bridge may give to Codex as far as it came.
        turn.answers = [answer for answer in turn.answers if not answer.startswith("ANSWER-7")]
    assert_answered(turn, *["ANSWER-7"] * (not scenario.official.bridged), "ANSWER-8")
    return gate


@contract("WIRE.steering", rules=["steering"])
async def test_steering(client: Client, gateway: Gateway, official: Provider, scenario: Scenario) -> None:
    """A message that is added to a running turn stops the old answer and gets its own, on the same socket.

    The model keeps the items that it had finished, and not the one that it was writing.
    """
    thread = await steerable_thread(scenario)

    gate = await steered_turn(thread, scenario)

    if not gate.interrupted.is_set():
        missing = "The user steered, but the provider's old answer was not stopped"
        async with scenario.within(missing, code="not-cancelled", place="steering"):
            await gate.abandoned.wait()
    await answered_turn(thread, official, 9)
    context = official.last_context
    if official.bridged:
        assert_knows(official, ["ASK-7", "ASK-8", "ANSWER-8", "ASK-9"])
    else:
        assert_markers(context, [*STEERED, "ASK-9"], f"After steering the model saw {context.markers}.")
    expect(
        sockets_of(thread.id, gateway) <= 1,
        "socket-lost",
        "Steering cost the client its socket, so it sent the whole history again.",
        place="steering",
    )


@contract("CL02.steered-thread-follows-switch", protocol="responses", rules=["steering"])
async def test_steered_thread_follows_switch(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """A thread that was interrupted, steered and compacted reaches the relay as the user had it, or fails visibly.

    A gateway that keeps its own copy of the history must drop from it what Codex dropped.
    """
    thread = await steerable_thread(scenario)
    with premise():
        running, _ = await half_answered(thread, official, 6)
        await thread.interrupt(running)
        await running.finish()
        # An interrupt closes the socket. From here on the compaction continues the chain that was steered.
        await steered_turn(thread, scenario)
        await answered_turn(thread, official, 9)
        await thread.compact()
    await gateway.switch_to(relay)

    answerer = await continue_or_fail_visibly(
        thread, scenario, ["ASK-6", "ANSWER-6", *STEERED, "ASK-9", "ANSWER-9"]
    )

    if answerer:
        seen = answerer.last_context.markers
        said = "The model was given an answer that the user had cut off and Codex had dropped."
        expect(
            "PARTIAL-1" not in seen, "history-wrong", said, place="a discarded answer", arrived=" ".join(seen)
        )
    else:
        said = "The profile claims `restore`, but the thread did not go on."
        expect(
            not gateway.claims("restore"),
            "restore-failed",
            said,
            place="steering and an interrupt in its past",
        )
