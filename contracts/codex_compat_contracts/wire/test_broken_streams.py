from codex_compat.api import (
    Codex,
    Gate,
    Gateway,
    Provider,
    Reply,
    Scripted,
    contract,
    expect,
    premise,
    say,
)
from codex_compat_contracts.stories import control_turn
from codex_compat_contracts.wire.streaming import LONG_ANSWER, STOPS_EARLY, until_shown

LAST_ITEM = "response.output_item.done"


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
    # Elsewhere the first item may be a thought that nobody scripted.
    point = "text" if official.bridged else LAST_ITEM
    official.will(say("ANSWER-1").ended("reset", after=point).held(gate := Gate(point)), say("ANSWER-2"))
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
