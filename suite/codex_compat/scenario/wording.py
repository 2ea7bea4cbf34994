"""Making a text stay the same from run to run."""

import re

MAX_WAY = 400

_VOLATILE = (
    (re.compile(r" ?\(scenario [0-9a-f]+\)"), ""),
    (re.compile(r"/[^\s'\"]*codex-compat-[^\s'\"]*"), "PATH"),
    (re.compile(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"), "ID"),
    (re.compile(r"gAAA[\w=-]*(\.\.\.[\w=-]*)?"), "SEAL"),
    (re.compile(r"\b(?=[\w-]*\d)[\w-]{20,}={0,2}"), "ID"),
    (re.compile(r"(127\.0\.0\.1|localhost):\d+"), r"\1"),
    (re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+Z?"), "TIME"),
    (re.compile(r"\b\d+(\.\d+)? ?(ms|s|seconds)\b"), "N s"),
)


def steady(text: str) -> str:
    text = " ".join(text[: MAX_WAY * 10].split())
    for pattern, replacement in _VOLATILE:
        text = pattern.sub(replacement, text)
    return text[:MAX_WAY].rstrip()
