import tomllib

import orjson

from codex_compat.api import (
    KEY_VARIABLE,
    Broken,
    Codex,
    CodexRefused,
    Gateway,
    Json,
    Provider,
    Scenario,
    Snapshot,
    contract,
    expect,
    say,
)
from codex_compat_contracts.catalog_stories import (
    CLIENT_DEFAULT,
    MODEL,
    USER_CHOICE,
    assert_window,
    assert_windows,
    client_records,
    provide,
    window_in_codex,
)
from codex_compat_contracts.stories import assert_answered

OVERRIDE = "model_context_window"
USER_TABLE = '\n# Trusted by hand.\n[projects."/projects/项目"]\ntrust_level = "trusted"  # keep\n'
USER_CONFIG = f"""\
model = "{MODEL}"
model_provider = "work"

[model_providers.work]
name = "OpenAI"
base_url = "http://127.0.0.1:9/v1"
env_key = "{KEY_VARIABLE}"
request_max_retries = 0
stream_max_retries = 0
"""


@contract(
    "CL01.client-default-refreshes", needs=["client-records", "client-config"], transports=None, rules=["W3"]
)
async def test_client_default_refreshes(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """When the client's record goes from 500K to 600K the window follows, with no override frozen in the TOML."""
    provide(scenario, await client_records(codex))
    await gateway.switch_to(relay)
    await connect(gateway)
    if gateway.claims("window-picker"):
        await gateway.picker.choose_default()

    seen = []
    for default in (500_000, 600_000):
        provide(scenario, await client_records(codex, default=default))
        used = await window_in_codex(scenario, await gateway.catalog())
        seen.append(
            f"client's record {default}: Codex uses {used}, override {settings(gateway).get(OVERRIDE)}"
        )

    assert_windows(seen, snapshot, CLIENT_DEFAULT)


@contract(
    "CL01.saved-window-survives", needs=["client-records", "client-config"], transports=None, rules=["W5"]
)
async def test_saved_window_survives(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """A window that the user saved outlasts a new default, a switch and a restart, and Codex uses it."""
    provide(scenario, await client_records(codex))
    await connect(gateway, saved=262_144)

    provide(scenario, await client_records(codex, default=600_000))
    await gateway.switch_to(relay)
    await gateway.restart()
    await gateway.connect()
    catalog = await gateway.catalog()

    saved = settings(gateway).get(OVERRIDE)
    expect(
        saved == 262_144,
        "config-damaged",
        f"The user saved a window of 262144, and config.toml now has {saved}.",
        place=OVERRIDE,
        sent=262_144,
        arrived=saved,
    )
    used = await window_in_codex(scenario, catalog)
    said = f"The user saved a window of 262144, but Codex uses {used}."
    assert_window(abs(used - 262_144) <= 1, USER_CHOICE, said, wanted=saved, got=used)


@contract(
    "CL01.picker-default-is-live",
    needs=["client-records", "window-picker"],
    transports=None,
    rules=["W4"],
    reaches_provider=False,
)
async def test_picker_default_is_live(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """The picker's default entry is the live default, and choosing it removes the override and nothing else."""
    provide(scenario, await client_records(codex))
    await gateway.switch_to(relay)
    await connect(gateway, saved=262_144)

    seen = []
    for default in (500_000, 600_000):
        provide(scenario, await client_records(codex, default=default))
        await gateway.catalog()
        shown = await gateway.picker.default()
        seen.append(
            f"client's record {default}: picker shows {shown}, override {settings(gateway).get(OVERRIDE)}"
        )
    await gateway.picker.choose_default()
    seen.append(f"default chosen: override {settings(gateway).get(OVERRIDE)}")

    assert_windows(seen, snapshot, CLIENT_DEFAULT)
    assert_user_table_kept(gateway)


@contract(
    "CL01.long-window-can-be-chosen", needs=["models-dev", "window-picker"], transports=None, rules=["W4"]
)
async def test_long_window_can_be_chosen(
    codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario
) -> None:
    """A 1M window stays available as an explicit choice, and Codex then really uses it."""
    provide(scenario, await client_records(codex))
    await gateway.switch_to(relay)
    await connect(gateway)

    await gateway.picker.choose(1_000_000)

    used = await window_in_codex(scenario, await gateway.catalog())
    said = f"The user chose 1000000, but Codex uses {used}."
    assert_window(used == 1_000_000, USER_CHOICE, said, wanted=1_000_000, got=used)
    assert_user_table_kept(gateway)


@contract("CL01.client-files-agree", needs=["client-config"], transports=None, rules=["W5"])
async def test_client_files_agree(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """Codex, set up by its files alone, reaches the chosen provider and model before and after a switch.

    The provider id stays the same, since Codex hides the threads of any other and refuses to move them.
    """
    provide(scenario, await client_records(codex))
    login = gateway.codex_home / "auth.json"
    if not login.exists():
        login.write_bytes(orjson.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": gateway.route().key}))
    await connect(gateway)
    provider_id = settings(gateway).get("model_provider")
    official.will(say("ANSWER-1"))
    relay.will(say("ANSWER-2"))

    try:
        thread = await codex.start_thread(via=gateway, own_provider=True)
        assert_answered(await thread.turn("ASK-1"), "ANSWER-1")
        await gateway.switch_to(relay)
        now = settings(gateway).get("model_provider")
        expect(
            now == provider_id,
            "config-damaged",
            f"The switch changed Codex's provider id from {provider_id} to {now}.",
            place="model_provider",
            sent=provider_id,
            arrived=now,
        )
        await thread.resume()
    except CodexRefused as refusal:
        raise Broken(
            f"Codex cannot work with its files as the gateway left them.\n{refusal}",
            code="config-damaged",
            place="the whole file",
            arrived=refusal,
        ) from None
    assert_answered(await thread.turn("ASK-2"), "ANSWER-2")

    models = {provider.last_request.body["model"] for provider in (official, relay)}
    expect(
        models == {MODEL},
        "config-damaged",
        f"The user chose {MODEL}, but the providers were asked for {sorted(models)}.",
        place="model",
        sent=MODEL,
        arrived=sorted(models),
    )
    assert_user_table_kept(gateway)


async def connect(gateway: Gateway, *, saved: int | None = None) -> None:
    """A user's config.toml, with the gateway's own changes in it."""
    file = gateway.codex_home / "config.toml"
    # A gateway with no `connect` steps has made its changes at start.
    text = file.read_text("utf-8") if file.exists() and not gateway.profile.connect else USER_CONFIG
    if saved:
        others = (line for line in text.splitlines(keepends=True) if not line.startswith(OVERRIDE))
        text = f"{OVERRIDE} = {saved}\n{''.join(others)}"
    file.write_text(text + USER_TABLE, "utf-8")
    await gateway.connect()


def settings(gateway: Gateway) -> Json:
    try:
        return tomllib.loads((gateway.codex_home / "config.toml").read_text("utf-8"))
    except (FileNotFoundError, ValueError):
        raise Broken(
            "The gateway left config.toml missing or not valid TOML.",
            code="config-damaged",
            place="the whole file",
        ) from None


def assert_user_table_kept(gateway: Gateway) -> None:
    lines = (gateway.codex_home / "config.toml").read_text("utf-8").splitlines()
    lost = [line for line in USER_TABLE.strip().splitlines() if line not in lines]
    expect(
        not lost,
        "config-damaged",
        f"config.toml lost the user's own lines: {lost}",
        place="the user's own lines",
        sent="\n".join(lost),
    )
