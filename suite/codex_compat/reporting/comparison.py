"""Lining up the context that a contract expected with the one that the model saw."""

import difflib
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

# Matching is quadratic at worst, so lines past this many are compared by position.
MATCHED_LINES = 500
ITEM_NUMBER = re.compile(r"^\s*\d+ +")


class Stretch(NamedTuple):
    """Consecutive lines on which the two sides agree, or do not."""

    same: bool
    expected: Sequence[str]
    seen: Sequence[str]

    @property
    def pairs(self) -> list[tuple[str | None, str | None]]:
        return list(zip_longest(self.expected, self.seen))


def compare(expected: Sequence[str], seen: Sequence[str]) -> list[Stretch]:
    # One lost item renumbers all later ones, which does not make them different.
    left, right = ([ITEM_NUMBER.sub("", line) for line in side] for side in (expected, seen))
    matcher = difflib.SequenceMatcher(None, left[:MATCHED_LINES], right[:MATCHED_LINES], autojunk=False)
    stretches = [
        Stretch(tag == "equal", expected[a:b], seen[c:d]) for tag, a, b, c, d in matcher.get_opcodes()
    ]
    if max(len(left), len(right)) > MATCHED_LINES:
        rest = slice(MATCHED_LINES, None)
        stretches.append(Stretch(left[rest] == right[rest], expected[rest], seen[rest]))
    return stretches


def diff_lines(expected: Sequence[str], seen: Sequence[str]) -> list[str]:
    """`-` marks what was expected and not seen, `+` what was seen and not expected."""
    lines: list[str] = []
    for stretch in compare(expected, seen):
        if stretch.same:
            lines += (f"  {line}" for line in stretch.seen)
        else:
            lines += (f"- {line}" for line in stretch.expected)
            lines += (f"+ {line}" for line in stretch.seen)
    return lines
