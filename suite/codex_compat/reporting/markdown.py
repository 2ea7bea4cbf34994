"""report.md, and the shorter job summary for GitHub Actions."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from codex_compat.reporting import failures, grid, outcome
from codex_compat.reporting.text import (
    clipped,
    counted,
    listed,
    markdown_block,
    markdown_table,
    markdown_text,
)
from codex_compat.results.model import Report

SIGNATURE = "<!-- generator: codex-compat -->"
JOB_SUMMARY_VARIABLE = "GITHUB_STEP_SUMMARY"
# GitHub drops a step's whole summary once it passes 1 MiB.
SUMMARY_BYTES = 500_000


def render_markdown(report: Report) -> str:
    blocks = [*_answer(report), *_troubles(report), *_features(report), "## Scenarios", _scenarios(report)]
    facts = [[name, value] for name, value in grid.run_facts(report).items()]
    return "\n\n".join([SIGNATURE, *blocks, "## Run", markdown_table(["", ""], facts)]) + "\n"


def render_job_summary(report: Report) -> str:
    blocks = list(_answer(report))
    room = SUMMARY_BYTES
    for block in _troubles(report):
        room -= len(block.encode())
        if room < 0:
            blocks.append("The rest is in report.html.")
            break
        blocks.append(block)
    return "\n\n".join([*blocks, *_features(report)]) + "\n"


def add_to_job_summary(page: str) -> None:
    if summary := os.environ.get(JOB_SUMMARY_VARIABLE):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(page + "\n")


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


def _answer(report: Report) -> Iterator[str]:
    _, word, sentence = outcome.headline(report)
    yield f"# {word}: " + markdown_text(f"{report.subject.title} with Codex {report.codex_version}")
    yield sentence
    if report.error is not None:
        yield markdown_block(clipped(report.error, failures.MAX_MESSAGE))
    numbers = failures.numbers_of(report)
    rows = [
        [failures.STANDINGS[it.standing], failures.ability_line(it, numbers)]
        for it in report.answer.abilities
    ]
    if rows:
        yield markdown_table(["", failures.answer_heading(report)], rows)
    yield "This run does not prove:"
    yield bullets(report.answer.unproven)


def _troubles(report: Report) -> Iterator[str]:
    results = {result.label: result for result in report.results}
    if report.problems:
        yield "## Problems"
    for number, problem in enumerate(report.problems, 1):
        severity = f"{problem.severity}, known" if problem.known else problem.severity
        heading = markdown_text(f"{number}. {problem.title} ({severity}; {failures.reach(problem)})")
        facts = "\n".join(failures.problem_facts(problem, results[problem.example]))
        yield f"### {heading}\n\n{markdown_text(problem.harm)}\n\n{markdown_block(facts)}"
    if stale := failures.stale_lines(report):
        yield "## Stale in the baseline\n\nThese no longer fail so. Renew it with `codex-compat baseline`."
        yield bullets(stale)
    for alike in failures.unjudged_by_message(report):
        cases = markdown_text(listed((result.label for result in alike), failures.MAX_NAMED_CASES))
        yield f"## Could not judge {cases}\n\n{markdown_block(failures.explanation(alike[0]))}"


def _features(report: Report) -> Iterator[str]:
    rows = [
        [outcome.feature_title(it.name), it.standing, cases] for it, cases in outcome.feature_lines(report)
    ]
    yield "## Features"
    yield markdown_table(["Feature", "Standing", "Cases that apply"], rows)
    if offers := report.answer.offers:
        rows = [[it.capability, counted(it.cases, "case"), it.text] for it in offers]
        yield markdown_table(["Add to the profile's capabilities", "For up to", "When"], rows)


def _scenarios(report: Report) -> str:
    applying = outcome.applying(report)
    columns = grid.columns(applying)
    by_feature = grid.scenarios(applying)
    rows = [
        [contract, *(outcome.shown_as(cases[column]) if column in cases else "" for column in columns)]
        for feature in outcome.features(report)
        for contract, cases in by_feature[feature.name]
    ]
    return markdown_table(["Scenario", *(", ".join(filter(None, column)) for column in columns)], rows)
