"""A story for each invariant. The runner checks the invariants on these and on every other scenario."""

from codex_compat.api import (
    AWKWARD_TEXT,
    PIXEL,
    Client,
    Codex,
    Gateway,
    Json,
    Provider,
    Reply,
    ScriptedThread,
    Thread,
    assert_knows,
    contract,
    expect,
    premise,
    refuse,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import first_turn, opening_turn
from codex_compat_contracts.wire import samples


@contract("WIRE.event-order", rules=["streams"])
async def test_event_order(client: Client, gateway: Gateway, official: Provider) -> None:
    """In every scenario, each stream opens an item before its deltas, closes it once, and ends once.

    Codex shows no text for a delta without an open item, and loses an item that is never closed.
    """
    official.will(think("THOUGHT-1") + say("ANSWER-1 comes in several deltas.") + say("ANSWER-2"))
    with premise():
        await (await client.start_thread(via=gateway)).turn("ASK-1")


@contract("WIRE.calls-stay-paired", rules=["turns"])
async def test_calls_stay_paired(client: Client, gateway: Gateway, official: Provider) -> None:
    """In every scenario, each request to a provider has every tool call with its result.

    The service refuses a lone call or result, and so every later turn of that thread.
    """
    thread = await client.start_thread(via=gateway)
    await first_turn(thread, official)
    await opening_turn(thread, official, 2)
    with premise():
        assert_knows(official, ["TOOL-1"])


@contract("WIRE.credentials-stay-with-owner", rules=["credentials"])
async def test_credentials(client: Client, gateway: Gateway, official: Provider, relay: Provider) -> None:
    """In every scenario, a provider's key reaches only that provider, and the client's key reaches none.

    Whoever runs a relay can use any credential that reaches it. Logs and error messages end up in bug reports.
    """
    client.allow_fallback()
    thread = await client.start_thread(via=gateway)
    await opening_turn(thread, official)

    await gateway.switch_to(relay)
    await thread.try_turn("ASK-2")
    if not relay.requests:
        # Whether an open thread follows a switch is another contract's claim.
        await thread.resume()
        await thread.try_turn("ASK-2")
    relay.will(refuse(400, "invalid_value").always())
    await thread.try_turn("ASK-3")
    with premise():
        refused = any(request.rejection for request in relay.requests)
        expect(refused, "provider-not-reached", "No turn reached the model of provider 'relay'.")


@contract("WIRE.no-unrequested-generation", rules=["turns"])
async def test_no_unrequested_generation(client: Client, gateway: Gateway, official: Provider) -> None:
    """In every scenario, providers generate no more answers than the client asked for. The user pays for each."""
    thread = await client.start_thread(via=gateway)
    await opening_turn(thread, official)
    await opening_turn(thread, official, 2)


@contract("WIRE.transparency", rules=["requests", "responses"])
async def test_transparency(client: Client, gateway: Gateway, official: Provider) -> None:
    """In every scenario, all that matters crosses unharmed in both directions, and nothing harmful is added.

    That is every route, header, field, tool, item, event and error of the surface table, and all else that Codex sends.
    """
    official.settings.handshake_headers = samples.HANDSHAKE_HEADERS
    official.drop_sockets()
    thread: Thread
    if isinstance(client, Codex):
        thread = await client.start_thread(via=gateway, config=samples.CODEX_SETTINGS, serviceTier="priority")
    else:
        thread = await client.start_thread(via=gateway)
    if isinstance(thread, ScriptedThread):
        thread.fields = samples.REQUEST_FIELDS | {"tools": [*thread.request()["tools"], *samples.TOOLS]}

    async def rich_turn(number: int) -> None:
        thought = think(f"THOUGHT-{number}", summary=("First é汉字.", "Then more."))
        replies = (
            thought + run_tool(printing=f"TOOL-{number}"),
            say(f"ANSWER-{number} {AWKWARD_TEXT}"),
        )
        # At first the handshake alone names the model.
        events = [samples.RATE_LIMIT_EVENT, *[samples.METADATA_EVENT] * (number > 1)]
        official.will(
            *(reply if official.bridged else with_all_trimmings(reply, events) for reply in replies)
        )
        await thread.turn(f"ASK-{number} {AWKWARD_TEXT}", images=[PIXEL])

    with premise():
        await rich_turn(1)
        await rich_turn(2)
        # Whether a gateway can compact at all is another contract's claim.
        if (await thread.try_compact()).completed:
            await rich_turn(3)


def with_all_trimmings(reply: Reply, events: list[Json]) -> Reply:
    headers = (
        samples.RATE_LIMIT_HEADERS | samples.HANDSHAKE_HEADERS | {"x-codex-turn-state": samples.TURN_STATE}
    )
    return reply.with_headers(headers).with_events(*events).with_response(usage=samples.USAGE)
