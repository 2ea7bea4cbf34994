from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Scripted,
    Thread,
    assert_knows,
    contract,
    expect,
    message,
)
from codex_compat_contracts.stories import (
    answered_turn,
    assert_markers,
    control_turn,
    opening_turn,
)

TWO_TURNS = ("ASK-1", "ANSWER-1", "ASK-2")


async def assert_goes_on(thread: Thread, provider: Provider) -> None:
    """The second turn is answered, and the model has the first one once."""
    await answered_turn(thread, provider, 2)
    assert_knows(provider, TWO_TURNS)
    seen = provider.last_context
    assert_markers(seen, TWO_TURNS, f"The model saw the history as {seen.markers}.")


@contract("WIRE.warm-up", transports=["websocket"], rules=["websocket"])
async def test_warm_up(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A warm-up generates nothing, and the turn that continues it keeps its input.

    Codex sends its instructions and tools in the warm-up, and never again on that socket.
    """
    thread = await scripted.start_thread(via=gateway)
    thread.history.append(message("developer", "RULES-1"))

    warm_up = await thread.warm_up()

    expect(warm_up.completed, "request-failed", f"The warm-up failed: {warm_up}", arrived=warm_up)
    expect(
        not warm_up.items and not official.requests,
        "extra-generation",
        "The warm-up made the model generate.",
        place="a warm-up",
        sent="generate: false",
    )
    await thread.turn("ASK-1")
    assert_knows(official, ["RULES-1", "ASK-1"])


@contract("WIRE.chaining", transports=["websocket"], rules=["websocket"])
async def test_chaining(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A frame with only the new items and `previous_response_id` reaches the model with its history.

    A gateway may instead answer `previous_response_not_found`, which makes Codex send everything.
    """
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official)

    await assert_goes_on(thread, official)


@contract("WIRE.unknown-anchor-is-refused", transports=["websocket"], rules=["websocket"])
async def test_unknown_anchor_is_refused(scripted: Scripted, gateway: Gateway) -> None:
    """A frame that continues an unknown response gets no answer, since the model would lack all history."""
    await control_turn(scripted, gateway)
    thread = await scripted.start_thread(via=gateway)

    answer = await thread.send(thread.request(thread.ask("ASK-1"), previous_response_id="resp_unknown"))

    expect(
        not answer.completed,
        "history-lost",
        "The model answered a frame whose history nobody has.",
        place="the history behind previous_response_id",
        sent="an unknown previous_response_id",
        arrived=answer,
    )


@contract("WIRE.lost-anchor-recovers", protocol="responses", rules=["websocket"])
async def test_lost_anchor_recovers(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """When the provider has forgotten the last response, the next turn still succeeds, with its history once."""
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official)

    official.expire_chains()

    await assert_goes_on(thread, official)


@contract("WIRE.own-lost-anchor-recovers", protocol="responses", transports=["http"], rules=["websocket"])
async def test_own_lost_anchor_recovers(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A client that sent its whole history never fails on a chain that the gateway made.

    That holds when the provider reports the lost anchor with neither code nor param.
    """
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official)

    official.settings.bare_lost_anchor = True
    official.expire_chains()

    await assert_goes_on(thread, official)


@contract("WIRE.dropped-socket-recovers", protocol="responses", transports=["websocket"], rules=["websocket"])
async def test_dropped_socket_recovers(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """When the provider drops an idle socket, the next turn succeeds over WebSocket, with its history once."""
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official)

    official.drop_sockets()

    await assert_goes_on(thread, official)


@contract("WIRE.expired-socket-recovers", protocol="responses", transports=["websocket"], rules=["websocket"])
async def test_expired_socket_recovers(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """When the provider ends a socket at its 60-minute limit, the turn goes on over a new one."""
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official)

    official.age_sockets()

    await assert_goes_on(thread, official)


@contract("WIRE.http-only-provider", transports=["websocket"], rules=["websocket"])
async def test_http_only_provider(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """With a provider that refuses WebSocket, turns succeed: the gateway bridges, or Codex falls back to HTTP."""
    codex.allow_fallback()
    official.settings.upgrade_status = 426
    official.drop_sockets()
    thread = await codex.start_thread(via=gateway)

    await answered_turn(thread, official, 1)

    await assert_goes_on(thread, official)


@contract(
    "WIRE.socketless-provider-costs-no-retry",
    protocol="responses",
    transports=["websocket"],
    rules=["websocket"],
)
async def test_socketless_provider_costs_no_retry(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Where the provider answers an upgrade with 426, Codex does not have to retry its way to HTTP.

    Only a 426 sends it there at once. After any other refusal each new thread starts with "Reconnecting".
    """
    codex.allow_fallback()
    official.settings.upgrade_status = 426
    official.drop_sockets()

    # Codex does not announce its first retry on a socket.
    turn = await opening_turn(await codex.start_thread(via=gateway, retries=2), official)

    expect(
        not turn.retries,
        "changed",
        "Codex had to retry, since the gateway neither passed on the provider's 426 nor bridged to HTTP.",
        place="error[426]",
        sent="status 426",
        arrived="a failure that Codex retries",
        severity="minor",
    )
