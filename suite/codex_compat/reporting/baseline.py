"""Known failures. An entry accepts one case failing in one way, so it can hide nothing new."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting.documents import read_toml
from codex_compat.reporting.outcome import FAILED
from codex_compat.results.model import ClientKind, Result, SubjectBuild, Transport

CASE = re.compile(r"(\S+) \[(codex|scripted)(?:, (http|websocket))?\]")
NO_REASON = re.compile(r"\W*((todo|tbd|fixme|xxx)\W*)?", re.IGNORECASE)
NEW = "Not in the baseline"
STALE = "Stale baseline entry"


class KnownFailure(Struct, frozen=True, forbid_unknown_fields=True):
    case: str
    way: str
    reason: str

    def __post_init__(self) -> None:
        if not CASE.fullmatch(self.case):
            raise ValueError(f"the case {self.case!r} is not of the form 'FEATURE.claim [codex, http]'")

    @property
    def has_reason(self) -> bool:
        return not NO_REASON.fullmatch(self.reason)


class Baseline(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    format: Literal[1] = 1
    subject: str
    variant: str | None = None
    version: str | None = None
    known: tuple[KnownFailure, ...] = ()

    @cached_property
    def reasons(self) -> dict[str, dict[str, str]]:
        """For each case, the reason of each listed way."""
        by_case: dict[str, dict[str, str]] = defaultdict(dict)
        for entry in self.known:
            by_case[entry.case][entry.way] = entry.reason
        return dict(by_case)

    def check_subject(self, subject: SubjectBuild) -> None:
        named = SubjectBuild(name=self.subject, variant=self.variant, version=self.version)
        if (named.name, named.variant, named.version) != (subject.name, subject.variant, subject.version):
            raise HarnessError(
                f"The baseline is for {named.title}, but the subject is {subject.title}. "
                "Run without it, then renew it with `codex-compat baseline`."
            )

    def judge(self, result: Result, *, complete: bool) -> Result:
        """The result in the light of the baseline. `complete` says that every case of the run ran."""
        return judge_against(result, self.reasons.get(result.label, {}), complete=complete)

    def orphans(self, results: Iterable[Result]) -> list[Result]:
        """A failure for each listed case that does not exist. `judge` covers those that do."""
        labels = {result.label for result in results}
        return [_orphan(case, known) for case, known in self.reasons.items() if case not in labels]


def load_baseline(path: Path) -> Baseline:
    baseline = read_toml(path, Baseline)
    if unexplained := [entry for entry in baseline.known if not entry.has_reason]:
        raise HarnessError(
            f"{path}: every known failure needs a `reason`. It is missing for {len(unexplained)} of "
            f"{len(baseline.known)}, first for {unexplained[0].case}."
        )
    return baseline


def without_baseline(result: Result) -> Result:
    """The result as the subject earned it."""
    if result.observed is None:
        return result
    message = "\n".join(line for line in result.message.split("\n") if not line.startswith((NEW, STALE)))
    return replace(result, verdict=result.observed, message=message, known={}, stale=(), observed=None)


def ways_of(result: Result) -> tuple[str, ...]:
    """How the subject failed the case. A failure that names no way is told apart by its whole message."""
    if (result.observed or result.verdict) not in FAILED:
        return ()
    return tuple(dict.fromkeys(result.ways)) or (result.message,)


def judge_against(result: Result, known: dict[str, str], *, complete: bool) -> Result:
    if not known:
        return result
    ways = ways_of(result)
    result = replace(result, ways=ways, known=known, observed=result.verdict)
    if result.verdict in ("not-run", "error"):
        return result
    # In a partial run, the traffic that breaks an invariant may simply not have been sent.
    stale = () if result.invariant and not complete else tuple(way for way in known if way not in ways)
    new = [way for way in ways if way not in known]
    if not stale and not new:
        return replace(result, verdict="known-failure") if ways else result
    why = "the case is now unsupported" if result.verdict == "unsupported" else "it no longer fails this way"
    remarks = [f"{NEW}: {way}" for way in new] + [f"{STALE}, since {why}; remove it: {way}" for way in stale]
    lines = [result.message, *(" ".join(remark.split()) for remark in remarks)]
    return replace(result, verdict="fail", message="\n".join(filter(None, lines)), stale=stale)


def _orphan(case: str, known: dict[str, str]) -> Result:
    contract, client, transport = cast("re.Match[str]", CASE.fullmatch(case)).groups()
    return Result(
        contract=contract,
        client=cast("ClientKind", client),
        transport=cast("Transport | None", transport),
        verdict="fail",
        observed="not-run",
        message=f"{STALE}, since this subject has no such case; remove it.",
        known=known,
        stale=tuple(known),
    )
