"""Reading a result whichever release wrote it. Release 0.1.0 kept only the messages of failures."""

import re
from functools import lru_cache

from msgspec.structs import replace

from codex_compat.results.failures import UNNAMED, Failure, failure
from codex_compat.results.model import Listed, Result, Verdict

_DIFFERENCE = re.compile(r"(\S+|\S+\[.+\]\S*) was (lost|changed|moved|repeated|added)\b.*")
# Places that release 0.1.0 spelled otherwise.
_RESPELLED = (
    (re.compile(r"^sum\.(.+) was (lost)"), r"events[\1] was \2"),
    (re.compile(r"^sum\.(.+) was (changed)"), r"events[\1].delta was \2"),
    (re.compile(r"^reasoning(\.summary\[)"), r"output[reasoning]\1"),
)
# Two deadlines watch a scripted turn, and either may end it.
_ONE_HANG = {"The answer did not end in time.", "The turn did not end in time."}
_OUTPUT_ITEM = re.compile(r"output\[[^\]]+\]")
_UNCLAIMED = re.compile(r"The profile does not claim (.+?)(?: in `own_capabilities`)?\.")


def earned(result: Result) -> Verdict:
    """The verdict before any baseline was applied."""
    return result.observed or result.verdict


def failures_of(result: Result) -> tuple[Failure, ...]:
    """How the subject failed the case. A failure that names no way is told apart by its whole message."""
    if earned(result) not in ("fail", "known-failure"):
        return ()
    ways = dict.fromkeys(result.ways or [result.message])
    return result.failures or tuple(replace(from_way(way), known=result.known.get(way, "")) for way in ways)


@lru_cache(maxsize=4096)
def from_way(way: str) -> Failure:
    spelled = way
    for pattern, replacement in _RESPELLED:
        spelled = pattern.sub(replacement, spelled)
    if difference := _DIFFERENCE.fullmatch(spelled):
        return failure(difference[2], way, place=difference[1])
    return failure(UNNAMED, way, place=way)


def tells_of(way: str, found: Failure) -> bool:
    """Whether release 0.1.0 would have put this failure into these words."""
    if way == found.message or {way, found.message} == _ONE_HANG:
        return True
    old = from_way(way)
    if old.code == "lost" and found.code == "added":
        # Of an item that was replaced, it saw only the loss.
        return bool(_OUTPUT_ITEM.fullmatch(old.place) and _OUTPUT_ITEM.fullmatch(found.place))
    return old.code != UNNAMED and old.identity == (
        "lost" if found.code == "renamed" else found.code,
        found.place,
    )


def listed_for(result: Result) -> tuple[Listed, ...]:
    return result.listed or tuple(Listed(way=way, reason=reason) for way, reason in result.known.items())


def unclaimed_by(result: Result) -> tuple[str, ...]:
    if result.unclaimed or earned(result) != "unsupported":
        return result.unclaimed
    named = _UNCLAIMED.match(result.message)
    return tuple(named[1].split(", ")) if named else ()
