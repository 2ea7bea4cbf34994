from codex_compat.api import AUTOMATIC_APPROVAL, Codex, Gateway, Provider, Scenario, contract
from codex_compat_contracts.catalog_stories import HIDDEN_MODEL, client_records, pinned, provide
from codex_compat_contracts.stories import opening_turn
from codex_compat_contracts.tool_stories import approved_command


@contract("MO01.approval-works-on-relay", needs=["basic-catalog"], transports=["http"], rules=["C1"])
async def test_approval_works_on_relay(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """With the gateway's catalog, automatic approval works on a relay that lacks Codex's hidden review model.

    Codex asks for that model if the catalog has it, and denies every command if nobody answers.
    """
    provide(scenario, await client_records(codex))
    for listed in (relay.settings.models, relay.settings.catalog):
        listed[:] = [entry for entry in listed if HIDDEN_MODEL not in entry.values()]
    relay.settings.only_listed_models = True
    await gateway.switch_to(relay)
    catalog = await gateway.catalog()
    thread = await codex.start_thread(
        via=gateway, config=AUTOMATIC_APPROVAL | pinned(scenario, catalog.document)
    )
    await opening_turn(thread, relay)

    await approved_command(thread, scenario, "catalog-wrong", "a model that the provider lacks")
