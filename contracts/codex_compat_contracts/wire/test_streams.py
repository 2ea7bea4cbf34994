from collections.abc import Callable

from codex_compat.api import (
    Broken,
    Client,
    Codex,
    Framing,
    Gate,
    Gateway,
    Provider,
    Reply,
    RunningTurn,
    Scenario,
    Scripted,
    Thread,
    Turn,
    contract,
    expect,
    failure,
    premise,
    say,
    think,
)
from codex_compat_contracts.stories import assert_answered, control_turn, opening_turn
from codex_compat_contracts.wire.samples import AWKWARD_TEXT

LONG_ANSWER = "ANSWER-1" + " goes on and on," * 8
# A gateway that regroups deltas may hold back the last few, so several go out before a gate.
EARLY_DELTAS = 5
NO_TEXT = "No text reached the client while the provider was still writing"
STOPS_EARLY = "a stream that stops early"
LAST_ITEM = "response.output_item.done"

LEGAL_STREAMS = {
    "CRLF line ends": say("ANSWER-1").framed(Framing(newline=b"\r\n")),
    "no event: lines": say("ANSWER-1").framed(Framing(event_lines=False)),
    "no space after data:": say("ANSWER-1").framed(Framing(space=False)),
    "comment lines": say("ANSWER-1").framed(Framing(comments=True)),
    "a final [DONE]": say("ANSWER-1").framed(Framing(done=True)),
    "an end marked by closing the connection": say("ANSWER-1").framed(Framing(chunked=False)),
    "an empty output in response.completed": say("ANSWER-1").with_response(output=[]),
    "an event of an unknown type": say("ANSWER-1").with_events({"type": "keepalive"}),
}


async def until_shown(
    running: RunningTurn,
    gate: Gate,
    shown: Callable[[Turn], object] = lambda turn: turn.streamed,
    missing: str = NO_TEXT,
    place: str = "text",
) -> None:
    """Wait for the client to get what the provider wrote before this gate."""
    try:
        await running.until(shown, missing, code="stream-buffered", place=place)
    except Broken as broken:
        [found] = broken.failures
        if gate.reached.is_set() or found.code != "stream-buffered":
            raise
        # The provider never got that far, so nothing was held back.
        with premise():
            broken.failures = (failure("hang", found.message),)
            raise


def assert_streamed(turn: Turn, text: str, said: str) -> None:
    expect(
        turn.streamed == text, "wrong-answer", said, place="non-ASCII text", sent=text, arrived=turn.streamed
    )


@contract("WIRE.stream-is-not-buffered", rules=["streams"])
async def test_stream_is_not_buffered(client: Client, gateway: Gateway, official: Provider) -> None:
    """Text reaches the client while the provider still holds back the rest.

    Behind a buffer the user sees nothing for minutes, and Codex's idle timeout fails long answers.
    """
    official.will(say(LONG_ANSWER).held(gate := Gate(count=EARLY_DELTAS)))
    running = (await client.start_thread(via=gateway)).begin("ASK-1")

    await until_shown(running, gate)
    gate.release()

    assert_answered(await running.finish(), LONG_ANSWER)


@contract("WIRE.reasoning-is-not-buffered", rules=["streams"])
async def test_reasoning_is_not_buffered(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A reasoning summary reaches the client before the answer begins. It is all that the user sees for minutes."""
    gate = Gate("response.reasoning_summary_text.delta", count=EARLY_DELTAS)
    official.will((think("THOUGHT-1", summary=["Still weighing it. " * 8]) + say("ANSWER-1")).held(gate))
    running = (await scripted.start_thread(via=gateway)).begin("ASK-1")

    await until_shown(
        running,
        gate,
        lambda turn: any(event["type"] == gate.after for event in turn.notifications),
        "No reasoning reached the client while the provider was still thinking",
        "reasoning",
    )
    gate.release()

    assert_answered(await running.finish(), "ANSWER-1")


@contract("WIRE.split-character", rules=["streams"])
async def test_split_character(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A character that is split between two reads arrives whole, so Chinese text and code stay intact."""
    text = f"{LONG_ANSWER} until 汉字 follows."
    official.will(say(text).held(gate := Gate(count=EARLY_DELTAS, inside="汉")))
    running = (await scripted.start_thread(via=gateway)).begin("ASK-1")

    # Once any text is through, the gateway has read up to the middle of the character.
    with premise():
        await until_shown(running, gate)
    gate.release()

    turn = await running.finish()
    assert_streamed(turn, text, f"The deltas add up to {turn.streamed!r}.")
    assert_answered(turn, text)


@contract("WIRE.chunks-split-anywhere", rules=["streams"])
async def test_chunks_split_anywhere(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A stream in chunks of a few bytes, with any character in its text, arrives unchanged."""
    text = f"ANSWER-1 {AWKWARD_TEXT}"
    official.will(say(text).framed(Framing(chunk_bytes=7)))

    turn = await (await scripted.start_thread(via=gateway)).turn("ASK-1")

    assert_streamed(turn, text, f"The deltas add up to {turn.streamed!r:.300}.")
    assert_answered(turn, text)


@contract("WIRE.large-event", rules=["streams"])
async def test_large_event(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """One event of 1.5 MB arrives, as a generated image or a large patch needs."""
    text = "汉字 and more. " * 90_000
    official.will(say(text))

    turn = await (await scripted.start_thread(via=gateway)).turn("ASK-1")

    expect(
        turn.answers == [text],
        "wrong-answer",
        "The large answer arrived cut or changed.",
        place="a large event",
        sent=f"{len(text)} characters",
        arrived=f"{sum(map(len, turn.answers))} characters",
    )


@contract("WIRE.legal-streams-are-accepted", rules=["streams"])
async def test_legal_streams_are_accepted(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Every form of stream that Codex accepts from a provider works through the gateway too."""
    refused = []
    for form, reply in LEGAL_STREAMS.items():
        official.clear_script()
        official.will(reply)
        turn = await (await scripted.start_thread(via=gateway)).try_turn("ASK-1")
        if not (turn.completed and turn.answers == ["ANSWER-1"]):
            said = f"A stream with {form} did not arrive as a complete answer."
            refused.append(failure("request-failed", said, place=f"a stream with {form}", arrived=turn.error))
    if len(refused) == len(LEGAL_STREAMS):
        # The forms are not to blame where nothing works, so the traffic gives these their place.
        with premise():
            raise Broken(refused[0].message, failures=[failure(each.code, each.message) for each in refused])
    if refused:
        raise Broken("\n".join(each.message for each in refused), failures=refused)


@contract("WIRE.completion-is-not-held-back", rules=["streams"])
async def test_completion_is_not_held_back(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A turn ends with `response.completed`, even where the provider keeps the stream open after it."""
    official.will(say("ANSWER-1").held(Gate("response.completed")))

    assert_answered(await (await scripted.start_thread(via=gateway)).turn("ASK-1"), "ANSWER-1")


async def assert_never_complete(
    codex: Codex, gateway: Gateway, broken: Reply, place: str = STOPS_EARLY
) -> None:
    """Real Codex is the judge of what looks complete."""
    codex.allow_fallback()
    gateway.provider.will(broken.always())

    turn = await (await codex.start_thread(via=gateway, retries=0)).try_turn("ASK-1")

    with premise():
        reached = any(request.outcome == "broken" for request in gateway.provider.requests)
        code = "provider-not-reached" if turn.completed else "request-failed"
        expect(reached, code, f"The request never reached the provider's model: {turn.error}")
    expect(
        not turn.completed,
        "broken-shown-complete",
        "The provider's stream broke off, but Codex was told that the answer was complete.",
        place=place,
        sent=place,
        arrived="response.completed",
    )


@contract("WIRE.cut-stream-is-not-complete", rules=["broken-streams"])
async def test_cut_stream(codex: Codex, gateway: Gateway) -> None:
    """A stream that ends early fails the turn. Otherwise the user takes half an answer for the whole."""
    await assert_never_complete(codex, gateway, say(LONG_ANSWER).ended("cut"))


@contract("WIRE.stream-cut-between-items-is-not-complete", rules=["broken-streams"])
async def test_stream_cut_between_items(codex: Codex, gateway: Gateway) -> None:
    """A stream that ends after a whole item but before `response.completed` fails too: more may have been due."""
    await assert_never_complete(
        codex, gateway, (say("ANSWER-1") + say("ANSWER-2")).ended("cut", after=LAST_ITEM)
    )


@contract("WIRE.reset-stream-is-not-complete", rules=["broken-streams"])
async def test_reset_stream(codex: Codex, gateway: Gateway) -> None:
    """A TCP reset in mid-stream fails the turn, and neither hangs it nor completes it."""
    await assert_never_complete(codex, gateway, say(LONG_ANSWER).ended("reset"))


@contract("WIRE.failed-stream-is-not-complete", rules=["broken-streams"])
async def test_failed_stream(codex: Codex, gateway: Gateway) -> None:
    """`response.failed` fails the turn. Codex believes a `response.completed` that is added after it."""
    await assert_never_complete(
        codex, gateway, say(LONG_ANSWER).ended("failed", code="server_error"), "response.failed"
    )


@contract("WIRE.incomplete-stream-is-not-complete", rules=["broken-streams"])
async def test_incomplete_stream(codex: Codex, gateway: Gateway) -> None:
    """`response.incomplete` is not turned into a complete answer."""
    await assert_never_complete(
        codex, gateway, say(LONG_ANSWER).ended("incomplete", code="content_filter"), "response.incomplete"
    )


@contract("WIRE.retry-never-duplicates-output", rules=["broken-streams"])
async def test_retry_never_duplicates(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A gateway that has passed on part of an answer does not add a second attempt to it.

    The user would read the text twice, and a repeated tool call would run twice.
    """
    await control_turn(scripted, gateway)
    official.will(
        say("ANSWER-1").ended("reset", after=LAST_ITEM).held(gate := Gate(LAST_ITEM)), say("ANSWER-2")
    )
    running = (await scripted.start_thread(via=gateway)).begin("ASK-1")
    with premise():
        await until_shown(running, gate)

    gate.release()

    turn = await running.finish()
    # Deltas that a gateway was still regrouping may be lost with the stream.
    expect(
        "ANSWER-1".startswith(turn.streamed),
        "wrong-answer",
        f"One response held the text of two attempts: {turn.streamed!r:.200}.",
        place="two attempts",
        sent="ANSWER-1",
        arrived=turn.streamed,
    )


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
