"""Having a provider refuse a request, and judging what Codex makes of that."""

from collections.abc import Iterable

from codex_compat.api import (
    Answer,
    Codex,
    Gateway,
    Reply,
    Scenario,
    Scripted,
    Turn,
    expect,
    known_errors,
    premise,
)


def require_reached(reached: object, outcome: object) -> None:
    with premise():
        expect(reached, "provider-not-reached", f"The request never reached the provider: {outcome}")


async def failed_turn(codex: Codex, gateway: Gateway, reply: Reply) -> Turn:
    # Whether Codex stays on WebSocket after an error is no claim of these contracts.
    codex.allow_fallback()
    gateway.provider.will(reply.always())
    turn = await (await codex.start_thread(via=gateway, retries=1)).try_turn("ASK-1")
    require_reached(gateway.provider.requests, turn.error)
    said = "The provider answered with an error, but Codex was told that the turn succeeded."
    expect(not turn.completed, "broken-shown-complete", said, place="an error")
    return turn


async def attempt(scripted: Scripted, gateway: Gateway, reply: Reply) -> Answer:
    """A gateway may rest a provider after an error. The next one is then tried on a fresh gateway."""
    provider = gateway.provider
    earlier = len(provider.requests)
    for fresh in (False, True)[: 1 + bool(earlier)]:
        if fresh:
            await gateway.start_afresh()
        provider.clear_script()
        provider.will(reply)
        thread = await scripted.start_thread(via=gateway)
        answer = await thread.send(thread.request(thread.ask(f"ASK-{earlier + 1}")))
        await thread.disconnect()
        if len(provider.requests) > earlier:
            break
    require_reached(len(provider.requests) > earlier, answer)
    return answer


async def failed_answer(scripted: Scripted, gateway: Gateway, reply: Reply) -> Answer:
    answer = await attempt(scripted, gateway, reply.always())
    said = "The provider answered with an error, but the client got a complete response."
    expect(not answer.completed, "broken-shown-complete", said, place="an error")
    return answer


def assert_kept(kept: object, error: object, said: str, *, sent: object, arrived: object) -> None:
    expect(kept, "changed", said, place=f"error[{error}]", sent=sent, arrived=arrived)


def assert_read_as(turn: Turn, error: str) -> None:
    kind = next(known.read_as for known in known_errors() if known.name == error)
    said = f"Codex read the error as '{turn.error_kind}', not '{kind}'.\n{turn.error:.400}"
    assert_kept(turn.error_kind == kind, error, said, sent=kind, arrived=turn.error_kind)


def assert_detail(kept: object, place: str, said: str, *, sent: object, arrived: object) -> None:
    expect(kept, "lost", said, place=place, sent=sent, arrived=arrived, severity="minor")


def assert_final(turn: Turn) -> None:
    said = f"Codex took a final error for a passing one, and retried.\n{turn.error:.400}"
    assert_kept(not turn.retries, 400, said, sent="status 400", arrived=turn.error)


def assert_explained(turn: Turn) -> None:
    said = f"The provider's reason did not reach the user.\n{turn.error:.400}"
    assert_detail(
        "REASON-1" in turn.error, "error[400].message", said, sent="REASON-1 is why.", arrived=turn.error
    )


async def assert_meanings_kept(scenario: Scenario, errors: Iterable[Reply]) -> None:
    for error in errors:
        answer = await failed_answer(scenario.scripted, scenario.gateway, error)
        silent = answer.status < 400 and not (answer.ending or answer.error)
        said = "The provider's error reached the client as an end with no word, which Codex retries."
        expect(
            not silent,
            "lost",
            said,
            place="error",
            sent=error.rejection and error.rejection.error,
            arrived=answer,
        )
    scenario.assert_intact("error")
