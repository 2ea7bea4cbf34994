"""The compatibility table: subjects by Codex versions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting import failures, grid, outcome
from codex_compat.reporting.accepting import without_baseline
from codex_compat.reporting.changes import changes
from codex_compat.reporting.markdown import SIGNATURE
from codex_compat.reporting.problems import explained
from codex_compat.reporting.released import failures_of
from codex_compat.reporting.text import clipped, markdown_block, markdown_table, markdown_text
from codex_compat.results import live_cases as live
from codex_compat.results.model import Report, Result

LEGEND = (
    "A feature is verified only when all of its cases passed. Unsupported cases need a capability that the "
    "subject's profile does not claim, and ? marks what was not put to the test. "
    "Failures include those that a baseline accepts. The providers were "
    "synthetic, so the table says nothing about a real service."
)


def render_matrix(runs: Sequence[Report], command: str) -> str:
    by_subject = _by_subject(runs)
    dates = sorted({run.started[:10] for run in runs})
    suites = ", ".join(sorted({run.suite_version for run in runs}))
    made = markdown_text(f"Run on {', '.join(dates)} with codex-compat {suites}. This page is made by:")
    blocks = [SIGNATURE, "# Compatibility with Codex", made, markdown_block(command, "sh"), LEGEND]
    for kind in ("gateway", "host"):
        subjects = [series for series in by_subject if series[0].subject.kind == kind]
        if subjects:
            newest = [series[-1] for series in subjects]
            blocks += [f"## {kind.capitalize()}s", *_abilities(newest), markdown_table(*_overview(subjects))]
            if len({run.contracts_sha256 for series in subjects for run in series} - {""}) > 1:
                blocks.append("These runs did not all use the same contracts.")
            blocks += _codex_changes(subjects)
            blocks += [*_problems(newest), *_failing_scenarios(newest)]
    return "\n\n".join(blocks) + "\n"


def summary_lines(runs: Sequence[Report]) -> list[str]:
    return [
        f"{run.subject.title} with Codex {run.codex_version}: {_result(run)}"
        for series in _by_subject(runs)
        for run in series
    ]


def _abilities(runs: Sequence[Report]) -> list[str]:
    standings = [{it.text: failures.STANDINGS[it.standing] for it in run.answer.abilities} for run in runs]
    texts = dict.fromkeys(text for own in standings for text in own)
    rows = [[text, *(own.get(text, "?") for own in standings)] for text in texts]
    header = ["With the newest Codex, a user can", *(run.subject.title for run in runs)]
    return [markdown_table(header, rows)] if rows else []


def _problems(runs: Sequence[Report]) -> list[str]:
    rows = [
        [run.subject.title, problem.severity, problem.title, failures.reach(problem)]
        for run in runs
        for problem in run.problems
    ]
    table = markdown_table(["Subject", "Severity", "Problem", "Fails"], rows)
    return ["### Problems with the newest Codex", table] if rows else []


def _overview(subjects: Sequence[Sequence[Report]]) -> tuple[list[str], list[list[str]]]:
    runs = [run for series in subjects for run in series]
    everything = (result for run in runs for result in run.results)
    names = [feature.name for feature in outcome.features_of(everything, lambda _: False)]
    rows = []
    for run in runs:
        cells = {feature.name: _cell(feature, cases) for feature, cases in outcome.feature_lines(run)}
        rows.append(
            [run.subject.title, run.codex_version, _result(run), *(cells.get(it, "") for it in names)]
        )
    return ["Subject", "Codex", "Result", *map(outcome.feature_title, names)], rows


def _by_subject(runs: Sequence[Report]) -> list[list[Report]]:
    """Each subject's runs, oldest Codex first, with baselines looked through."""
    found: dict[str, dict[str, Report]] = defaultdict(dict)
    for run in runs:
        if live.is_live(run):
            raise HarnessError("The table is made of `verify` runs. A `live` run belongs in a record.")
        if run.codex_version in found[run.subject.title]:
            raise HarnessError(
                f"Two runs are of {run.subject.title} with Codex {run.codex_version}. Merge them, or give one."
            )
        results = tuple(map(without_baseline, run.results))
        found[run.subject.title][run.codex_version] = explained(
            replace(run, results=results, fail_on="minor")
        )
    return [[series[version] for version in sorted(series, key=_release_order)] for series in found.values()]


def _release_order(version: str) -> tuple[list[int], bool, str]:
    release, _, preview = version.partition("-")
    return [int(number) for number in re.findall(r"\d{1,9}", release)], not preview, preview


def _result(run: Report) -> str:
    counts = outcome.describe_cases(run.results)
    if run.problems:
        counts = f"{outcome.describe_problems(problem.severity for problem in run.problems)}; {counts}"
    return counts if outcome.exit_code(run) != 2 else f"{outcome.headline(run).word.lower()}: {counts}"


def _cell(feature: outcome.Feature, cases: str) -> str:
    return {"verified": "✓ verified", "failed": f"✕ {cases}", "unsupported": "unsupported"}.get(
        feature.standing, cases
    )


def _codex_changes(subjects: Sequence[Sequence[Report]]) -> list[str]:
    rows = [
        [
            new.subject.title,
            f"{old.codex_version} → {new.codex_version}",
            it.kind,
            it.case,
            clipped(it.detail, 200),
        ]
        for series in subjects
        for old, new in pairwise(filter(outcome.reached_subject, series))
        for it in changes(old, new)
        if it.kind != "still failing"
    ]
    if not any(sum(map(outcome.reached_subject, series)) > 1 for series in subjects):
        return []
    table = markdown_table(["Subject", "Codex", "Change", "Case", "Detail"], rows)
    return ["### Between Codex versions", table if rows else "No verdict differs between Codex versions."]


def _failing_scenarios(runs: Sequence[Report]) -> list[str]:
    scenarios = [
        {scenario.contract: scenario for group in grid.scenarios(run.results).values() for scenario in group}
        for run in runs
    ]
    failing = sorted({result.contract for run in runs for result in run.results if failures_of(result)})
    rows = [
        [
            contract,
            *(_scenario_cell([*of[contract].cases.values()]) if contract in of else "" for of in scenarios),
        ]
        for contract in failing
    ]
    table = markdown_table(["Scenario", *(run.subject.title for run in runs)], rows)
    key = "✕ fails and ✓ passes, in every case that the subject supports unless a count says otherwise."
    return ["### Scenarios that fail with the newest Codex", key, table] if rows else []


def _scenario_cell(cases: Sequence[Result]) -> str:
    supported = [case for case in cases if case.verdict != "unsupported"]
    if failed := [case for case in cases if failures_of(case)]:
        return "✕" if len(failed) == len(supported) else f"✕ {len(failed)} of {len(supported)}"
    if not supported:
        return "unsupported"
    unjudged = next((case.verdict for case in supported if case.verdict != "pass"), None)
    return unjudged or ("✓" if len(supported) == len(cases) else f"✓ {len(supported)} of {len(cases)}")
