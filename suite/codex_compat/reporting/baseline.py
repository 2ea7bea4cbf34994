"""Known problems. An entry accepts the failures of one cause in the cases that it names, and nothing else."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, cast

from msgspec import Meta, Struct
from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting.accepting import STALE, judge_against, names
from codex_compat.reporting.documents import read_toml
from codex_compat.reporting.problems.places import DIFFERENCES
from codex_compat.reporting.released import failures_of
from codex_compat.results.failures import Failure, Severity
from codex_compat.results.model import ClientKind, Listed, Result, SubjectBuild, Transport

CASE = re.compile(r"(\S+) \[(codex|scripted)(?:, (http|websocket))?\]")
NO_REASON = re.compile(r"\W*((todo|tbd|fixme|xxx)\W*)?", re.IGNORECASE)
FORMATS = (1, 2)
# Cases and places multiply, so a small file could otherwise list billions.
MAX_LISTED = 200_000

Some = Annotated[tuple[str, ...], Meta(min_length=1)]


def is_reason(text: str) -> bool:
    return not NO_REASON.fullmatch(text)


def _check_case(case: str) -> None:
    if not CASE.fullmatch(case):
        raise ValueError(f"the case {case!r} is not of the form 'FEATURE.claim [codex, http]'")


class KnownFailure(Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of format 1: one case, and the message with which it fails."""

    case: str
    way: str
    reason: str

    def __post_init__(self) -> None:
        _check_case(self.case)


class Accepted(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One code, at each of these places, in each of these cases."""

    code: str
    severity: Severity
    places: Some = ("",)
    became: dict[str, str] = {}
    cases: Some

    def __post_init__(self) -> None:
        for case in self.cases:
            _check_case(case)


class KnownProblem(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: str
    reason: str
    failures: Annotated[tuple[Accepted, ...], Meta(min_length=1)]

    def listed(self) -> Iterator[tuple[str, Listed]]:
        for it in self.failures:
            for place in it.places:
                each = Listed(
                    reason=self.reason, code=it.code, place=place, severity=it.severity, became=it.became
                )
                yield from ((case, each) for case in it.cases)


class Baseline(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    format: Literal[1, 2] = 2
    subject: str
    variant: str | None = None
    # The version that it was written from. It applies to any.
    version: str | None = None
    problem: tuple[KnownProblem, ...] = ()
    known: tuple[KnownFailure, ...] = ()

    def __post_init__(self) -> None:
        if sum(len(it.places) * len(it.cases) for each in self.problem for it in each.failures) > MAX_LISTED:
            raise ValueError(f"it lists more than the limit of {MAX_LISTED} failures")

    @cached_property
    def by_case(self) -> dict[str, list[Listed]]:
        by_case: dict[str, list[Listed]] = defaultdict(list)
        for case, listed in (each for problem in self.problem for each in problem.listed()):
            by_case[case].append(listed)
        for entry in self.known:
            by_case[entry.case].append(Listed(way=entry.way, reason=entry.reason))
        return dict(by_case)

    @property
    def unexplained(self) -> list[str]:
        """The entries that have no reason."""
        entries = [
            *((it.title, it.reason) for it in self.problem),
            *((it.case, it.reason) for it in self.known),
        ]
        return [name for name, reason in entries if not is_reason(reason)]

    def check_subject(self, subject: SubjectBuild) -> None:
        if (self.subject, self.variant) != (subject.name, subject.variant):
            named = SubjectBuild(name=self.subject, variant=self.variant)
            raise HarnessError(f"The baseline is for {named.title}, but the subject is {subject.title}.")

    def judge(self, result: Result, *, complete: bool, witnessed: Iterable[Failure] = ()) -> Result:
        """The result in the light of the baseline.

        `complete` says that every case of the run ran. `witnessed` is what invariants found in its traffic.
        """
        listed = self.by_case.get(result.label, [])
        if self.known and result.invariant:
            listed = [*listed, *self._lent_to(result)]
        elif self.known:
            result = _with_moved_failures(result, listed, witnessed)
        return judge_against(result, listed, complete=complete)

    def _lent_to(self, invariant: Result) -> Iterator[Listed]:
        """Format 1 is older than the invariant that sees again each lost or changed value which it lists."""
        ways = {it.way: it.reason for it in self.known if it.case.endswith(f", {invariant.transport}]")}
        seen = [each for each in invariant.failures if each.seen_in and each.code in DIFFERENCES]
        lent = (Listed(way=way, reason=reason) for way, reason in ways.items())
        return (listed for listed in lent if any(names(listed, each) for each in seen))

    def orphans(self, results: Iterable[Result]) -> list[Result]:
        """A failure for each listed case that does not exist. `judge` covers those that do."""
        labels = {result.label for result in results}
        return [_orphan(case, listed) for case, listed in self.by_case.items() if case not in labels]


def read_baseline(path: Path) -> Baseline:
    return read_toml(path, Baseline, FORMATS)


def load_baseline(path: Path) -> Baseline:
    baseline = read_baseline(path)
    if unexplained := baseline.unexplained:
        raise HarnessError(
            f"{path}: every entry needs a `reason`. It is missing for {len(unexplained)} of "
            f"{len(baseline.problem) + len(baseline.known)}, first for: {unexplained[0]}"
        )
    return baseline


def _with_moved_failures(result: Result, listed: list[Listed], witnessed: Iterable[Failure]) -> Result:
    """A case of format 1 keeps its verdict where an invariant has taken over the check that it failed."""
    unmet = [it for it in listed if it.way and not any(names(it, each) for each in failures_of(result))]
    moved = [each for each in witnessed if any(names(it, each) for it in unmet)]
    if not moved or result.verdict not in ("pass", "fail"):
        return result
    message = "\n".join([result.message, *(each.message for each in moved)]).strip()
    return replace(result, verdict="fail", message=message, failures=(*result.failures, *moved))


def _orphan(case: str, listed: list[Listed]) -> Result:
    contract, client, transport = cast("re.Match[str]", CASE.fullmatch(case)).groups()
    return Result(
        contract=contract,
        client=cast("ClientKind", client),
        transport=cast("Transport | None", transport),
        verdict="fail",
        observed="not-run",
        message=f"{STALE}, since this subject has no such case; remove it.",
        listed=tuple(listed),
        known={each.name: each.reason for each in listed},
        stale=tuple(each.name for each in listed),
    )
