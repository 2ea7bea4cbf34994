"""Results laid out as scenarios by client and transport."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from codex_compat.reporting.builds import as_shown
from codex_compat.reporting.outcome import WORST_FIRST
from codex_compat.results.model import Report, Result, Verdict

Column = tuple[str, str | None]
COLUMNS: list[Column] = [
    (client, transport) for client in ("codex", "scripted") for transport in ("http", "websocket", None)
]


class Scenario(NamedTuple):
    contract: str
    cases: dict[Column, Result]

    @property
    def claim(self) -> str:
        return next((case.claim for case in self.cases.values() if case.claim), "")

    @property
    def worst(self) -> Verdict:
        return min((case.verdict for case in self.cases.values()), key=WORST_FIRST.index)


def column_of(result: Result) -> Column:
    return result.client, result.transport


def columns(results: Iterable[Result]) -> list[Column]:
    used = set(map(column_of, results))
    return [column for column in COLUMNS if column in used]


def scenarios(results: Iterable[Result]) -> dict[str, list[Scenario]]:
    """Each feature's scenarios, by name."""
    cases: dict[str, dict[Column, Result]] = defaultdict(dict)
    for result in sorted(results, key=lambda case: (case.contract, COLUMNS.index(column_of(case)))):
        cases[result.contract][column_of(result)] = result
    by_feature: dict[str, list[Scenario]] = defaultdict(list)
    for contract, found in cases.items():
        by_feature[contract.partition(".")[0]].append(Scenario(contract, found))
    return by_feature


def run_facts(report: Report) -> dict[str, str]:
    """What was tested and how, leaving out what could not be told."""
    subject, isolation = report.subject, report.isolation
    facts = {
        "Subject": subject.title,
        "Commit": subject.commit
        and subject.commit + (" (with uncommitted changes)" if subject.dirty else ""),
        "Artifact SHA-256": as_shown(subject).artifact_sha256,
        "Capabilities": ", ".join(subject.capabilities) or "none claimed",
        "Codex": report.codex_version,
        "Suite": report.suite_version,
        "Contracts SHA-256": report.contracts_sha256,
        "Isolation": isolation.backend
        + ("" if isolation.subject_isolated else "; the subject was not isolated"),
        "Selection": report.selection,
        "Shard": report.shard,
        "Started": report.started,
        "Took": f"{report.seconds:.1f} s",
    }
    return {name: value for name, value in facts.items() if value}
