"""Telling from a file's text, without running it, whether it may hold contracts."""

import re
from pathlib import Path

_SIGN_OF_A_CONTRACT = re.compile(
    r"""codex_compat|^[ \t]*@[\w.]+\(\s*f?["'][A-Z][A-Z0-9]*\.[a-z0-9{]"""
    r"|async def test\w*\([^)]*\b(codex|scripted|gateway|official|relay)\b",
    re.MULTILINE,
)


def may_hold_contracts(path: Path) -> bool:
    return bool(_SIGN_OF_A_CONTRACT.search(source_of(path)))


def source_of(path: Path) -> str:
    """Readable enough in any encoding, so that loading the file can say what is wrong with it."""
    return path.read_bytes().replace(b"\0", b"").decode("utf-8-sig", "replace") if path.is_file() else ""
