"""Reading surface.toml, whose head explains its keys."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from codex_compat.results.failures import Severity
from codex_compat.results.model import Transport

Change = Literal["lost", "changed", "repeated", "moved", "added"]
Effect = Severity | Literal["harmless", "not established"]

_WILDCARDS = {"**": ".*", "[*]": r"\[[^\]]*\]", "*": r"[^.\[\]]*", "{": "(?:", ",": "|", "}": ")"}


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    places: tuple[str, ...]
    effect: Effect
    why: str
    evidence: str = ""
    changes: tuple[Change, ...] = ("lost", "changed", "repeated", "moved")
    on_subscription: Effect | None = None
    transport: Transport | None = None
    same_as_absent: tuple[Any, ...] = ()
    even_empty: bool = False
    required: bool = False
    accepts: str = ""
    at_least: int | None = None
    words: bool = False
    steady: bool = False
    must_fit: bool = False
    contracts: tuple[str, ...] = ()

    def covers(self, place: str) -> bool:
        return any(matches(pattern, place) for pattern in self.places)

    def effect_on(self, *, subscription: bool) -> Effect:
        return (self.on_subscription if subscription else None) or self.effect


class KnownError(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    read_as: str
    in_stream: bool = True
    statuses: tuple[int, ...] = ()
    keys: tuple[Literal["code", "type"], ...] = ("code",)
    shows_message: bool = False


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    entries: tuple[Entry, ...] = msgspec.field(name="entry")
    errors: tuple[KnownError, ...] = msgspec.field(name="error")


UNLISTED = Entry(
    places=(),
    effect="major",
    why="This Codex sends something that the suite does not know yet, and whatever it asks for does not happen.",
)
UNKNOWN = Entry(places=(), effect="not established", why="Nothing shows that it matters.")


@cache
def table() -> Table:
    text = Path(__file__).with_name("surface.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), Table)


def known_errors() -> tuple[KnownError, ...]:
    """The errors that Codex tells apart."""
    return table().errors


def matches(pattern: str, place: str) -> bool:
    return _compiled(pattern).fullmatch(place) is not None


@lru_cache(maxsize=8192)
def entries_at(place: str) -> tuple[Entry, ...]:
    return tuple(entry for entry in table().entries if entry.covers(place))


def is_listed(place: str) -> bool:
    return any("lost" in entry.changes for entry in entries_at(place))


def entry_for(place: str, change: Change, transport: Transport, *, from_client: bool) -> Entry:
    """The first entry that speaks of this change. `transport` is the client's."""
    for entry in entries_at(place):
        if change in entry.changes and entry.transport in (None, transport):
            return entry
    return UNLISTED if from_client and change != "added" and not is_listed(place) else UNKNOWN


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\*\*|\[\*\]|[*{,}])", pattern)
    return re.compile("".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces), re.DOTALL)
