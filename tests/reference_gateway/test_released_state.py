"""What version 0.1.0 wrote after a compaction on "official" and a switch to "relay" opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from codex_compat_reference.gateway.catalog_file import write_catalog
from codex_compat_reference.gateway.config import parse_config
from codex_compat_reference.gateway.connection import disconnect
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.restore import Restorer

WRITTEN = Path(__file__).with_name("written_by_0.1.0")
STORY = json.loads((WRITTEN / "story.json").read_text())


@pytest.fixture
async def gateway(tmp_path):
    with closing(sqlite3.connect(tmp_path / "gateway.sqlite")) as db:
        db.executescript((WRITTEN / "gateway.sql").read_text())
    shutil.copy(WRITTEN / "catalog.json", tmp_path)
    places = {"state": ".", "codex_home": ".", "catalog_file": "catalog.json"}
    gateway = Gateway(
        parse_config({"port": STORY["port"], "providers": STORY["providers"], **places}, tmp_path)
    )
    yield gateway
    await gateway.close()


def test_the_choice_the_issuer_and_the_source_are_kept(gateway):
    def sent_to(name):
        restorer = Restorer(gateway.config, gateway.store, gateway.config.providers[name], ["thread-1"])
        raw = json.dumps({"input": [STORY["seal"]]}).encode()
        return json.loads(restorer.outgoing(raw, [STORY["seal"]["encrypted_content"]]))["input"]

    assert gateway.provider.name == "relay"
    assert sent_to("official") == [STORY["seal"]]
    assert [item["content"][0]["text"] for item in sent_to("relay")] == ["ASK-1", "ANSWER-1"]


def test_its_catalog_is_still_the_gateways_own(gateway):
    write_catalog(gateway.config.catalog_file, b"new", gateway.store)
    assert gateway.config.catalog_file.read_bytes() == b"new"


def test_disconnect_removes_what_it_added_and_names_what_it_replaced(gateway):
    config, path = gateway.config, gateway.config.codex_home / "config.toml"
    replaced = f'[model_providers.work]\nbase_url = "{config.base_url}"\n'
    path.write_text(f'model_catalog_json = "{config.catalog_file}"\n{replaced}')
    assert disconnect(config, gateway.store) == ["model_providers.work.base_url"]
    assert path.read_text() == replaced
