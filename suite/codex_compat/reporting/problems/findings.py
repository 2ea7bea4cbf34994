"""A run's failures, gathered by code and place."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from codex_compat.reporting.problems.places import DIFFERENCES, Place, is_path, read_place
from codex_compat.reporting.released import failures_of
from codex_compat.results.failures import Failure, kind_of, rank
from codex_compat.results.model import Result

# Every story takes a turn first, so whatever stops this one stops them all.
PLAIN_TURN = "WIRE.turn"
STOPS_A_TURN = (
    *("request-failed", "refused-by-provider", "hang", "provider-not-reached", "answer-invented"),
    *("websocket-abandoned", "subject-crashed", "subject-flooded"),
)


class Occurrence(NamedTuple):
    failure: Failure
    result: Result


@dataclass(eq=False)
class Finding:
    """Every occurrence of one code at one place."""

    code: str
    place: str
    occurrences: list[Occurrence] = field(default_factory=list)

    @cached_property
    def cases(self) -> frozenset[str]:
        """Those whose traffic showed it."""
        return frozenset(case for it, result in self.occurrences for case in it.seen_in or [result.label])

    @cached_property
    def transports(self) -> set[str]:
        return {result.transport or "http" for _, result in self.occurrences}

    @cached_property
    def rank(self) -> int:
        return min(rank(it.severity) for it, _ in self.occurrences)

    @cached_property
    def where(self) -> Place:
        return read_place(self.place)

    @property
    def is_difference(self) -> bool:
        # What a thread's requests begin with changes only because something in them did.
        return self.code in DIFFERENCES and is_path(self.place) and not self.place.startswith("prefix[")

    @property
    def follows(self) -> tuple[str, ...]:
        return (
            ("input", "output", "tools", "wrong-provider", "history-lost")
            if self.code in DIFFERENCES
            else kind_of(self.code).follows
        )

    @property
    def is_witnessed(self) -> bool:
        """It was seen on the wire, so it may explain how a story ended."""
        if self.code in DIFFERENCES:
            return self.is_difference
        return any(it.seen_in for it, _ in self.occurrences)

    @cached_property
    def stopped_transports(self) -> set[str | None]:
        """Those on which it keeps even a plain turn from working."""
        stopped = (result for _, result in self.occurrences if result.contract == PLAIN_TURN)
        return {result.transport for result in stopped} if self.code in STOPS_A_TURN else set()


Group = list[Finding]


def findings_of(results: Iterable[Result]) -> list[Finding]:
    """In an order that does not depend on the results'."""
    found: dict[tuple[str, str], Finding] = {}
    for result in sorted(results, key=lambda result: result.label):
        for each in failures_of(result):
            finding = found.setdefault(each.identity, Finding(*each.identity))
            finding.occurrences.append(Occurrence(each, result))
    return [found[identity] for identity in sorted(found)]


def cases_of(group: Iterable[Finding]) -> frozenset[str]:
    return frozenset[str]().union(*(finding.cases for finding in group))
