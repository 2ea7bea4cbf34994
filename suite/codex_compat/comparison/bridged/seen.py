"""Looking for text in what a model saw, wherever a bridge has put the seams between messages."""

import bisect
import contextlib
import json
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from codex_compat_upstream.conversation import ContextItem, Kind, markers_in

# The number of an entry, and an offset in its text.
Position = tuple[int, int]

_OPENING = 24


class Seen:
    """The entries of some kinds."""

    def __init__(self, entries: Sequence[ContextItem], *kinds: Kind) -> None:
        self._numbers = [number for number, entry in enumerate(entries) if entry.kind in kinds]
        self._texts = [entries[number].text for number in self._numbers]
        self._starts = list(accumulate((len(text) + 1 for text in self._texts), initial=0))
        self.text = "\n".join(self._texts)

    def end_of(self, text: str, after: Position = (0, 0)) -> Position | None:
        index = bisect.bisect_left(self._numbers, after[0])
        start = self._starts[index] + after[1] * (self._numbers[index : index + 1] == [after[0]])
        if (found := self.text.find(text, start)) < 0:
            return None
        index = bisect.bisect_right(self._starts, found + len(text) - 1) - 1
        return self._numbers[index], found + len(text) - self._starts[index]

    def remains_of(self, text: str) -> str | None:
        """What has become of a text that is not there, if anything."""
        signs = (*markers_in(text), text[:_OPENING])
        return next(
            (each[each.index(sign) :] for sign in signs for each in self._texts if sign in each), None
        )


def decoded(text: str) -> Any:
    """None unless it is JSON. The standard library keeps integers of any size."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def within(value: Any) -> Iterator[Any]:
    """A JSON value, and all that it holds."""
    waiting = [value]
    while waiting:
        yield (value := waiting.pop())
        waiting += reversed(
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )


def holds(arrived: str, text: str) -> bool:
    """A model also reads a text that is quoted in JSON."""
    return text in arrived or any(isinstance(each, str) and text in each for each in within(decoded(arrived)))
