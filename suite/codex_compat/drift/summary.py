"""The differences as text, with each new thing named once and not again for all that is in it."""

import re
from collections.abc import Iterator
from typing import get_args

from codex_compat.drift.run import Drift
from codex_compat.drift.sent import Kind, Thing
from codex_compat.reporting.text import counted

UNLISTED = "not in the surface table"


def outermost(things: set[Thing]) -> list[Thing]:
    """Each is unlisted if anything in it is."""
    names, listed = {(thing.kind, thing.name) for thing in things}, dict[tuple[Kind, str], bool]()
    for kind, name, known in things:
        starts = (name[: found.start()] for found in re.finditer(r"[.\[:]", name))
        outer = kind, next((start for start in starts if (kind, start) in names), name)
        listed[outer] = listed.get(outer, True) and known is not False
    return [Thing(*outer, known) for outer, known in sorted(listed.items())]


def summary(drift: Drift) -> Iterator[str]:
    added, gone = outermost(drift.added), outermost(drift.gone)
    yield f"From Codex {drift.old} to {drift.new}"
    for kind in get_args(Kind):
        if own := [thing for thing in added if thing.kind == kind]:
            yield "\nNow needs" if kind == "needs" else f"\nNew {kind}"
            yield from (f"  {thing.name}" + f"  ({UNLISTED})" * (not thing.listed) for thing in own)
    if gone:
        yield "\nNo longer sent or needed"
        yield from (f"  {'catalog: ' * (thing.kind == 'catalog keys')}{thing.name}" for thing in gone)
    if drift.not_compared:
        yield "\nNot compared"
        yield from (f"  {story}" for story in drift.not_compared)
    unlisted = sum(not thing.listed for thing in added)
    yield f"\n{counted(len(added), 'new thing')}, {unlisted} {UNLISTED}." if added else "\nNothing is new."
