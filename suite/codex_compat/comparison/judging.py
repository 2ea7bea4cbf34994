"""What a difference means for a user, by the surface table, and how to show it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from codex_compat.comparison.alignment import canonical
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.values import ABSENT, differences, parts
from codex_compat.results.failures import SEVERITIES, Failure, failure
from codex_compat.results.model import Transport
from codex_compat.surface.table import Change, Effect, Entry, entry_for

_WORST_FIRST: tuple[Effect, ...] = (*SEVERITIES, "not established", "harmless")
_SHOWN, _SHOWN_BEFORE = 160, 40


@dataclass(frozen=True)
class Difference:
    crossing: Crossing
    effect: Effect
    why: str
    from_client: bool
    # Where the value arrived in place of its own.
    renamed_to: str = ""

    @property
    def harmful(self) -> bool:
        return self.effect in SEVERITIES

    def statement(self, *, exact: bool = False) -> str:
        """Baselines of format 1 know a failure by these words."""
        crossing = self.crossing
        if crossing.place == "instructions" and crossing.change in ("lost", "changed"):
            return "instructions were lost or changed"
        return f"{crossing.exact_place if exact else crossing.place} was {crossing.change}"

    def as_failure(self, *, exact: bool = False) -> Failure | None:
        crossing = self.crossing
        if self.effect == "harmless" or self.effect == "not established":
            return None
        sent, arrived = _excerpts(_text(crossing.sent), _text(crossing.arrived))
        if self.renamed_to:
            sent, arrived = (
                f"{place.partition('headers.')[2] or place}: {sent}"
                for place in (crossing.place, self.renamed_to)
            )
        elif crossing.exact_place != crossing.place:
            sent = f"{crossing.exact_place}: {sent}" if sent else ""
            arrived = f"{crossing.exact_place}: {arrived}" if arrived else ""
        if crossing.change == "moved" and sent == arrived:
            arrived = "the same, at another position"
        code = "renamed" if self.renamed_to else str(crossing.change)
        message = self.statement(exact=exact)
        return failure(
            code,
            message,
            place=crossing.place,
            sent=sent,
            arrived=arrived,
            severity=self.effect,
            harm=self.why,
        )


@dataclass(frozen=True)
class Judge:
    # The client's.
    transport: Transport
    from_client: bool
    subscription: bool

    def differences(self, crossings: Sequence[Crossing]) -> Iterator[Difference]:
        """Without the harmless ones."""
        found = [difference for crossing in crossings for difference in differences(crossing)]
        added = [part for each in found if each.change == "added" for part in parts(each)]
        for crossing in (*(each for each in found if each.change != "added"), *added):
            difference = self._weigh(crossing)
            if difference.effect != "harmless":
                yield replace(difference, renamed_to=_new_name(crossing, added))

    def _weigh(self, crossing: Crossing) -> Difference:
        """A loss is as bad as that of the worst thing in it."""
        change = crossing.change or "changed"
        within = list(parts(crossing)) if change == "lost" else []
        weighed = [self._effect(part, change, alone=part is crossing) for part in within or [crossing]]
        effect, why = min(weighed, key=lambda each: _WORST_FIRST.index(each[0]))
        return Difference(crossing, effect, why, self.from_client)

    def _effect(self, crossing: Crossing, change: Change, *, alone: bool) -> tuple[Effect, str]:
        entry = entry_for(crossing.place, change, self.transport, from_client=self.from_client)
        missed = alone and entry.required and change == "lost"
        if not missed and _allows(entry, change, crossing.sent, crossing.arrived):
            return "harmless", ""
        return entry.effect_on(subscription=self.subscription), entry.why


def _allows(entry: Entry, change: Change, sent: Any, arrived: Any) -> bool:
    nothing = [*map(canonical, entry.same_as_absent), *[b"[]", b"{}"] * (not entry.even_empty)]
    if change == "lost":
        return canonical(sent) in nothing
    if change == "added":
        ample = entry.at_least is not None and isinstance(arrived, int) and arrived >= entry.at_least
        return ample or canonical(arrived) in nothing or _accepts(entry, arrived)
    if change != "changed" or not (isinstance(sent, str) and isinstance(arrived, str)):
        return False
    if entry.words:
        return "".join(sent.split()) in "".join(arrived.split())
    both_default = sent in entry.same_as_absent and arrived in entry.same_as_absent
    return both_default or _accepts(entry, arrived)


def _accepts(entry: Entry, arrived: Any) -> bool:
    return bool(entry.accepts) and isinstance(arrived, str) and re.search(entry.accepts, arrived) is not None


def _new_name(lost: Crossing, added: Sequence[Crossing]) -> str:
    """A value that turns up under a name much like its own."""
    if lost.change != "lost" or isinstance(lost.sent, dict | list):
        return ""
    name = _letters(lost.place)
    alike = (each for each in added if each.arrived == lost.sent and name and name in _letters(each.place))
    return next((each.place for each in alike), "")


def _letters(place: str) -> str:
    return re.sub(r"[^a-z]", "", place.rpartition(".")[2].lower())


def _text(value: Any) -> str:
    if value is ABSENT or value is None:
        return ""
    return value if isinstance(value, str) else canonical(value).decode()


def _excerpts(sent: str, arrived: str) -> tuple[str, str]:
    """From just before the first character in which they differ."""
    long = max(len(sent), len(arrived)) > _SHOWN
    alike = sum(takewhile(bool, map(str.__eq__, sent, arrived))) if long else 0
    start = max(0, alike - _SHOWN_BEFORE)

    def excerpt(text: str) -> str:
        shown = text[start : start + _SHOWN]
        return shown if shown == text else f"{'…' * bool(start)}{shown}… ({len(text):,} characters)"

    return excerpt(sent), excerpt(arrived)
