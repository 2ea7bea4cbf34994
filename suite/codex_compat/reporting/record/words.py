"""A record's wording in each language."""

import tomllib
from pathlib import Path

from codex_compat.reporting.record.model import Language

Words = dict[str, dict[str, str]]


def words_in(language: Language) -> Words:
    return tomllib.loads(Path(__file__).with_name(f"words.{language}.toml").read_text(encoding="utf-8"))
