from typing import Any

from codex_compat.api import (
    Broken,
    Catalog,
    Codex,
    CodexRefused,
    Gateway,
    HarnessError,
    Json,
    Provider,
    Scenario,
    Snapshot,
    contract,
    expect,
    premise,
)
from codex_compat_contracts.catalog_stories import (
    HIDDEN_MODEL,
    MODEL,
    assert_instructed,
    client_records,
    effective_instructions,
    pinned,
    provide,
    without,
)

# What Codex's behaviour hangs on. Names, order, windows and price tiers are a gateway's to change.
BEHAVIOUR = (
    *("visibility", "shell_type", "tool_mode", "apply_patch_tool_type", "truncation_policy", "comp_hash"),
    *("supported_reasoning_levels", "default_reasoning_level", "support_verbosity"),
)


@contract(
    "MO01.instructions-survive",
    needs=["client-records"],
    transports=None,
    rules=["C2", "C3"],
    reaches_provider=False,
)
async def test_instructions_survive(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """Templates and old-format instructions survive whole, and only a record with neither gets a fallback."""
    cached = await client_records(codex)
    bare = without(cached[MODEL], "model_messages")
    cached["old-format"] = {**bare, "slug": "old-format", "base_instructions": "RULES-2"}
    cached["both-formats"] = {**cached[MODEL], "slug": "both-formats", "base_instructions": "RULES-3"}
    cached["neither-format"] = {**bare, "slug": "neither-format"}
    provide(scenario, cached)

    await gateway.switch_to(relay)
    catalog = await gateway.catalog()

    assert_all_have_instructions(catalog)
    published = {slug: catalog.current if slug == MODEL else catalog[slug] for slug in cached}
    del cached["neither-format"]  # it may get either kind
    fates = (
        f"{slug:<18} {field:<18} {fate(record.get(field), published[slug].get(field))}"
        for slug, record in cached.items()
        for field in ("model_messages", "base_instructions")
    )
    expect("\n".join(fates) == snapshot, "catalog-wrong", "Instructions were changed.", place="instructions")


@contract(
    "MO01.records-are-copied", needs=["client-records"], transports=None, rules=["C1"], reaches_provider=False
)
async def test_records_are_copied(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """Every provider's catalog copies the client's record for the exact model, hidden models included.

    A look-alike's record gives the model the wrong tools, and without the hidden one auto-review has none.
    """
    cached = await client_records(codex)
    cached[MODEL]["truncation_policy"] = {"mode": "tokens", "limit": 12_345}
    look_alike = {"slug": f"{MODEL}-mini", "truncation_policy": {"mode": "bytes", "limit": 54_321}}
    provide(scenario, cached := {f"{MODEL}-mini": cached[MODEL] | look_alike, **cached})

    for provider in (official, relay):
        await gateway.switch_to(provider)
        catalog = await gateway.catalog()

        published = {MODEL: catalog.current} | {
            slug: catalog[slug] for slug in (f"{MODEL}-mini", HIDDEN_MODEL)
        }
        changed = [
            f"{slug}.{field}"
            for slug, record in published.items()
            for field in BEHAVIOUR
            if record.get(field) != cached[slug].get(field)
        ]
        expect(
            not changed,
            "catalog-wrong",
            f"For {provider.name}, the client's records were changed: {', '.join(changed)}.",
            place="not the client's record",
            arrived=", ".join(changed),
        )


@contract(
    "MO01.codex-loads-catalog", needs=["basic-catalog"], transports=None, rules=["C4"], reaches_provider=False
)
async def test_codex_loads_catalog(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """Real, isolated Codex parses the whole catalog and lists its models, with no generation request.

    This is evidence of parsing only.
    """
    provide(scenario, await client_records(codex))
    await gateway.switch_to(relay)
    catalog = await gateway.catalog()

    try:
        listed = await codex.list_models(via=gateway, config=pinned(scenario, catalog.document))
    except CodexRefused as refusal:
        cause = str(refusal).rpartition("as JSON: ")[2].partition(" at line")[0]
        raise Broken(
            f"Codex cannot load the catalog: {cause}", code="catalog-unusable", arrived=cause
        ) from None

    # On a catalog that it cannot use, Codex may list its bundled models and report no error.
    usable = {slug for slug, record in catalog.records.items() if record.get("supported_in_api")}
    odd = usable ^ {model["model"] for model in listed}
    expect(
        not odd,
        "catalog-unusable",
        f"Codex's list and the catalog disagree about: {', '.join(sorted(odd))}.",
        sent=sorted(usable),
        arrived=sorted(model["model"] for model in listed),
    )
    expect(
        catalog.current["slug"] in usable,
        "catalog-wrong",
        "Codex does not offer the model that the gateway serves.",
        place="supported_in_api",
        sent=catalog.current["slug"],
    )
    expect(
        not official.requests + relay.requests,
        "extra-generation",
        "Listing models caused a generation request.",
    )
    await require_parse_error_without_instructions(scenario, catalog)


@contract("MO01.instructions-reach-model", needs=["basic-catalog"], transports=None, rules=["C3"])
async def test_instructions_reach_model(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """Every record has instructions, and with the catalog in use they really reach the model.

    Codex accepts empty ones without a word, and the model then works with no system prompt.
    """
    provide(scenario, await client_records(codex))
    await gateway.switch_to(relay)
    catalog = await gateway.catalog()
    assert_all_have_instructions(catalog)

    thread = await codex.start_thread(via=gateway, config=pinned(scenario, catalog.document))
    with premise():
        await thread.turn("ASK-1")

    # A gateway may reword the line that names the model, and Codex may fill in a placeholder.
    lines = [line for line in effective_instructions(catalog.current).splitlines() if line.strip()]
    arrived = sum(line.strip() in relay.last_context.instructions for line in lines)
    expect(
        arrived * 2 > len(lines),
        "history-lost",
        "The instructions of the catalog's record did not reach the model.",
        place="instructions",
        sent="\n".join(lines),
        arrived=relay.last_context.instructions,
    )


def assert_all_have_instructions(catalog: Catalog) -> None:
    assert_instructed(catalog.records.values(), "The catalog has records with no instructions.")


def fate(cached: Any, published: Any) -> str:
    if not cached:
        return "added" if published else "absent"
    return "kept" if without_nulls(published) == without_nulls(cached) else "changed" if published else "lost"


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_nulls(part) for name, part in value.items() if part is not None}
    return value


async def require_parse_error_without_instructions(scenario: Scenario, catalog: Catalog) -> None:
    """The premise: this Codex really reads the file, and says so when it is broken."""
    records: list[Json] = [
        without(r, "model_messages", "base_instructions") for r in catalog.records.values()
    ]
    try:
        await scenario.codex.list_models(via=scenario.gateway, config=pinned(scenario, {"models": records}))
    except CodexRefused as refusal:
        if "missing both `base_instructions` and `model_messages" in str(refusal):
            return
        raise
    raise HarnessError("Codex also accepted the catalog with no instructions, so its loading proves nothing.")
