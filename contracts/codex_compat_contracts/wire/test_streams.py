from codex_compat.api import (
    AWKWARD_TEXT,
    Broken,
    Client,
    Framing,
    Gate,
    Gateway,
    Provider,
    Scripted,
    Turn,
    contract,
    expect,
    failure,
    premise,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import HISTORY, answered_turn, assert_answered, assert_markers
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.streaming import EARLY_DELTAS, LONG_ANSWER, until_shown

LEGAL_STREAMS = {
    "CRLF line ends": say("ANSWER-1").framed(Framing(newline=b"\r\n")),
    "no event: lines": say("ANSWER-1").framed(Framing(event_lines=False)),
    "no space after data:": say("ANSWER-1").framed(Framing(space=False)),
    "comment lines": say("ANSWER-1").framed(Framing(comments=True)),
    "a final [DONE]": say("ANSWER-1").framed(Framing(done=True)),
    "an end marked by closing the connection": say("ANSWER-1").framed(Framing(chunked=False)),
}
LEGAL_RESPONSES_STREAMS = {
    "an empty output in response.completed": say("ANSWER-1").with_response(output=[]),
    "an event of an unknown type": say("ANSWER-1").with_events({"type": "keepalive"}),
    "no Content-Type": say("ANSWER-1").framed(Framing(labelled=False)),
    "an event before response.created": (
        say("ANSWER-1").with_events(samples.RATE_LIMIT_EVENT).in_form("events-first")
    ),
    "a time with a fraction": say("ANSWER-1").with_response(created_at=1785990796.0),
    # Last, since a gateway may rest the account afterwards.
    "a notice that the plan is used up": say("ANSWER-1").with_events(samples.PLAN_USED_UP_EVENT).always(),
}
# A gateway that searches the bytes of a stream for errors finds them here.
ABOUT_ERRORS = (
    'ANSWER-1 Handle {"type":"error"} and response.failed: server_is_overloaded, usage_limit_reached, '
    "rate_limit_exceeded, insufficient_quota, context_length_exceeded, invalid_encrypted_content, "
    "previous_response_not_found, 401 Unauthorized and 429 Too Many Requests."
)


def assert_streamed(turn: Turn, text: str, said: str) -> None:
    expect(
        turn.streamed == text, "wrong-answer", said, place="non-ASCII text", sent=text, arrived=turn.streamed
    )


async def assert_shown_early(client: Client, gateway: Gateway, framing: Framing, place: str) -> None:
    gateway.provider.will(say(LONG_ANSWER).framed(framing).held(gate := Gate(count=EARLY_DELTAS)))
    running = (await client.start_thread(via=gateway)).begin("ASK-1")

    await until_shown(running, gate, place=place)
    gate.release()

    assert_answered(await running.finish(), LONG_ANSWER)


@contract("WIRE.stream-is-not-buffered", rules=["streams"])
async def test_stream_is_not_buffered(client: Client, gateway: Gateway) -> None:
    """Text reaches the client while the provider still holds back the rest.

    Behind a buffer the user sees nothing for minutes, and Codex's idle timeout fails long answers.
    """
    await assert_shown_early(client, gateway, Framing(), "text")


@contract(
    "WIRE.unlabelled-stream-is-not-buffered", protocol="responses", transports=["http"], rules=["streams"]
)
async def test_unlabelled_stream_is_not_buffered(client: Client, gateway: Gateway) -> None:
    """A stream without a Content-Type, as the ChatGPT backend sends it, also arrives as it is written.

    Codex reads it as a stream because it asked for one.
    """
    await assert_shown_early(client, gateway, Framing(labelled=False), "a stream with no Content-Type")


@contract("WIRE.reasoning-is-not-buffered", protocol="responses", rules=["streams"])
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
    refused, forms = [], LEGAL_STREAMS | ({} if official.bridged else LEGAL_RESPONSES_STREAMS)
    for form, reply in forms.items():
        official.clear_script()
        official.will(reply)
        turn = await (await scripted.start_thread(via=gateway)).try_turn("ASK-1")
        if not (turn.completed and turn.answers == ["ANSWER-1"]):
            said = f"A stream with {form} did not arrive as a complete answer."
            refused.append(failure("request-failed", said, place=f"a stream with {form}", arrived=turn.error))
    if len(refused) == len(forms):
        # The forms are not to blame where nothing works, so the traffic gives these their place.
        with premise():
            raise Broken(refused[0].message, failures=[failure(each.code, each.message) for each in refused])
    if refused:
        raise Broken("\n".join(each.message for each in refused), failures=refused)


@contract("WIRE.completion-is-not-held-back", protocol="responses", rules=["streams"])
async def test_completion_is_not_held_back(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A turn ends with `response.completed`, even where the provider keeps the stream open after it."""
    official.will(say("ANSWER-1").held(Gate("response.completed")))

    assert_answered(await (await scripted.start_thread(via=gateway)).turn("ASK-1"), "ANSWER-1")


@contract("WIRE.history-outlasts-empty-output", protocol="responses", rules=["streams"])
async def test_history_outlasts_empty_output(
    scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """A thread keeps its calls and answers where `response.completed` repeats no output, as on the ChatGPT backend.

    A gateway that takes its history from there makes the model call the same tool again and again.
    """
    official.will(*(each.with_response(output=[]) for each in (run_tool(printing="TOOL-1"), say("ANSWER-1"))))
    thread = await scripted.start_thread(via=gateway)

    assert_answered(await thread.turn("ASK-1"), "ANSWER-1")
    await answered_turn(thread, official, 2)

    seen = official.last_context
    assert_markers(seen, [*HISTORY, "ASK-2"], f"The model saw the history as {seen.markers}.")


@contract("WIRE.talk-of-errors-is-no-error", protocol="responses", rules=["streams"])
async def test_talk_of_errors_is_no_error(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """An answer that quotes error codes arrives like any other, as when the user works on an API client."""
    official.will(say(ABOUT_ERRORS).always())

    assert_answered(await (await scripted.start_thread(via=gateway)).turn("ASK-1"), ABOUT_ERRORS)
