"""Reading JSON that has not been judged yet, and may have any shape."""

from typing import Any

from codex_compat_upstream.replies import Json


def object_in(value: Any, *keys: str) -> Json:
    """The object under these keys, or an empty one: a subject may put anything anywhere."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return content if isinstance(content, str) else ""


def count_parts(content: Any, kind: str) -> int:
    return sum(part.get("type") == kind for part in objects_in(content))


def names(words: str) -> frozenset[str]:
    return frozenset(words.split())
