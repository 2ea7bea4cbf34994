"""A story for each invariant. The runner checks the invariants on these and on every other scenario."""

from codex_compat.api import Client, Gateway, Provider, contract, refuse, run_tool, say, think


@contract("WIRE.event-order", rules=["streams"])
async def test_event_order(client: Client, gateway: Gateway, official: Provider) -> None:
    """In every scenario, each stream opens an item before its deltas, closes it once, and ends once.

    Codex shows no text for a delta without an open item, and loses an item that is never closed.
    """
    official.will(think("THOUGHT-1") + say("ANSWER-1 comes in several deltas.") + say("ANSWER-2"))
    await (await client.start_thread(via=gateway)).try_turn("ASK-1")


@contract("WIRE.calls-stay-paired", rules=["turns"])
async def test_calls_stay_paired(client: Client, gateway: Gateway, official: Provider) -> None:
    """In every scenario, each request to a provider has every tool call with its result.

    The service refuses a lone call or result, and so every later turn of that thread.
    """
    official.will(run_tool(printing="TOOL-1"), say("ANSWER-1"))
    thread = await client.start_thread(via=gateway)
    await thread.try_turn("ASK-1")
    await thread.try_turn("ASK-2")


@contract("WIRE.credentials-stay-with-owner", rules=["credentials"])
async def test_credentials(client: Client, gateway: Gateway, official: Provider, relay: Provider) -> None:
    """In every scenario, a provider's key reaches only that provider, and the client's key reaches none.

    Whoever runs a relay can use any credential that reaches it. Logs and error messages end up in bug reports.
    """
    thread = await client.start_thread(via=gateway)
    await thread.try_turn("ASK-1")

    await gateway.switch_to(relay)
    await thread.try_turn("ASK-2")
    relay.will(refuse(400, "invalid_value").always())
    await thread.try_turn("ASK-3")


@contract("WIRE.no-unrequested-generation", rules=["turns"])
async def test_no_unrequested_generation(client: Client, gateway: Gateway, official: Provider) -> None:
    """In every scenario, providers generate no more answers than the client asked for. The user pays for each."""
    thread = await client.start_thread(via=gateway)
    await thread.try_turn("ASK-1")
    await thread.try_turn("ASK-2")
