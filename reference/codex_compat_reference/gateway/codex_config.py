"""Reading Codex's config.toml, and the one line in it that holds the user's window."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.shared_files import write_atomically
from codex_compat_reference.gateway.windows import Window, tokens
from codex_compat_reference.gateway.wire import Json

_OVERRIDE = "model_context_window"


def window_choices(home: Path, records: list[Json]) -> Json:
    settings = _load(home).unwrap()
    model, window = _current_model(settings, records)
    return {
        "model": model,
        "default": window.default,
        "capacity": window.capacity,
        "explicit": window.explicit_choices,
        "saved": tokens(settings.get(_OVERRIDE)),
    }


def choose_window(home: Path, records: list[Json], choice: int | None) -> None:
    """None is the default. It is saved as no override at all, so that it goes on following the catalog."""
    with _editing(home) as document:
        if choice is None:
            document.pop(_OVERRIDE, None)
            return
        model, window = _current_model(document.unwrap(), records)
        if choice > window.capacity:
            raise Refusal("window_too_large", f"{model} holds at most {window.capacity} tokens here.")
        document[_OVERRIDE] = choice


def _current_model(settings: Json, records: list[Json]) -> tuple[str, Window]:
    listed = sorted(
        records, key=lambda record: (record["visibility"] != "list", tokens(record["priority"]) or 0)
    )
    model = settings.get("model") or listed[0]["slug"]
    for record in records:
        if record["slug"] == model:
            return model, Window(record["context_window"], record["max_context_window"])
    raise Refusal("model_not_in_catalog", f"The current provider does not list Codex's model '{model}'.")


@contextmanager
def _editing(home: Path) -> Iterator[tomlkit.TOMLDocument]:
    document = _load(home)
    before = document.as_string()
    yield document
    if document.as_string() != before:
        write_atomically(home / "config.toml", document.as_string().encode())


def _load(home: Path) -> tomlkit.TOMLDocument:
    return parse_settings(home, config_bytes(home))


def config_bytes(home: Path) -> bytes | None:
    try:
        return (home / "config.toml").read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unreadable(home, error) from None


def parse_settings(home: Path, data: bytes | None) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse((data or b"").decode("utf-8-sig"))
    except (UnicodeError, TOMLKitError) as error:
        raise _unreadable(home, error) from None


def _unreadable(home: Path, error: Exception) -> Refusal:
    message = f"Cannot read {home / 'config.toml'}, so it was left alone: {error}."
    return Refusal("codex_config_invalid", message)
