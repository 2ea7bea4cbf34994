"""Finding the words that a gateway put into a conversation. Its maintainer can search the code for them."""

from collections.abc import Iterator
from itertools import islice

from codex_compat.scenario.traffic import Traffic

MAX_LINES = 5
_SPOKEN = ("text", "content", "output", "instructions", "system")


def added_lines(traffic: Traffic) -> list[str]:
    """The lines of the last turn's request that neither a client nor a model wrote."""
    turns = [each for each in traffic.exchanges if each.purpose == "turn"]
    if not turns or not traffic.calls:
        return []
    sources: list[object] = [call.body for call in traffic.calls]
    sources += (each.body for each in traffic.direct)
    sources += (each.output for each in (*traffic.exchanges, *traffic.direct))
    written = set(_lines(sources))
    arrived = dict.fromkeys(_lines([turns[-1].items, turns[-1].body]))
    return list(islice((line for line in arrived if line and line not in written), MAX_LINES))


def _lines(document: object) -> Iterator[str]:
    waiting: list[tuple[str, object]] = [("", document)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += ((key, each) for each in reversed(value))
        elif isinstance(value, str) and key in _SPOKEN:
            yield from map(str.strip, value.split("\n"))
