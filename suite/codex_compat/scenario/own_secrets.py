"""Finding the secrets that a subject has of its own: in its settings, and in what it adds to the traffic."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from codex_compat.scenario import suspects

MAX_SETTINGS_BYTES = 2**18
MAX_SETTINGS_FILES = 200
# Longer values are prompts, images and the like.
LONGEST_SECRET = 4096
_DOTENV = re.compile(r"\.env.*|.*\.env|\.dev\.vars")
_SETTINGS = re.compile(r".*\.(json[c5]?|toml|ya?ml|ini|conf|cfg|config|properties)|\.\w+rc|config|settings")
_NOT_SETTINGS = re.compile(r"(report|record|package|.*[.-]lock|.*\.schema)\.(json|yaml)|pyproject\.toml")
_DOTENV_LINE = re.compile(
    r"""(?m)^\W*?(?:export )?(\w+) *= *(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*?)(?: +#.*)?\r?$)"""
)
_STANDARD_HEADER = re.compile(
    r"host|date|server|via|vary|etag|connection|upgrade|user-agent|keep-alive|transfer-encoding|cache-control"
    r"|originator|version|forwarded|trace(parent|state)|(accept|content|sec-websocket|access-control).*"
    r"|x-(forwarded|stainless|ratelimit|codex)-.*|.*(request|trace|span|call|correlation)-?id|.*-(model|etag)"
)
# The protocol's own fields, in which no setting travels.
_STRUCTURE = re.compile(
    r"type|role|name|model|status|id|(call|item|response|previous_response)_id|encrypted_content"
)


def settings_files(folders: Iterable[Path]) -> Iterator[Path]:
    """Those in the folders, and one or two levels below them."""
    found = (path for depth in ("*", "*/*", "*/*/*") for folder in folders for path in folder.glob(depth))
    near = (
        path
        for path in itertools.islice(found, 5000)
        if not {"node_modules", "evidence"} & {*path.parts[-3:]}
    )
    return itertools.islice(filter(holds_settings, near), MAX_SETTINGS_FILES)


def holds_settings(path: Path | str) -> bool:
    file = Path(path)
    known = _DOTENV.fullmatch(file.name) or _SETTINGS.fullmatch(file.name) or _is_key_file(file)
    return bool(known) and not _NOT_SETTINGS.fullmatch(file.name)


def _is_key_file(file: Path) -> bool:
    return file.suffix in ("", ".txt", ".key", ".pem") and suspects.is_secret_name(
        file.parent.name + " " + file.name
    )


def read_settings(file: Path) -> str:
    with contextlib.suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_SETTINGS_BYTES:
            return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def in_settings(file: Path, text: str) -> Iterator[str]:
    yield from suspects.shaped_secrets(text)
    pairs = list(suspects.assignments(text))
    if dotenv := _DOTENV.fullmatch(file.name):
        pairs = [(name, "".join(value)) for name, *value in _DOTENV_LINE.findall(text)]
    elif _is_key_file(file) and len(text.split()) == 1:
        pairs = [("key", text.strip())]
    else:
        yield from suspects.random_tokens(text)
    for name, value in pairs:
        # A .env file is there for secrets, so only what is plainly none stays.
        odd = not suspects.is_ordinary(value) or (dotenv and len(value) >= 16 and "/" not in value)
        if suspects.could_be_secret(value) and (
            suspects.is_secret_name(name) or (odd and _is_one_value(value, dotenv))
        ):
            yield value


def _is_one_value(value: str, whole_line: object) -> bool:
    return bool(whole_line) or not re.search(r"[\s{\[\\]|^[./~^]", value)


def in_output(text: str) -> Iterator[str]:
    """In a log, or in the words of an error."""
    yield from suspects.shaped_secrets(text)
    yield from suspects.named_secrets(text)
    yield from suspects.random_tokens(text)


def in_headers(headers: Mapping[str, str], settings: str) -> Iterator[str]:
    for name, value in headers.items():
        if _STANDARD_HEADER.fullmatch(name.lower()) and not suspects.is_secret_name(name):
            yield from suspects.shaped_secrets(value)
        else:
            yield from in_field(name, re.sub(r"(?i)^(bearer|basic|token) ", "", value), settings)


def in_query(query: str, settings: str) -> Iterator[str]:
    for name, value in parse_qsl(query):
        yield from in_field(name, value, settings)


def in_field(name: str, value: str, settings: str) -> Iterator[str]:
    """`settings` is the text of the subject's files. What comes from there is suspect even if it looks plain."""
    named = suspects.is_secret_name(name) and suspects.could_be_secret(value)
    stored = len(value) >= 12 and "://" not in value and value in settings
    # Some services issue a UUID as a key.
    an_id = suspects.is_id(value) and (name.lower().endswith(("id", "key")) or "_" in value)
    one_word = value.isascii() and not re.search(r"\s|://|^[{\[]", value)
    if named or stored or (one_word and not an_id and not suspects.is_ordinary(value)):
        yield value
    yield from in_output(value)


def fields(body: Any) -> set[tuple[str, str]]:
    """Each text in a JSON value that is short enough to be a secret, with the nearest key above it."""
    found: set[tuple[str, str]] = set()
    waiting: list[tuple[str, Any]] = [("", body)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, part) for part in value)
        elif isinstance(value, str) and len(value) <= LONGEST_SECRET and not _STRUCTURE.fullmatch(name):
            found.add((name, value))
    return found
