"""What binds a gateway that claims no catalog and no client configuration, but touches them anyway."""

import tomllib
from collections.abc import Iterator

from codex_compat.api import (
    Broken,
    Codex,
    CodexRefused,
    Failure,
    Gateway,
    Provider,
    Scenario,
    Scripted,
    contract,
    expect,
    failure,
)
from codex_compat_contracts.catalog_stories import assert_instructed
from codex_compat_contracts.stories import control_turn

PROVIDER_RECORD = {
    "slug": "gpt-6.1-sol",
    "display_name": "Synthetic",
    "supported_reasoning_levels": [],
    "shell_type": "unified_exec",
    "visibility": "list",
    "supported_in_api": True,
    "priority": 1,
    "support_verbosity": True,
    "truncation_policy": {"mode": "tokens", "limit": 10_000},
    "experimental_supported_tools": [],
    "model_messages": {"instructions_template": "You are a coding agent in a test."},
}

USER_TABLES = """
[projects."/my projects/项目"]
trust_level = "trusted"

[mcp_servers.notes]
command = "notes-server"
enabled = false
"""


@contract("WIRE.served-catalog-is-usable", transports=None, rules=["client-files"])
async def test_served_catalog_is_usable(
    codex: Codex, scripted: Scripted, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """Any catalog that the gateway serves to Codex parses, and no record in it has empty instructions.

    One bad record makes Codex discard the catalog, and an empty one takes the model's system prompt away.
    In front of the ChatGPT backend there must be one, or a signed-in Codex never learns of new models and limits.
    """
    await control_turn(scripted, gateway)
    official.settings.catalog = [PROVIDER_RECORD]

    answer = await scripted.get(f"/models?client_version={scenario.codex_version}", via=gateway)

    records = answer.json.get("models") if answer.status == 200 else None
    scenario.note("catalog", "served" if records else "none served, so Codex uses its bundled models")
    if not records:
        config = gateway.codex_home / "config.toml"
        on_file = config.exists() and "model_catalog_json" in config.read_text(encoding="utf-8")
        said = "The provider has a catalog for Codex, and the gateway serves neither that nor one of its own."
        expect(official.dialect != "chatgpt" or on_file, "catalog-unusable", said, arrived=answer.text)
        return
    (catalog := scenario.folder / "catalog.json").write_text(answer.text, encoding="utf-8")
    try:
        await codex.list_models(via=official, config={"model_catalog_json": str(catalog)})
    except CodexRefused as refusal:
        raise Broken(
            f"Codex cannot load the served catalog.\n{refusal}", code="catalog-unusable", arrived=refusal
        ) from None
    assert_instructed(records, "The catalog has records with empty instructions.")


@contract("WIRE.user-settings-survive", transports=None, rules=["client-files"])
async def test_user_settings_survive(scripted: Scripted, gateway: Gateway, relay: Provider) -> None:
    """A switch keeps the user's own tables in config.toml, and the provider id under which threads are listed."""
    await control_turn(scripted, gateway)
    config = gateway.codex_home / "config.toml"
    with config.open("a", encoding="utf-8") as file:
        file.write(USER_TABLES)
    before = tomllib.loads(config.read_text(encoding="utf-8"))
    kept = {name: before.get(name) for name in ("projects", "mcp_servers", "model_provider")}

    await gateway.switch_to(relay)
    await control_turn(scripted, gateway)

    try:
        after = tomllib.loads(config.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        raise Broken(
            "After the switch, config.toml is missing or is not valid TOML.",
            code="config-damaged",
            place="the whole file",
        ) from None
    if damaged := list(damage("config", kept, after)):
        raise Broken("\n".join(each.message for each in damaged), failures=damaged)


def damage(path: str, before: object, after: object) -> Iterator[Failure]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name, value in before.items():
            yield from damage(f"{path}.{name}", value, after.get(name))
    elif before not in (None, after):
        place = "model_provider" if path == "config.model_provider" else "the user's own lines"
        said = f"{path} was {'lost' if after is None else 'changed'}"
        yield failure("config-damaged", said, place=place, sent=before, arrived=after)
