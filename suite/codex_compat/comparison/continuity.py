"""What must stay the same from one request of a thread to the next, or the prompt cache is missed."""

from collections.abc import Iterator
from typing import Any

from codex_compat.comparison.alignment import canonical
from codex_compat.comparison.conversation import is_said
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.items import as_input
from codex_compat.comparison.pairs import Pair
from codex_compat.comparison.requests import instructions_of
from codex_compat.comparison.tool_forms import named_tools
from codex_compat.recording.sse import Json
from codex_compat.surface.table import table


def crossings(before: Pair, pair: Pair, *, compacted: bool) -> Iterator[Crossing]:
    """For two turns in a row of one thread. Each crossing is from what the provider got before to what it got now."""
    first, second = before.attempts[-1], pair.attempts[-1]
    if first.account is not second.account or before.call.body.get("model") != pair.call.body.get("model"):
        return
    asked = [_lasting(each.call.body, each.items, each.call.headers) for each in (before, pair)]
    got = [_lasting(each.body, each.items, each.headers) for each in (first, second)]
    grew = all(asked[0][place] == asked[1][place] for place in asked[0] if place.startswith("prefix"))
    # A compaction empties the cache in any case.
    grew = grew and not compacted
    for place, value in asked[0].items():
        if value and value == asked[1][place] and got[0][place] and got[1][place]:
            if not place.startswith("prefix"):
                # Any steady value will do, so one that changes is as good as none.
                yield Crossing(
                    place, got[0][place], got[1][place], None if got[0][place] == got[1][place] else "lost"
                )
            elif grew:
                yield Crossing(place, got[0][place], got[1][place])


def _lasting(body: Json, items: list[Json], headers: Any) -> dict[str, str]:
    opening = next((as_input(item).get("content") for item in items if is_said(item)), None)
    seals = [item.get("encrypted_content") for item in items if item.get("type") == "compaction"]
    steady = (place for entry in table().entries if entry.steady for place in entry.places)
    return {
        "prefix[instructions]": "\n".join(instructions_of(body, items)),
        "prefix[tools]": "\n".join(canonical(tool).decode() for _, tool in named_tools([body, *items])),
        "prefix[input]": canonical([opening, *seals]).decode(),
        **{
            place: str(body.get(place) or headers.get(place.removeprefix("request-headers.")) or "")
            for place in steady
        },
    }
