"""report.md, and the shorter job summary for GitHub Actions."""

import os
from pathlib import Path

from codex_compat.reporting import grid, outcome
from codex_compat.reporting.failures import MAX_MESSAGE, explanation
from codex_compat.reporting.text import clipped, markdown_block, markdown_table, markdown_text
from codex_compat.results.model import Report, Result

SIGNATURE = "<!-- generator: codex-compat -->"
JOB_SUMMARY_VARIABLE = "GITHUB_STEP_SUMMARY"
# GitHub drops a step's whole summary once it passes 1 MiB.
SUMMARY_BYTES = 500_000


def render_markdown(report: Report) -> str:
    blocks = [*_overview(report), *map(_failure, _bad_results(report)), "## Scenarios", _scenarios(report)]
    facts = [[name, value] for name, value in grid.run_facts(report).items()]
    return "\n\n".join([SIGNATURE, *blocks, "## Run", markdown_table(["", ""], facts)]) + "\n"


def render_job_summary(report: Report) -> str:
    blocks = _overview(report)
    room = SUMMARY_BYTES
    for block in map(_failure, _bad_results(report)):
        room -= len(block.encode())
        if room < 0:
            blocks.append("The other failures are in report.html.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def add_to_job_summary(page: str) -> None:
    if summary := os.environ.get(JOB_SUMMARY_VARIABLE):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(page + "\n")


def _overview(report: Report) -> list[str]:
    _, word, sentence = outcome.headline(report)
    title = markdown_text(f"{report.subject.title} with Codex {report.codex_version}")
    blocks = [f"# {word}: {title}", sentence]
    if report.error is not None:
        blocks.append(markdown_block(clipped(report.error, MAX_MESSAGE)))
    if not report.isolation.subject_isolated:
        blocks.append("The subject was not isolated.")
    rows = [[it.name, it.standing, outcome.describe_counts(it.counts)] for it in outcome.features(report)]
    return [*blocks, markdown_table(["Feature", "Standing", "Cases"], rows)]


def _bad_results(report: Report) -> list[Result]:
    bad = [result for result in report.results if result.verdict in ("fail", "error", "known-failure")]
    return sorted(bad, key=lambda result: outcome.WORST_FIRST.index(result.verdict))


def _failure(result: Result) -> str:
    heading = f"## {result.verdict.upper()} {markdown_text(result.label)}"
    claim = result.claim and f"Claim: {markdown_text(result.claim)}"
    return "\n\n".join(filter(None, [heading, claim, markdown_block(explanation(result), "diff")]))


def _scenarios(report: Report) -> str:
    columns = grid.columns(report.results)
    by_feature = grid.scenarios(report.results)
    rows = [
        [contract, *(cases[column].verdict if column in cases else "" for column in columns)]
        for feature in outcome.features(report)
        for contract, cases in by_feature[feature.name]
    ]
    return markdown_table(["Scenario", *(", ".join(filter(None, column)) for column in columns)], rows)
