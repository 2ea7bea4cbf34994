from codex_compat.api import Codex, Gateway, Provider, Scenario, Snapshot, contract, expect, premise, say
from codex_compat_contracts.catalog_stories import (
    MODEL,
    MODELS_DEV,
    SERVICE,
    WINDOW_FIELDS,
    assert_window,
    assert_windows,
    client_records,
    declare,
    pinned,
    provide,
    window_in_codex,
    windows,
)


@contract("MO01.service-limit-wins", needs=["service-limits"], transports=None, rules=["W2", "W6"])
async def test_service_limit_wins(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """A service that declares 128K gets a 128K window, over the client's record, models.dev and a 1M choice.

    With a larger one, the thread overflows before Codex thinks of compacting it.
    """
    provide(scenario, await client_records(codex))
    declare(relay, 160_000)
    await gateway.switch_to(relay)
    # 128K is also a common guess for an unknown model, so another number comes first.
    earlier = await gateway.catalog()

    declare(relay, 128_000)
    catalog = await gateway.catalog()
    used = await window_in_codex(scenario, catalog, model_context_window=1_000_000)

    seen = [f"service 160000: {windows(earlier.current)}", f"service 128000: {windows(catalog.current)}"]
    assert_windows([*seen, f"asked for 1000000, Codex uses {used}"], snapshot, SERVICE)


@contract(
    "MO01.limit-stays-with-its-service",
    needs=["service-limits"],
    transports=None,
    rules=["W2"],
    reaches_provider=False,
)
async def test_limit_stays_with_its_service(
    codex: Codex,
    gateway: Gateway,
    official: Provider,
    relay: Provider,
    scenario: Scenario,
    snapshot: Snapshot,
) -> None:
    """Each connection has its own catalog: one service's limit does not follow the user to the next."""
    provide(scenario, await client_records(codex))
    declare(official, 200_000)
    declare(relay, 128_000)

    seen = []
    for provider in (official, relay, official):
        await gateway.switch_to(provider)
        seen.append(f"{provider.name:<8} {windows((await gateway.catalog()).current)}")

    assert_windows(seen, snapshot, SERVICE)


@contract(
    "MO01.invalid-limit-is-ignored",
    needs=["service-limits"],
    transports=None,
    rules=["W2"],
    reaches_provider=False,
)
async def test_invalid_limit_is_ignored(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """A declared window that is not a positive integer counts as no declaration."""
    provide(scenario, await client_records(codex))
    await gateway.switch_to(relay)
    undeclared = windows((await gateway.catalog()).current)

    for invalid in (0, -1, True, 1000.5, "plenty", None):
        declare(relay, invalid)
        published = windows((await gateway.catalog()).current)
        said = f"The service declared {invalid!r}, and the catalog has {published}."
        assert_window(published == undeclared, "valid limits alone", said, wanted=undeclared, got=published)

    declare(relay, 160_000)
    published = windows((await gateway.catalog()).current)
    with premise():
        said = "A valid declaration was ignored too."
        assert_window(published != undeclared, SERVICE, said, wanted=160_000, got=published)


@contract(
    "MO01.models-dev-fills-the-rest",
    needs=["models-dev", "client-records"],
    transports=None,
    rules=["W1", "W2", "W3"],
    reaches_provider=False,
)
async def test_models_dev_fills_the_rest(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """What the service does not declare comes from models.dev, and the default never exceeds the capacity."""
    cached = await client_records(codex)
    cached[MODEL]["input_modalities"] = ["text"]
    await gateway.switch_to(relay)

    seen = []
    for capacity, declared in ((1_050_000, None), (400_000, None), (1_050_000, 128_000)):
        provide(scenario, cached, capacity=capacity)
        if declared:
            declare(relay, declared)
        record = (await gateway.catalog()).current
        images = "images" if "image" in record.get("input_modalities", ["image"]) else "no images"
        seen.append(f"models.dev {capacity}, service {declared or 'silent'}: {windows(record)}, {images}")

    assert_windows(seen, snapshot, MODELS_DEV)


@contract("MO01.codex-uses-catalog-window", needs=["basic-catalog"], transports=None, rules=["W1", "W6"])
async def test_codex_uses_catalog_window(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """The window that Codex itself reports is the default of the model's record, and lies within its capacity."""
    provide(scenario, await client_records(codex))
    await gateway.switch_to(relay)
    catalog = await gateway.catalog()
    default, capacity = (catalog.current.get(field) or 0 for field in WINDOW_FIELDS)
    said = "The model's record states no window, so Codex never compacts by itself."
    assert_window(default or capacity, "any limit", said)

    used = await window_in_codex(scenario, catalog)

    stated = windows(catalog.current)
    said = f"The record has {stated}; Codex uses {used}."
    assert_window(abs(used - (default or capacity)) <= 1, "the catalog", said, wanted=stated, got=used)
    said = f"Codex uses {used}, which is over the capacity of {capacity}."
    assert_window(not capacity or used <= capacity, "the capacity", said, wanted=capacity, got=used)


@contract(
    "MO01.limit-is-known-from-the-start",
    needs=["service-limits"],
    transports=None,
    rules=["W2"],
    reaches_provider=False,
)
async def test_limit_is_known_from_the_start(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """A gateway that has just started has the service's limit, before any Codex has asked it for models.

    The subscription backend refuses a `/models` call that has no `client_version`.
    """
    provide(scenario, await client_records(codex))
    declare(official, 136_000)

    await gateway.restart()
    published = windows((await gateway.catalog()).current)

    asked = [each for each in official.exchanges if each.purpose == "models"]
    refusals = [each.rejection.message for each in asked if each.rejection]
    said = "\n".join([f"The service declared 136000, and the catalog has {published}.", *refusals[:1]])
    assert_window(
        published == "default 136000, capacity 136000", SERVICE, said, wanted=136_000, got=published
    )


@contract("MO01.compacts-before-input-limit", needs=["models-dev"], transports=None, rules=["W2"])
async def test_compacts_before_input_limit(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """Where models.dev gives an input limit below the context size, Codex compacts before that limit.

    Otherwise the provider refuses a thread that Codex takes to have room left.
    """
    provide(scenario, await client_records(codex), capacity=400_000, input_limit=272_000)
    await gateway.switch_to(relay)
    catalog = await gateway.catalog()
    relay.will(say("ANSWER-1").using(271_000))
    thread = await codex.start_thread(via=gateway, config=pinned(scenario, catalog.document))
    with premise():
        first = await thread.turn("ASK-1")
        used = first.usage.get("totalTokens", 0)
        expect(used >= 271_000, "lost", "Codex was not told the usage.", place="usage", arrived=first.usage)

    second = await thread.turn("ASK-2")

    said = "At 271000 tokens, with an input limit of 272000, Codex did not compact."
    compacted = first.compactions + second.compactions
    assert_window(compacted, "models.dev's input limit", said, wanted=272_000, got=windows(catalog.current))
