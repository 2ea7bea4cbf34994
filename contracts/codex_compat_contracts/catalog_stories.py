"""The inputs of a catalog, and ways to see what Codex makes of one."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import orjson

from codex_compat.api import CannotPlay, Catalog, Codex, Json, Provider, Scenario, Snapshot, expect, premise

MODEL = "gpt-6.1-sol"
HIDDEN_MODEL = "codex-auto-review"
TEMPLATE = "RULES-1 You are a coding agent.\n\n{{ personality }}\n\n用中文回答也可以。"
CAPACITY = 1_050_000
# The sources of a window.
SERVICE, MODELS_DEV = "the service's limit", "models.dev"
CLIENT_DEFAULT, USER_CHOICE = "the client's default", "the user's choice"
WINDOW_FIELDS = ("context_window", "max_context_window")


async def client_records(codex: Codex, *, default: int = 500_000) -> dict[str, Json]:
    """Codex's real records in the form of its cache, where only the template holds instructions."""
    bundled = await codex.bundled_records()
    records = {slug: without(bundled[slug], "base_instructions") for slug in (MODEL, HIDDEN_MODEL)}
    records[MODEL]["context_window"] = default
    records[MODEL]["model_messages"] |= {
        "instructions_template": TEMPLATE,
        "instructions_variables": {"personality_default": "", "personality_friendly": "Be warm."},
    }
    return records


def provide(
    scenario: Scenario, records: dict[str, Json], *, capacity: int = CAPACITY, input_limit: int | None = None
) -> None:
    """Make these the client's cache, the models of both providers, and known to models.dev."""
    gateway = scenario.gateway
    cache = {
        "fetched_at": datetime.now(UTC),
        "etag": None,
        "client_version": scenario.codex_version,
        "models": list(records.values()),
    }
    (gateway.codex_home / "models_cache.json").write_bytes(orjson.dumps(cache))
    # Hidden ones too: a gateway need not publish a record for a model that its provider does not serve.
    listed = records.values()
    for provider in scenario.providers:
        provider.settings.models = [{"id": record["slug"]} for record in listed]
        provider.settings.catalog = [without(record, *WINDOW_FIELDS, "input_modalities") for record in listed]
    if path := gateway.profile.catalog.models_dev_file:
        vendor = {
            "id": "openai",
            "name": "OpenAI",
            "models": {MODEL: _models_dev_entry(capacity, input_limit)},
        }
        gateway.write_file(path, orjson.dumps({"openai": vendor}).decode())


def declare(provider: Provider, window: Any) -> None:
    """The service states this window for the model, in whichever dialect it speaks."""
    for entry in (*provider.settings.models, *provider.settings.catalog):
        if MODEL in (entry.get("id"), entry.get("slug")):
            entry["context_window"] = window


def pinned(scenario: Scenario, document: Json) -> Json:
    """The setting that makes Codex use this catalog and no other."""
    number = len(list(scenario.folder.glob("catalog-*.json")))
    (file := scenario.folder / f"catalog-{number}.json").write_bytes(orjson.dumps(document))
    return {"model_catalog_json": str(file)}


async def record_of_shape(scenario: Scenario, *, lite: bool, **changes: object) -> Json:
    """The setting that gives the profile's model the record of one of Codex's own. A lite one has tools as input."""
    records = (await scenario.codex.bundled_records()).values()
    if not (
        record := next((each for each in records if each.get("use_responses_lite", False) == lite), None)
    ):
        raise CannotPlay(f"Codex {scenario.codex_version} has no model of this shape.")
    return pinned(scenario, {"models": [record | {"slug": scenario.gateway.route().model} | changes]})


async def window_in_codex(scenario: Scenario, catalog: Catalog, **config: Any) -> int:
    """The window that Codex reports after a turn, before it takes off its margin. It reads config.toml too."""
    codex, gateway = scenario.codex, scenario.gateway
    thread = await codex.start_thread(via=gateway, config={**pinned(scenario, catalog.document), **config})
    with premise():
        reported = (await thread.turn("ASK-1")).window or 0
    scenario.note("window", "as declared; no input of this length was sent")
    return -(-reported * 100 // int(catalog.current.get("effective_context_window_percent", 95)))


def assert_window(holds: object, source: str, said: str, *, wanted: object = "", got: object = "") -> None:
    """`source` is what the window should have followed."""
    expect(holds, "window-wrong", said, place=source, sent=wanted, arrived=got)


def assert_windows(seen: list[str], snapshot: Snapshot, source: str) -> None:
    assert_window("\n".join(seen) == snapshot, source, f"The windows do not follow {source}.")


def assert_instructed(records: Iterable[Json], said: str) -> None:
    empty = ", ".join(record["slug"] for record in records if not effective_instructions(record))
    expect(not empty, "instructions-empty", f"{said}\n{empty}", arrived=empty)


def windows(record: Json) -> str:
    """Codex falls back from each number to the other, and to no cap at all."""
    default, capacity = (record.get(name) for name in WINDOW_FIELDS)
    return f"default {default or capacity}, capacity {capacity}"


def effective_instructions(record: Json) -> str:
    """Codex prefers the template, even an empty one."""
    template = (record.get("model_messages") or {}).get("instructions_template")
    return str((record.get("base_instructions") if template is None else template) or "").strip()


def without(record: Json, *fields: str) -> Json:
    return {name: value for name, value in record.items() if name not in fields}


def _models_dev_entry(capacity: int, input_limit: int | None) -> Json:
    return {
        "id": MODEL,
        "name": "GPT-6.1 Sol",
        "attachment": True,
        "reasoning": True,
        "tool_call": True,
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
        "limit": {"context": capacity, "output": 128_000} | ({"input": input_limit} if input_limit else {}),
    }
