"""What the gateway makes of a provider's list of models, and of the tag that says when it changed."""

from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Scenario,
    Scripted,
    contract,
    expect,
    premise,
    say,
)
from codex_compat_contracts.catalog_stories import client_records, provide
from codex_compat_contracts.stories import control_turn

# The public API lists these among its chat models, in entries of the same form.
OTHER_MODELS = ("whisper-1", "tts-1", "gpt-4o-mini-tts", "gpt-4o-transcribe", "text-embedding-3-large")
TAG = "x-models-etag"
SOCKET_HEADERS = "codex.response.metadata"


@contract(
    "MO01.picker-offers-only-chat-models",
    needs=["basic-catalog"],
    transports=None,
    rules=["C5"],
    reaches_provider=False,
)
async def test_picker_offers_only_chat_models(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """The speech and embedding models that a provider lists are not offered in Codex's picker.

    Every turn fails for a user who chooses one.
    """
    provide(scenario, await client_records(codex))
    relay.settings.models += [{"id": name} for name in OTHER_MODELS]

    await gateway.switch_to(relay)
    catalog = await gateway.catalog()

    offered = [slug for slug, record in catalog.records.items() if record.get("visibility") == "list"]
    with premise():
        said = "The picker does not offer the model that the gateway serves."
        expect(catalog.current["slug"] in offered, "catalog-wrong", said, place="visibility", arrived=offered)
    useless = [slug for slug in offered if slug.endswith(OTHER_MODELS)]
    expect(
        not useless,
        "catalog-wrong",
        f"The picker offers models that cannot take a turn: {', '.join(useless)}.",
        place="speech and embedding models",
        arrived=", ".join(offered),
        severity="minor",
    )


@contract("MO01.models-tag-matches-catalog", needs=["basic-catalog"], rules=["C6"])
async def test_models_tag_matches_catalog(
    scripted: Scripted, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """An `x-models-etag` that reaches Codex is the ETag of the catalog that the gateway serves.

    Under a login, Codex fetches the catalog again on every turn while the two differ.
    """
    provide(scenario, await client_records(scenario.codex))
    await control_turn(scripted, gateway)
    headers = {TAG: official.models_etag}
    reply = say("ANSWER-1")
    if official.last_request.transport == "websocket":
        official.will(reply.with_events({"type": SOCKET_HEADERS, "headers": headers}).always())
    else:
        official.will(reply.with_headers(headers).always())

    # The first tag may be news to the gateway too, so Codex's one fetch after it is no fault.
    await tagged_turn(scripted, gateway)
    served = await scripted.get(f"/models?client_version={scenario.codex_version}", via=gateway)
    tag = await tagged_turn(scripted, gateway)

    etag = served.headers.get("etag")
    scenario.note("models tag", "passed on" if tag else "left out, so Codex keeps its catalog")
    said = "Codex is told that its catalog is out of date, right after it has fetched it."
    expect(tag in (None, etag), "catalog-refetched", said, sent=f"ETag: {etag}", arrived=f"{TAG}: {tag}")


async def tagged_turn(scripted: Scripted, gateway: Gateway) -> str | None:
    """The tag that comes with an answer: in a header, or on a socket in an event."""
    thread = await scripted.start_thread(via=gateway)
    answer = await thread.send(thread.request(thread.ask("ASK-1")))
    with premise():
        expect(answer.completed, "request-failed", f"The request failed: {answer}")
    if scripted.transport == "http":
        return answer.headers.get(TAG)
    announced = (event.get("headers") for event in answer.events if event["type"] == SOCKET_HEADERS)
    return next((each[TAG] for each in announced if isinstance(each, dict) and TAG in each), None)
