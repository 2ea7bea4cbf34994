"""Grouping a run's failures by their cause, from their codes, their places and the cases that show them.

A difference is a value that did not cross as it was sent. Differences that look alike have one cause.
Any other failure is a symptom. It belongs to the cause that explains it, or else with its like.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from codex_compat.reporting.problems.places import DIFFERENCES, Place, read_place
from codex_compat.reporting.released import failures_of
from codex_compat.results.failures import UNNAMED, Failure, kind_of, rank
from codex_compat.results.model import Result

# Every story takes a turn first, so whatever stops this one stops them all.
PLAIN_TURN = "WIRE.turn"
_STOPS_A_TURN = (
    *("request-failed", "refused-by-provider", "hang", "provider-not-reached", "answer-invented"),
    *("websocket-abandoned", "subject-crashed", "subject-flooded"),
)
# A trimmed or repeated history holds any of these items, where a filter picks out other types.
_CONVERSATION = re.compile(r"(\w+ )?message|(function|custom_tool)_call(_output)?|instructions")
# With this many fields lost, the gateway keeps only those that it knows.
_MANY_FIELDS = 3
_FAILED_REQUEST = re.compile(r"an? (compressed )?(\w+) gets (.+)")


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
        return self.code in DIFFERENCES and not self.place.startswith("prefix[")

    @property
    def follows(self) -> tuple[str, ...]:
        return ("input", "tools") if self.code in DIFFERENCES else kind_of(self.code).follows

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
        return {result.transport for result in stopped} if self.code in _STOPS_A_TURN else set()


Group = list[Finding]


def by_cause(results: Iterable[Result]) -> list[Group]:
    found: dict[tuple[str, str], Finding] = {}
    for result in sorted(results, key=lambda result: result.label):
        for each in failures_of(result):
            found.setdefault(each.identity, Finding(*each.identity)).occurrences.append(
                Occurrence(each, result)
            )
    findings = [found[identity] for identity in sorted(found)]
    typed_sides = _sides_that_keep_only_known_fields(findings)

    def likeness(finding: Finding) -> Iterable[Hashable]:
        return _difference_keys(finding, typed_sides) if finding.is_difference else _symptom_keys(finding)

    alike = _joined(findings, likeness)
    causes = [group for group in alike if any(finding.is_witnessed for finding in group)]
    symptoms = [group for group in alike if not any(finding.is_witnessed for finding in group)]
    links = _Links(findings)
    for group in causes:
        links.join(*group)
    suspects = _Suspects(causes)
    # A cause that has broken some stories is likelier to have broken the next.
    for _ in range(2):
        explained = [_explain(group, suspects, links) for group in symptoms]
        symptoms = [group for group, found in zip(symptoms, explained, strict=True) if not found]
        for index, cases in (each for found in explained for each in found):
            suspects.broke[index] |= cases
    stoppers = [finding for finding in findings if finding.stopped_transports]
    by_code: dict[str, Group] = defaultdict(list)
    for finding in findings:
        by_code[finding.code].append(finding)
    for group in symptoms:
        _follow(group, stoppers, by_code, links)
    return links.groups()


class _Links:
    """Disjoint sets of findings."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self._parent = {finding: finding for finding in findings}

    def _root(self, finding: Finding) -> Finding:
        while (parent := self._parent[finding]) is not finding:
            self._parent[finding] = finding = self._parent[parent]
        return finding

    def join(self, first: Finding, *others: Finding) -> None:
        for other in others:
            self._parent[self._root(other)] = self._root(first)

    def groups(self) -> list[Group]:
        groups: dict[Finding, Group] = defaultdict(list)
        for finding in self._parent:
            groups[self._root(finding)].append(finding)
        return list(groups.values())


def _joined(findings: Sequence[Finding], keys: Callable[[Finding], Iterable[Hashable]]) -> list[Group]:
    """Findings that share any key are in one group."""
    links, first = _Links(findings), dict[Hashable, Finding]()
    for finding in findings:
        for key in keys(finding):
            links.join(first.setdefault(key, finding), finding)
    return links.groups()


def _lost_field(finding: Finding) -> str | None:
    area, element, inside = finding.where
    if finding.code != "lost" or area.endswith("headers") or area in ("errors", "usage"):
        return None
    return element if area.endswith("fields") else inside[-1] if inside else None


def _sides_that_keep_only_known_fields(findings: Sequence[Finding]) -> set[bool]:
    lost = {(it.where.to_provider, it.where.area, name) for it in findings if (name := _lost_field(it))}
    inner = Counter(side for side, area, _ in lost if not area.endswith("fields"))
    return {side for side, number in inner.items() if number >= _MANY_FIELDS}


def _lacks_retry_after(failure: Failure) -> bool:
    return "Retry-After" in failure.sent and "Retry-After" not in failure.arrived and "429" in failure.arrived


def _difference_keys(finding: Finding, typed_sides: set[bool]) -> Iterator[Hashable]:
    code, where = finding.code, finding.where
    yield "place", finding.place
    if where.to_provider in typed_sides and _lost_field(finding):
        yield "unknown fields", where.to_provider
    if where.area == "errors" and all(_lacks_retry_after(it) for it, _ in finding.occurrences):
        yield "response headers", "lost"
    elif where.area in ("errors", "usage"):
        yield where.area, where.element == "status"
    elif where.area.endswith("headers"):
        # Where the gateway writes its own headers, some are lost and others get its library's defaults.
        yield where.area, finding.cases
        if code != "changed":
            yield where.area, "lost" if code == "renamed" else code
    elif where.area.endswith("fields"):
        yield where.area, where.element
        if code != "changed":
            yield where.area, code
    else:
        # One rewrite shows as several differences, in just the same cases: this lost, and that added.
        whole = not where.inside or where.area == "events"
        yield "together", where.to_provider and where.area, whole or where.element, finding.cases
        if where.inside:
            text = where.leaf in ("text", "delta", "content", "output")
            yield where.to_provider, code, "text" if text else where.leaf
        elif where.area in ("tools", "events") or code in ("moved", "repeated"):
            yield where.area, code
        elif _CONVERSATION.fullmatch(where.element):
            yield where.area, code, "conversation"


def _symptom_keys(finding: Finding) -> Iterator[Hashable]:
    code, place, kind = finding.code, finding.place, kind_of(finding.code)
    if code in (UNNAMED, "output-differs"):
        # With no code to go by, what breaks one contract or one rule has one cause.
        for _, result in finding.occurrences:
            yield from (("rule", rule) for rule in (result.contract, *result.rules))
    elif code == "hang":
        yield code, place.partition(", over ")[0]
    elif code == "refused-by-provider":
        yield code, place.partition(" ")[0]
    elif code == "request-failed" and (failed := _FAILED_REQUEST.fullmatch(place)):
        compressed, request, outcome = failed.groups()
        yield code, request, outcome, compressed if request == "turn" else None
        yield code, compressed or request, outcome
        yield from ((code, it.arrived) for it, _ in finding.occurrences if it.arrived)
    elif not kind.by_place:
        yield "topic", kind.topic or code


class _Suspects:
    """The groups that were seen on the wire, by the cases that show them."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = groups
        self.cases = [frozenset[str]().union(*(it.cases for it in group)) for group in groups]
        self.broke = [frozenset[str]() for _ in groups]
        self._by_case: dict[str, list[int]] = defaultdict(list)
        for index, cases in enumerate(self.cases):
            for case in cases:
                self._by_case[case].append(index)

    def present_in_most(self, cases: frozenset[str]) -> list[int]:
        present = Counter(index for case in cases for index in self._by_case.get(case, ()))
        return sorted(index for index, number in present.items() if 2 * number >= len(cases))


def _explain(symptoms: Group, suspects: _Suspects, links: _Links) -> list[tuple[int, frozenset[str]]]:
    """Join each symptom to its cause, and those that have none to most of their like.

    Returns each cause that was found, with the cases of its symptom.
    """
    failed = frozenset[str]().union(*(it.cases for it in symptoms))
    causes: dict[Finding, int] = {}
    for symptom in symptoms:
        weights = {
            index: _weight(
                symptom, suspects.groups[index], suspects.cases[index], failed | suspects.broke[index]
            )
            for index in suspects.present_in_most(symptom.cases)
        }
        if any(weights.values()):
            causes[symptom] = max(weights, key=weights.__getitem__)
            # What shows only where the symptom does is part of the same fault.
            parts = [causes[symptom], *(index for index in weights if suspects.cases[index] <= failed)]
            links.join(symptom, *(suspects.groups[index][0] for index in parts))
    usual = [suspects.groups[index][0] for index, _ in Counter(causes.values()).most_common(1)]
    links.join(*usual, *(symptom for symptom in symptoms if symptom not in causes))
    return [(index, symptom.cases) for symptom, index in causes.items()]


def _weight(symptom: Finding, suspect: Group, seen: frozenset[str], failed: frozenset[str]) -> float:
    """How well a suspect explains a symptom; 0 if it does not. One that is in every case needs more than that."""
    share = len(seen & failed) / len(seen)
    said = " ".join(f"{it.place} {it.message} {it.arrived}" for it, _ in symptom.occurrences[:4]).lower()
    words = set(re.findall(r"[\w-]+", said))
    # Only a name that is no English word, unless the provider itself points at it.
    names = (it.where.leaf.lower() for it in suspect if it.is_difference)
    pointed_at = set(re.findall(r"[\w-]+", symptom.place)) if symptom.code == "refused-by-provider" else set()
    if any(name in pointed_at or (name in words and not name.isalpha()) for name in names):
        return 2 + share
    usual = [it for it in suspect if (it.where.area if it.is_difference else it.code) in symptom.follows]
    if usual and (share >= 1 / 4 or min(it.rank for it in usual) <= symptom.rank):
        return 1 + share
    return share if share > 1 / 2 else 0


def _follow(symptoms: Group, stoppers: Group, by_code: Mapping[str, Group], links: _Links) -> None:
    """Join symptoms that nothing on the wire explains to a fault that leads to them."""
    transports = set[str]().union(*(it.transports for it in symptoms))
    premise = all(failure.premise for it in symptoms for failure, _ in it.occurrences)
    vague = premise or all(kind_of(it.code).vague or it.code in _STOPS_A_TURN for it in symptoms)
    stoppers = [it for it in stoppers if vague and it not in symptoms]
    if not transports <= {transport for it in stoppers for transport in it.stopped_transports}:
        stoppers = []
    usual = (other for code in symptoms[0].follows for other in by_code.get(code, ()))
    if cause := next((it for it in stoppers or usual if transports & it.transports), None):
        links.join(cause, *symptoms)
