import asyncio
import json
import tomllib

import pytest

from codex_compat_reference.gateway import models_dev
from codex_compat_reference.gateway.catalog import FALLBACK_INSTRUCTIONS
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_upstream.replies import say

SOL = "gpt-6.1-sol"
MESSAGES = {"instructions_template": "Be {{ personality }}.", "instructions_variables": {"a": "b"}}
CONFIG = f"""# Mine.
model = "{SOL}"
model_provider = "work"  # stable
model_context_window = 262144

[model_providers.work]
base_url = "https://old.example/v1"

[hooks.state]
trusted = true # keep
"""


def cache(bench, window=500_000):
    records = [
        {"slug": SOL, "visibility": "list", "model_messages": MESSAGES, "context_window": window},
        {"slug": "codex-auto-review", "visibility": "hide", "base_instructions": "Review."},
        {"slug": "not-served", "visibility": "list", "base_instructions": "Unused."},
    ]
    (bench.home / "models_cache.json").write_text(json.dumps({"models": records}))


def listing(context, inputs):
    return {"models": {SOL: {"limit": {"context": context}, "modalities": {"input": inputs}}}}


@pytest.fixture(autouse=True)
async def inputs(bench):
    cache(bench)
    published = {"openai": listing(1_050_000, ["text", "image", "pdf"]), "reseller": listing(9, ["text"])}
    (bench.folder / "models-dev.json").write_text(json.dumps(published))
    (bench.home / "config.toml").write_text(CONFIG)
    await bench.restart(catalog_file="catalog.json", models_dev_file="models-dev.json")


async def served(bench):
    answer = await bench.call("GET", "/v1/models?client_version=0.173.0")
    return {record["slug"]: record for record in answer.json["models"]}


def written(bench):
    return json.loads((bench.folder / "catalog.json").read_text())["models"][0]


def windows(record):
    return record["context_window"], record["max_context_window"]


async def test_records_are_copied_and_only_a_bare_one_gets_the_fallback(bench):
    bench.official.settings.models = [{"id": SOL}, {"id": f"{SOL}-mini"}]
    records = await served(bench)
    assert {slug: record.get("base_instructions") for slug, record in records.items()} == {
        SOL: None,
        f"{SOL}-mini": FALLBACK_INSTRUCTIONS,
        "codex-auto-review": "Review.",
    }
    assert records[SOL]["model_messages"] == MESSAGES
    assert records[SOL]["input_modalities"] == ["text", "image"]


@pytest.mark.parametrize("declared", [None, 0, -1, True, "128000", 1.5])
async def test_an_invalid_declaration_leaves_the_capacity_to_models_dev(bench, declared):
    bench.official.settings.models = [{"id": SOL, "context_window": declared}]
    assert windows((await served(bench))[SOL]) == (500_000, 1_050_000)


async def test_one_services_limit_does_not_come_back_through_codexs_cache(bench):
    bench.relay.settings.models = [{"id": SOL, "context_window": 128_000}]
    await bench.switch("relay")
    assert windows(written(bench)) == (128_000, 128_000)
    answer = await bench.call("GET", "/v1/models?client_version=0.173.0")
    (bench.home / "models_cache.json").write_text(json.dumps({"etag": answer.headers["ETag"], **answer.json}))
    await bench.switch("official")
    assert windows(written(bench)) == (500_000, 1_050_000)


async def test_the_file_follows_the_cache_unasked(bench):
    await served(bench)
    cache(bench, 600_000)
    async with asyncio.timeout(20):
        while written(bench)["context_window"] != 600_000:
            await asyncio.sleep(0.05)


async def test_with_no_records_of_the_clients_no_stub_is_published(bench):
    await served(bench)
    (bench.home / "models_cache.json").unlink()
    assert (await bench.control("catalog", {})).code == "no_client_records"
    assert written(bench)["model_messages"] == MESSAGES
    assert (await bench.call("GET", "/v1/models")).json["data"][0]["id"] == SOL


@pytest.mark.parametrize(("written_by", "window"), [("0.9.0", 700_000), ("0.10.0", 500_000)])
async def test_a_newer_codexs_own_records_outrank_an_old_cache(bench, written_by, window):
    bundled = json.dumps({"models": [{"slug": SOL, "context_window": 700_000}]})
    program = bench.folder / "codex.sh"
    program.write_text(f"#!/bin/sh\n[ $1 = debug ] && echo '{bundled}' || echo codex-cli 0.10.0\n")
    program.chmod(0o700)
    path = bench.home / "models_cache.json"
    path.write_text(json.dumps({"client_version": written_by, **json.loads(path.read_text())}))
    await bench.restart(codex_command=str(program), models_dev_file="models-dev.json")
    assert (await served(bench))[SOL]["context_window"] == window


async def test_the_picker_changes_one_line_and_only_when_asked(bench):
    path = bench.home / "config.toml"
    await bench.switch("relay")
    menu = (await bench.control("window")).json
    assert (menu["default"], menu["explicit"], menu["saved"]) == (500_000, [1_000_000, 1_050_000], 262_144)
    assert (await bench.control("window", {"window": 2_000_000})).code == "window_too_large"
    assert path.read_text() == CONFIG
    await bench.control("window", {"window": "default"})
    assert path.read_text() == CONFIG.replace("model_context_window = 262144\n", "")
    await bench.control("window", {"window": 1_000_000})
    assert tomllib.loads(path.read_text()) == tomllib.loads(CONFIG) | {"model_context_window": 1_000_000}


@pytest.mark.parametrize("saved", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n")], ids=["clean", "windows"])
async def test_connect_keeps_the_provider_id_the_comments_and_a_symlink(bench, saved):
    path, real = bench.home / "config.toml", bench.folder / "dotfiles.toml"
    real.write_bytes(saved.encode())
    path.unlink()
    path.symlink_to(real)
    assert (await bench.control("connect", {})).status == 200
    wanted = CONFIG.replace("https://old.example", bench.origin).splitlines()
    assert [line for line in real.read_text().splitlines() if "model_catalog_json" not in line] == wanted
    assert tomllib.loads(path.read_text())["model_catalog_json"] == str(bench.folder / "catalog.json")


async def test_a_broken_config_is_left_alone(bench):
    (bench.home / "config.toml").write_text("model = ")
    assert (await bench.control("connect", {})).code == "codex_config_invalid"
    assert (bench.home / "config.toml").read_text() == "model = "


def test_a_bad_download_never_replaces_the_saved_data(bench):
    saved, page = bench.folder / "saved.json", bench.folder / "page.html"
    assert models_dev.refresh(saved, (bench.folder / "models-dev.json").as_uri()) == 1
    page.write_text("<html>")
    with pytest.raises(Refusal, match="format"):
        models_dev.refresh(saved, page.as_uri())
    assert models_dev.load(saved)[SOL].capacity == 1_050_000


async def test_the_service_is_asked_with_the_clients_version(bench):
    chatgpt = await bench.provider("chatgpt", dialect="chatgpt")
    chatgpt.settings.catalog = [{"slug": SOL, "context_window": 128_000}]
    table = {"url": chatgpt.url, "key": chatgpt.key, "headers": {"originator": "tests"}}
    await bench.restart(providers={"chatgpt": table})
    assert windows((await bench.control("catalog", {})).json["models"][0]) == (128_000, 128_000)
    await served(bench)
    assert chatgpt.exchanges[-1].query == "client_version=0.173.0"


async def test_codex_compacts_before_the_input_limit(bench):
    published = {"openai": {"models": {SOL: {"limit": {"context": 400_000, "input": 272_000}}}}}
    (bench.folder / "models-dev.json").write_text(json.dumps(published))
    assert (await served(bench))[SOL]["auto_compact_token_limit"] == 244_800


async def test_only_models_that_converse_are_offered(bench):
    others = ("text-embedding-3-large", "gpt-4o-mini-tts", "whisper-1", "gpt-image-2", "voices", "kimi-k3")
    bench.official.settings.models = [{"id": name} for name in (SOL, *others)]
    published = {"x": {"models": {"voices": {"modalities": {"input": ["text"], "output": ["audio"]}}}}}
    (bench.folder / "models-dev.json").write_text(json.dumps(published))
    assert list(await served(bench)) == [SOL, "kimi-k3", "codex-auto-review"]


async def test_the_models_tag_is_the_gateways_and_changes_with_its_catalog(bench):
    tags = []
    for theirs, window in (("one", 128_000), ("one", 128_000), ("two", 64_000)):
        bench.official.settings.models = [{"id": SOL, "context_window": window}]
        metadata = {"type": "codex.response.metadata", "headers": {"x-models-etag": theirs}}
        bench.official.will(say("ANSWER-1").with_headers(metadata["headers"]).with_events(metadata))
        answer = await bench.ask("ASK-1")
        tags.append((await bench.call("GET", "/v1/models?client_version=0.173.0")).headers["ETag"])
        in_events = [event["headers"]["x-models-etag"] for event in answer.events if "headers" in event]
        assert [answer.headers["x-models-etag"], *in_events] == [tags[-1]] * 2
    assert tags[0] == tags[1] != tags[2]


@pytest.mark.parametrize("change", [lambda ours: b'{"models": ["mine"]}', lambda ours: ours + b"\n"])
async def test_a_catalog_that_the_gateway_did_not_write_is_left_alone(bench, change):
    await served(bench)
    path = bench.folder / "catalog.json"
    path.write_bytes(theirs := change(path.read_bytes()))
    await bench.restart(catalog_file="catalog.json")
    assert "left alone" in (await bench.control("connect", {})).json["catalog_error"]
    assert path.read_bytes() == theirs
    assert "model_catalog_json" not in (bench.home / "config.toml").read_text()


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG,
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        f"model_catalog_json = 'mine.json' # own\n{CONFIG}",
        None,
    ],
    ids=["clean", "windows", "own-catalog", "absent"],
)
async def test_disconnect_gives_the_file_back_byte_for_byte(bench, saved):
    path = bench.home / "config.toml"
    path.write_bytes(saved.encode()) if saved else path.unlink()
    for _ in range(2):
        await bench.control("connect", {})
    assert bench.origin in path.read_text()
    await bench.restart()
    assert (await bench.control("disconnect", {})).json == {"left": []}
    assert (path.read_bytes().decode() if path.exists() else None) == saved


async def test_disconnect_keeps_what_the_user_changed_meanwhile(bench):
    path = bench.home / "config.toml"
    await bench.control("connect", {})
    path.write_text(path.read_text().replace("262144", "100000").replace("catalog.json", "mine.json"))
    await bench.control("disconnect", {})
    changes = {"model_context_window": 100_000, "model_catalog_json": str(bench.folder / "mine.json")}
    assert tomllib.loads(path.read_text()) == tomllib.loads(CONFIG) | changes
