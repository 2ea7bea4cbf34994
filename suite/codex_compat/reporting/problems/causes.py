"""Grouping a run's failures by their cause, from their codes, their places and the cases that show them.

A difference is a value that did not cross as it was sent. Differences that look alike have one cause.
Any other failure is a symptom. It belongs to the cause that explains it, or else with its like.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from codex_compat.reporting.problems.findings import STOPS_A_TURN, Finding, Group, cases_of, findings_of
from codex_compat.reporting.problems.likeness import likenesses
from codex_compat.reporting.problems.places import DIFFERENCES
from codex_compat.reporting.released import earned
from codex_compat.results.failures import kind_of, rank
from codex_compat.results.model import Result

_FEW_CASES = 6
_WORD = re.compile(r"[\w-]+")


def by_cause(results: Sequence[Result]) -> list[Group]:
    findings = findings_of(results)
    links, first = _Links(findings), dict[Hashable, Finding]()
    for key, finding in likenesses(findings):
        links.join(first.setdefault(key, finding), finding)
    alike = links.groups()
    # Symptoms that look alike may still have different causes, so their links begin afresh.
    links, suspects = _Links(findings), _Suspects(results)
    for group in alike:
        if any(finding.is_witnessed for finding in group):
            links.join(*group)
            suspects.add(group)
    symptoms = [group for group in alike if not any(finding.is_difference for finding in group)]
    # A cause that has broken some stories is likelier to have broken the next that does not say why.
    for _ in range(2):
        explained = [_explain(group, suspects, links) for group in symptoms]
        symptoms = [group for group, causes in zip(symptoms, explained, strict=True) if not causes]
        for symptom, suspect in (each for causes in explained for each in causes.items()):
            suspect.broke |= symptom.cases & suspect.cases
    stoppers = [finding for finding in findings if finding.stopped_transports]
    by_code: dict[str, Group] = defaultdict(list)
    for finding in findings:
        by_code[finding.code].append(finding)
    for group in symptoms:
        links.join(*group)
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


class _Suspect:
    """A group that was seen on the wire, and so may explain how a story ended."""

    def __init__(self, group: Group, played: int) -> None:
        self.lead = group[0]
        self.members = set(group)
        self.cases = cases_of(group)
        self.broke = set[str]()
        # If most stories show it, that one of them fails says nothing about it.
        self._common = 2 * len(self.cases) > played
        self._names = {it.where.leaf.lower() for it in group if it.is_difference}
        # The worst rank in each of its areas and codes.
        worst_last = sorted(group, key=lambda it: -it.rank)
        self._ranks = {it.where.area if it.is_difference else it.code: it.rank for it in worst_last}

    def weight(self, symptom: Finding, failed: frozenset[str]) -> float:
        """How well it explains a symptom, whose like have failed these cases; 0 if it does not."""
        broke = self.broke if kind_of(symptom.code).vague else set()
        share = (len(broke) + len((failed & self.cases) - broke)) / len(self.cases)
        if self._is_named_by(symptom):
            return 2 + share
        usual = [self._ranks[name] for name in symptom.follows if name in self._ranks]
        if usual and (share >= 1 / 4 or min(usual) <= symptom.rank):
            return 1 + share
        if not self._common:
            return share if share > 1 / 2 else 0
        if share > 1 / 2 and kind_of(symptom.code).vague and min(self._ranks.values()) <= symptom.rank:
            return share
        # In a run of a few cases all is common, so what is harmful enough gets the benefit of the doubt.
        serious = any(it < rank("minor") and not name.endswith("headers") for name, it in self._ranks.items())
        return share if serious and share == 1 and len(self.cases) <= _FEW_CASES else 0

    def _is_named_by(self, symptom: Finding) -> bool:
        """By a name that is no English word, unless the provider itself points at it."""
        said = " ".join(f"{it.place} {it.message} {it.arrived}" for it, _ in symptom.occurrences[:4])
        names = {word for word in _WORD.findall(said.lower()) if not word.isalpha()}
        names.update(_WORD.findall(symptom.place) if symptom.code == "refused-by-provider" else ())
        return not names.isdisjoint(self._names)


class _Suspects:
    def __init__(self, results: Sequence[Result]) -> None:
        self._played = sum(earned(result) in ("pass", "fail") and not result.invariant for result in results)
        self._by_case: dict[str, list[_Suspect]] = defaultdict(list)

    def add(self, group: Group) -> None:
        suspect = _Suspect(group, self._played)
        for case in suspect.cases:
            self._by_case[case].append(suspect)

    def beside(self, symptom: Finding) -> list[_Suspect]:
        """Those that show in most of its cases."""
        present = Counter(each for case in sorted(symptom.cases) for each in self._by_case.get(case, ()))
        return [
            it
            for it, number in present.items()
            if 2 * number >= len(symptom.cases) and symptom not in it.members
        ]


def _explain(symptoms: Group, suspects: _Suspects, links: _Links) -> dict[Finding, _Suspect]:
    """Join each symptom to its cause, and those that have none to the cause of most of their like."""
    failed, causes = cases_of(symptoms), dict[Finding, _Suspect]()
    for symptom in symptoms:
        weights = {suspect: suspect.weight(symptom, failed) for suspect in suspects.beside(symptom)}
        if any(weights.values()):
            causes[symptom] = max(weights, key=weights.__getitem__)
            # What shows only where the symptom does is part of the same fault.
            parts = (it for it, weight in weights.items() if weight and it.cases <= failed)
            links.join(symptom, *(it.lead for it in (causes[symptom], *parts)))
    for usual, _ in Counter(causes.values()).most_common(1):
        links.join(usual.lead, *(symptom for symptom in symptoms if symptom not in causes))
    return causes


def _follow(symptoms: Group, stoppers: Group, by_code: Mapping[str, Group], links: _Links) -> None:
    """Join symptoms that nothing on the wire explains to a fault that leads to them."""
    transports = set[str]().union(*(it.transports for it in symptoms))
    premise = all(failure.premise for it in symptoms for failure, _ in it.occurrences)
    vague = premise or all(kind_of(it.code).vague or it.code in STOPS_A_TURN for it in symptoms)
    stoppers = [it for it in stoppers if vague and it not in symptoms]
    if not transports <= {transport for it in stoppers for transport in it.stopped_transports}:
        stoppers = []
    usual = (other for code in symptoms[0].follows for other in by_code.get(code, ()))
    # What the provider refuses is in that case's own traffic, so its cause would show there too.
    if symptoms[0].code in (*DIFFERENCES, "refused-by-provider"):
        usual = (other for other in usual if other.cases & cases_of(symptoms))
    if cause := next((it for it in stoppers or usual if transports & it.transports), None):
        links.join(cause, *symptoms)
