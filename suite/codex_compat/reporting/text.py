"""Keeping a subject's words inert, wherever they are shown."""

import json
import re
from collections.abc import Iterable

# Controls other than tab and newline, direction overrides, and what XML cannot hold.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# The last two alternatives would become links in GitHub's Markdown.
MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~#$@]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def printable(text: str) -> str:
    """The text with control characters spelled out, such as `\\x1b`. Tabs and newlines stay."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit} more characters)"


def gist(message: str, limit: int) -> str:
    """The first line, or the whole message on one line if that only introduces a list."""
    first, *rest = message.split("\n")
    line = f"{first} {'; '.join(map(str.strip, rest))}" if first.endswith(":") else first
    return clipped(line, limit)


def listed(names: Iterable[str], most: int) -> str:
    """The first few distinct names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - most
    return ", ".join(distinct[:most]) + (f" and {more} more" if more > 0 else "")


def exact(value: str) -> str:
    """In quotes and on one line, where spaces at its ends or line breaks would go unseen."""
    return value if value == value.strip() and "\n" not in value else json.dumps(value, ensure_ascii=False)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def markdown_text(text: str) -> str:
    """The text on one line, safe in a paragraph, a heading or a table cell."""
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(printable(text).split()))


def markdown_block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    """A table of plain-text cells."""
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)
