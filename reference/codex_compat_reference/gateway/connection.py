"""`connect` and `disconnect`: pointing Codex's config.toml at the gateway, and giving it back."""

from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

import msgspec
import tomlkit
from msgspec import Struct

from codex_compat_reference.gateway.codex_config import config_bytes, parse_settings
from codex_compat_reference.gateway.config import Config
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.shared_files import write_atomically
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.wire import parse_reply

Key = tuple[str, ...]
_BUILT_IN_URL, _CATALOG = ("openai_base_url",), ("model_catalog_json",)


class _Edit(Struct, frozen=True):
    key: Key
    # Every value that the gateway has put there, newest last.
    ours: list[str]
    # The user's value as the user spelled it; None if there was none.
    theirs: str | None


class _Undo(Struct, frozen=True):
    """Saved before the file is written. The two whole files give back even its spacing and its absence."""

    edits: list[_Edit] = []
    theirs: bytes | None = None
    ours: bytes | None = None


def connect(config: Config, store: Store, *, with_catalog: bool) -> None:
    """Point Codex's current provider at the gateway. Its id stays, since Codex files threads under it."""
    current, undo = config_bytes(config.codex_home), _saved(config, store)
    document = parse_settings(config.codex_home, current)
    earlier = {edit.key: edit for edit in _in_force(document, undo.edits or _unrecorded(config))}
    # A provider that was connected earlier stays so, since its threads stay with it.
    wanted = {key: config.base_url for key in (*earlier, _url_key(document)) if key != _CATALOG}
    if with_catalog:
        wanted[_CATALOG] = str(config.catalog_file)
    theirs = _given_back(config, current, undo)
    edits = [edit for key, edit in earlier.items() if key not in wanted]
    _restore(document, edits)
    for key, value in wanted.items():
        table = _table(document, key)
        found = table.get(key[-1])
        edit = earlier.get(key) or _Edit(key, [], None if found is None else tomlkit.item(found).as_string())
        edits.append(_Edit(key, [*(old for old in edit.ours if old != value), value], edit.theirs))
        table[key[-1]] = value
    ours = document.as_string().encode()
    store.save_setting(_setting(config), msgspec.json.encode(_Undo(edits, theirs, ours)))
    write_atomically(config.codex_home / "config.toml", ours)


def disconnect(config: Config, store: Store) -> list[str]:
    """Undo each edit that the user has not replaced. Returns the keys that still point at the gateway."""
    path, current = config.codex_home / "config.toml", config_bytes(config.codex_home)
    theirs = _given_back(config, current, _saved(config, store))
    if theirs is not None:
        write_atomically(path, theirs)
    elif current is not None:
        path.resolve().unlink()
    store.save_setting(_setting(config), b"")
    providers = parse_settings(config.codex_home, theirs).unwrap().get("model_providers")
    tables = providers.items() if isinstance(providers, dict) else ()
    return [
        f"model_providers.{name}.base_url"
        for name, table in tables
        if isinstance(table, dict) and table.get("base_url") == config.base_url
    ]


def _given_back(config: Config, current: bytes | None, undo: _Undo) -> bytes | None:
    if current is not None and current == undo.ours:
        return undo.theirs
    document = parse_settings(config.codex_home, current)
    edits = _in_force(document, undo.edits or _unrecorded(config))
    _restore(document, edits)
    return document.as_string().encode() if edits else current


def _unrecorded(config: Config) -> list[_Edit]:
    """Version 0.1.0 kept no record. Where Codex has a default, that is the best that can be given back."""
    return [_Edit(_BUILT_IN_URL, [config.base_url], None), _Edit(_CATALOG, [str(config.catalog_file)], None)]


def _in_force(document: tomlkit.TOMLDocument, edits: list[_Edit]) -> list[_Edit]:
    return [edit for edit in edits if _table(document, edit.key).get(edit.key[-1]) in edit.ours]


def _restore(document: tomlkit.TOMLDocument, edits: list[_Edit]) -> None:
    for edit in edits:
        if edit.theirs is None:
            del _table(document, edit.key)[edit.key[-1]]
        else:
            _table(document, edit.key)[edit.key[-1]] = tomlkit.value(edit.theirs)


def _url_key(document: tomlkit.TOMLDocument) -> Key:
    provider_id = str(document.get("model_provider", "openai"))
    if provider_id == "openai":
        return _BUILT_IN_URL
    key = ("model_providers", provider_id, "base_url")
    if not _table(document, key):
        message = f"Codex's config.toml selects provider '{provider_id}' but has no table for it."
        raise Refusal("codex_config_invalid", message)
    return key


def _table(document: tomlkit.TOMLDocument, key: Key) -> MutableMapping[str, Any]:
    table: Any = document
    with suppress(KeyError, TypeError):
        for name in key[:-1]:
            table = table[name]
        if isinstance(table, MutableMapping):
            return table
    return {}


def _saved(config: Config, store: Store) -> _Undo:
    return parse_reply(store.setting(_setting(config)) or b"", _Undo)


def _setting(config: Config) -> str:
    return f"connected {config.codex_home.resolve()}"
