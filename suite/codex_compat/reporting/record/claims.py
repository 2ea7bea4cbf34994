"""From runs and attestations to what a record may claim."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting import outcome
from codex_compat.reporting.accepting import without_baseline
from codex_compat.reporting.builds import (
    UNIDENTIFIED,
    as_shown,
    build_differences,
    differences,
    is_identified,
    same_subject,
)
from codex_compat.reporting.failures import reasons
from codex_compat.reporting.merging import combine
from codex_compat.reporting.problems import explained
from codex_compat.reporting.record.attestations import run_name
from codex_compat.reporting.record.model import (
    Attempt,
    Attestation,
    Doubt,
    FirstFailure,
    Language,
    RealItem,
    Record,
    RecordedRun,
    Scenario,
)
from codex_compat.reporting.record.words import words_in
from codex_compat.reporting.released import failures_of
from codex_compat.reporting.text import clipped
from codex_compat.results import live_cases as live
from codex_compat.results.model import Isolation, Report, Result

SOURCES = "sources"
MAX_MESSAGE = 1000
LIVE_ITEMS = {"real-http": live.OVER_HTTP, "real-websocket": live.OVER_WEBSOCKET, "long-context": live.LONG}
DESKTOP_ITEMS = ("desktop-catalog", "desktop-switch")
ASSUMPTIONS = {"gateway": ("sealed", "synthetic", "window"), "host": ("synthetic",)}
ATTESTED: dict[str, Literal["attested", "attested-failing"]] = {
    "works": "attested",
    "fails": "attested-failing",
}


class Showing(NamedTuple):
    """A case's result in one run."""

    run: RecordedRun
    result: Result


def run_folder_name(number: int) -> str:
    return f"{SOURCES}/run-{number}"


def make_record(
    reports: Sequence[Report], attestations: Sequence[Attestation], *, date: str, language: Language
) -> Record:
    """`reports` are oldest first. The record is about the build of the last; other builds are only history."""
    basis = _basis(reports, attestations)
    runs = [_recorded(number, report, basis) for number, report in enumerate(reports, 1)]
    showings: dict[str, list[Showing]] = defaultdict(list)
    for run, report in zip(runs, reports, strict=True):
        for result in report.results:
            showings[result.label].append(Showing(run, result))
    current = {case: [it for it in seen if not it.run.differs_in] for case, seen in sorted(showings.items())}
    scenarios = {case: _scenario(seen) for case, seen in current.items() if seen}
    contracts = [scenario for scenario in scenarios.values() if scenario.feature != live.FEATURE]
    doubted = {scenario.feature for scenario in contracts if scenario.doubt}
    unjudged = any(it.verdict in ("not-run", "error") or it.doubt == "unfinished" for it in contracts)
    isolations = [run.isolation for run in runs if not run.differs_in]
    words = words_in(language)
    deciding = (_as_evidence(scenario, current[case]) for case, scenario in scenarios.items())
    summed = explained(replace(basis, interrupted=False, error=None, results=tuple(deciding)))
    return Record(
        date=date,
        language=language,
        subject=as_shown(basis.subject),
        suite_version=basis.suite_version,
        codex_version=basis.codex_version,
        contracts_sha256=basis.contracts_sha256,
        isolation=Isolation(
            backend=", ".join(sorted({isolation.backend for isolation in isolations})),
            subject_isolated=all(isolation.subject_isolated for isolation in isolations),
        ),
        partial=unjudged or not contracts,
        counts=outcome.count(scenario.verdict for scenario in contracts),
        abilities=summed.answer.abilities,
        problems=summed.problems,
        features=tuple(outcome.features_of(contracts, trusted=lambda name: name not in doubted)),
        real_environment=_real_items(basis, current, attestations, words["items"]),
        assumptions=tuple(words["assumptions"][name] for name in ASSUMPTIONS[basis.subject.kind]),
        first_failures=tuple(filter(None, (_first_failure(showings[case]) for case in sorted(showings)))),
        runs=tuple(runs),
        scenarios=tuple(scenarios.values()),
    )


def _basis(reports: Sequence[Report], attestations: Sequence[Attestation]) -> Report:
    """The run that fixes the record's build and contracts."""
    newest = reports[-1]
    if not outcome.reached_subject(newest):
        raise HarnessError("The newest run judged nothing, so there is nothing to record about its build.")
    for report in reports:
        if not same_subject(report.subject, newest.subject):
            titles = f"{report.subject.title} and {newest.subject.title}"
            raise HarnessError(f"A record is about one subject, but the runs are of {titles}.")
        if outcome.reached_subject(report) and report.codex_version != newest.codex_version:
            raise HarnessError(
                f"A record is about one Codex version, but the runs used {report.codex_version} and "
                f"{newest.codex_version}. Make one record for each, or a `matrix`."
            )
    for attestation in attestations:
        if different := build_differences(attestation.subject, newest.subject):
            raise HarnessError(
                f"The attestation of {attestation.item} is about another build: it differs in "
                f"{', '.join(different)}."
            )
    if not is_identified(newest.subject):
        return newest
    of_contracts = (it for it in reversed(reports) if it.subject == newest.subject and not live.is_live(it))
    return next(of_contracts, newest)


def _recorded(number: int, report: Report, basis: Report) -> RecordedRun:
    different = (
        build_differences(report.subject, basis.subject)
        if live.is_live(report)
        else differences(report, basis)
    )
    if report is not basis and not is_identified(report.subject):
        different = different or [UNIDENTIFIED]
    return RecordedRun(
        number=number,
        started=report.started,
        subject=as_shown(report.subject),
        isolation=report.isolation,
        selection=report.selection,
        shard=report.shard,
        finished=outcome.finished(report),
        differs_in=tuple(different),
        counts=outcome.count(result.verdict for result in report.results),
    )


def _scenario(seen: Sequence[Showing]) -> Scenario:
    """The latest attempt decides, except that an error hides no failure, nor a pass a broken invariant."""
    tried = [it for it in seen if it.result.verdict != "not-run"] or list(seen)
    failed = [it for it in tried if failures_of(it.result)]
    run, result = failed[-1] if failed and tried[-1].result.verdict == "error" else tried[-1]
    if result.passed_short_silence:
        # It says less than an attempt with a longer one.
        run, result = max(reversed(tried), key=lambda it: it.result.silence_seconds or 0)
    if failed and result.invariant:
        run, result = failed[-1].run, combine([it.result for it in failed], complete=False)
    doubt: Doubt | None = None
    if result.verdict == "pass" and failed:
        doubt = "unsteady"
    elif result.verdict == "pass" and not any(it.run.finished for it in tried if it.result.verdict == "pass"):
        doubt = "unfinished"
    elif result.passed_short_silence:
        doubt = "short-silence"
    return Scenario(
        feature=result.feature,
        contract=result.contract,
        client=result.client,
        transport=result.transport,
        level=result.level,
        verdict=result.verdict,
        run=run.number,
        claim=result.claim,
        message=clipped(result.message, MAX_MESSAGE),
        reasons=tuple(reasons(result)),
        doubt=doubt,
        silence_seconds=result.silence_seconds,
        applies=result.applies,
    )


def _as_evidence(scenario: Scenario, seen: Sequence[Showing]) -> Result:
    """The result by which a case counts for the build's problems. A pass in doubt does not."""
    failed = [it for it in seen if failures_of(it.result)]
    showings = failed or [it for it in seen if it.run.number == scenario.run]
    results = [replace(result, evidence=_evidence(run, result)) for run, result in reversed(showings)]
    if failed:
        return combine(results, complete=False)
    return replace(results[0], verdict="not-run") if scenario.doubt else results[0]


def _evidence(run: RecordedRun, result: Result) -> str | None:
    return result.evidence and f"{run_folder_name(run.number)}/{result.evidence}"


def _first_failure(seen: Sequence[Showing]) -> FirstFailure | None:
    attempts: list[Attempt] = []
    for run, judged in seen:
        result = without_baseline(judged)
        if result.verdict in (*outcome.FAILED, "error") or (attempts and result.verdict == "pass"):
            message, evidence = clipped(result.message, MAX_MESSAGE), _evidence(run, result)
            attempts.append(
                Attempt(run=run.number, verdict=result.verdict, message=message, evidence=evidence)
            )
    if not attempts:
        return None
    return FirstFailure(case=seen[0].result.label, first=attempts[0], retests=tuple(attempts[1:]))


def _real_items(
    basis: Report,
    current: dict[str, list[Showing]],
    attestations: Sequence[Attestation],
    texts: dict[str, str],
) -> tuple[RealItem, ...]:
    if basis.subject.kind == "host":
        return (RealItem(id="real-host", level="R", status="open", text=texts["real-host"]),)
    items = [_live_item(name, texts[name], current.get(case.label, [])) for name, case in LIVE_ITEMS.items()]
    for name in DESKTOP_ITEMS:
        # On one day, a report that it fails outweighs a report that it works.
        about = [attestation for attestation in attestations if attestation.item == name]
        latest = max(
            (it for it in about if _applies(it, basis)),
            key=lambda it: (it.date, it.outcome == "fails"),
            default=None,
        )
        if latest is None:
            uncounted = about[-1] if about else None
            items.append(RealItem(id=name, level="U", status="open", text=texts[name], attestation=uncounted))
        else:
            status = ATTESTED[latest.outcome]
            items.append(RealItem(id=name, level="U", status=status, text=texts[name], attestation=latest))
    return tuple(items)


def _applies(attestation: Attestation, basis: Report) -> bool:
    """Where the build may be another, only a report that it fails counts."""
    same_build = is_identified(basis.subject) or attestation.run == run_name(basis)
    return same_build or attestation.outcome == "fails"


def _live_item(name: str, text: str, seen: Sequence[Showing]) -> RealItem:
    real = [it for it in seen if it.result.level == "R" and it.result.verdict in outcome.JUDGED]
    failed = [it for it in real if it.result.verdict != "pass"]
    if not (deciding := failed or [it for it in real if it.run.finished]):
        return RealItem(id=name, level="R", status="open", text=text)
    run, result = deciding[-1]
    return RealItem(
        id=name,
        level="R",
        status="failed" if failed else "verified",
        text=text,
        run=run.number,
        notes=result.notes,
    )
