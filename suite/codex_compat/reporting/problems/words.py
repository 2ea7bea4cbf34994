"""The plain words of words.toml."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct


class Area(Struct, frozen=True, forbid_unknown_fields=True):
    noun: str
    look: str


class Wish(Struct, frozen=True, forbid_unknown_fields=True):
    """Something that a user wants to do, and the contracts that show it."""

    text: str
    contracts: tuple[str, ...]
    # Without this capability, a pass shows only that the attempt fails safely.
    needs: str = ""


class Words(Struct, frozen=True, forbid_unknown_fields=True):
    verbs: dict[str, tuple[str, str]]
    areas: dict[str, Area]
    wishes: tuple[Wish, ...]
    capabilities: dict[str, str]
    terms: dict[str, str]
    verdicts: dict[str, str]
    foreign_state: dict[str, str]


@cache
def words() -> Words:
    return msgspec.toml.decode(Path(__file__).with_name("words.toml").read_bytes(), type=Words)
