"""Long thinks. These cases share the providers, so each reply is bound to its thread."""

import asyncio
from dataclasses import replace

from codex_compat.api import (
    Broken,
    Codex,
    CodexThread,
    Gate,
    Gateway,
    Provider,
    RunningTurn,
    Scenario,
    Scripted,
    Silence,
    compaction,
    contract,
    expect,
    premise,
    recall,
    say,
)
from codex_compat_contracts.stories import UNFINISHED, assert_answered, assert_markers, sockets_of
from codex_compat_contracts.wire.sending import send_to_compact_route

COMPACTS_AT = 50_000
BY_ROUTE = "ROUTE-1"


async def quiet_thread(scenario: Scenario, **config: object) -> CodexThread:
    # Not every provider pings, and a ping would break the silence.
    scenario.official.settings.ping_seconds = None
    return await scenario.codex.start_thread(via=scenario.gateway, config=config)


async def think_in_silence(scenario: Scenario, gate: Gate, place: str) -> None:
    thread = await quiet_thread(scenario)
    scenario.official.will(say(UNFINISHED).in_thread(thread.id).held(gate))
    await outlast_silence(scenario, thread.begin("ASK-1"), gate, place)


def hold_compaction(provider: Provider, gate: Gate, *, by_route: bool) -> None:
    """A compaction has no last words by which to find its thread, so a marker tells the two kinds apart."""
    for will, reply in ((provider.will_compact, compaction()), (provider.will_summarise, recall())):
        will(
            replace(reply.held(gate), when=lambda request: (BY_ROUTE in request.context.markers) == by_route)
        )


async def outlast_silence(scenario: Scenario, running: RunningTurn, gate: Gate, place: str) -> None:
    with premise():
        await running.reaches(gate.reached, "The request did not reach the provider")

    lasted = await scenario.silence.wait(unless=gate.abandoned)

    gate.release()
    said, sent = (
        "The model was silent, and the turn did not wait for it.",
        f"{scenario.silence.seconds:g} s of silence",
    )
    expect(
        not gate.abandoned.is_set(),
        "silence-cut",
        said,
        place=place,
        sent=sent,
        arrived=f"a hang-up after {lasted:.0f} s",
    )
    turn = await running.finish()
    expect(
        turn.completed and not turn.retries,
        "silence-cut",
        said,
        place=place,
        sent=sent,
        arrived=turn.error or "a retry",
    )
    assert_answered(turn, UNFINISHED)


@contract("WIRE.silence-before-first-byte", rules=["silence"])
async def test_silence_before_first_byte(codex: Codex, silence: Silence, scenario: Scenario) -> None:
    """A turn outlasts a provider that sends nothing for a long time, not even its headers."""
    await think_in_silence(scenario, Gate(after=None), "before the first byte")


@contract("WIRE.silence-in-mid-stream", rules=["silence"])
async def test_silence_in_mid_stream(codex: Codex, silence: Silence, scenario: Scenario) -> None:
    """A turn outlasts a model that stops for a long think in the middle of its answer."""
    await think_in_silence(scenario, Gate(count=3), "in mid-stream")


@contract("WIRE.silence-within-event", protocol="responses", transports=["http"], rules=["silence"])
async def test_silence_within_event(codex: Codex, silence: Silence, scenario: Scenario) -> None:
    """A turn outlasts a stream that stalls in the middle of an event. A heartbeat must not be written into it."""
    await think_in_silence(scenario, Gate(count=3, inside="output_index"), "within an event")

    scenario.assert_intact("events[response.output_text.delta]")


@contract("WIRE.silence-in-compaction", protocol="responses", rules=["silence"])
async def test_silence_in_compaction(
    codex: Codex, silence: Silence, official: Provider, scenario: Scenario
) -> None:
    """A compaction may take as long as a turn. Where it times out, a full thread can never go on."""
    thread = await quiet_thread(scenario, model_auto_compact_token_limit=COMPACTS_AT)
    official.will(
        *(each.in_thread(thread.id) for each in (say("ANSWER-1").using(2 * COMPACTS_AT), say(UNFINISHED)))
    )
    with premise():
        await thread.turn("ASK-1")
    gate = Gate(after=None)
    hold_compaction(official, gate, by_route=False)

    await outlast_silence(scenario, thread.begin("ASK-2"), gate, "in a compaction")


@contract(
    "WIRE.silence-in-compact-endpoint",
    needs=["compact-endpoint"],
    protocol="responses",
    transports=["http"],
    rules=["silence"],
)
async def test_silence_in_compact_endpoint(
    scripted: Scripted, silence: Silence, gateway: Gateway, official: Provider
) -> None:
    """`/responses/compact` may take as long as a turn, though gateways give what is no stream a shorter limit."""
    thread = await scripted.start_thread(via=gateway)
    hold_compaction(official, gate := Gate(after=None), by_route=True)
    body, ended = thread.request(thread.ask(BY_ROUTE)), asyncio.Event()
    sending = asyncio.create_task(send_to_compact_route(thread, body, extra_seconds=silence.seconds))
    reached = asyncio.create_task(gate.reached.wait())
    sending.add_done_callback(lambda _: ended.set())
    await asyncio.wait([reached, sending], return_when=asyncio.FIRST_COMPLETED)
    reached.cancel()
    if not gate.reached.is_set():
        with premise():
            raise Broken(f"The compaction did not reach the provider: {await sending}", code="request-failed")

    lasted = await silence.wait(unless=ended)

    gate.release()
    answer = await sending
    expect(
        answer.status == 200 and not gate.abandoned.is_set(),
        "silence-cut",
        "The model was silent, and the compaction did not wait for it.",
        place="on /responses/compact",
        sent=f"{silence.seconds:g} s of silence",
        arrived=f"status {answer.status} after {lasted:.0f} s",
    )


@contract("WIRE.silence-on-idle-socket", transports=["websocket"], rules=["silence"])
async def test_silence_on_idle_socket(
    codex: Codex, silence: Silence, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """After the user has been away, the next turn goes on over the same socket, with its history once."""
    thread = await quiet_thread(scenario)
    official.will(*(say(f"ANSWER-{number}").in_thread(thread.id) for number in (1, 2)))
    with premise():
        assert_answered(await thread.turn("ASK-1"), "ANSWER-1")

    await silence.wait()

    assert_answered(await thread.turn("ASK-2"), "ANSWER-2")
    context = [request for request in official.requests if request.thread == thread.id][-1].context
    assert_markers(
        context, ["ASK-1", "ANSWER-1", "ASK-2"], f"After the pause the model saw {context.markers}."
    )
    said = "The idle socket was closed, so Codex sent the whole history again."
    expect(sockets_of(thread.id, gateway) == 1, "socket-lost", said, place="an idle socket")
