"""A run as the terminal shows it."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from codex_compat.reporting import failures, outcome
from codex_compat.reporting.problems import explained
from codex_compat.reporting.text import clipped, counted, gist, listed, printable
from codex_compat.results.failures import Severity
from codex_compat.results.model import Report, Result

__all__ = ["print_result", "print_summary", "printable", "show"]

COLOURS: dict[outcome.Shown, str] = {
    "blocked": "yellow",
    "pass": "green",
    "fail": "red",
    "known-failure": "yellow",
    "unsupported": "bright_black",
    "not-run": "cyan",
    "error": "magenta",
}
STANDING_COLOURS: dict[outcome.Standing, str] = {
    "verified": "green",
    "failed": "red",
    "incomplete": "yellow",
    "unsupported": "bright_black",
}
ABILITY_COLOURS = {"yes": "green", "mostly": "yellow", "no": "red"}
SEVERITY_COLOURS: dict[Severity, str] = {"critical": "bright_red", "major": "red", "minor": "yellow"}
# GitHub Actions obeys a log line that starts with `::` or holds `##[`.
WORKFLOW_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#\[)", re.MULTILINE)


def show(text: str, *, indent: int = 0, colour: str | None = None, bold: bool = False) -> None:
    """Print text that may hold a subject's words."""
    inert = WORKFLOW_COMMAND.sub(r"\g<0>\\", printable(text))
    click.secho("\n".join(" " * indent + line for line in inert.split("\n")), fg=colour, bold=bold or None)


def print_result(result: Result) -> None:
    blocked = result.verdict == "fail" and result.failures and all(each.premise for each in result.failures)
    shown: outcome.Shown = "blocked" if blocked else result.verdict
    click.secho(f"{shown.upper():<14}", fg=COLOURS[shown], nl=False)
    if result.verdict in ("unsupported", "not-run"):
        detail = gist(result.message, 100)
    else:
        detail = "" if result.invariant else f"{result.seconds:.1f}s"
    show(f"{result.label}  {detail}".rstrip())


def print_summary(report: Report, out: Path | None, require: Sequence[str] = ()) -> None:
    report = explained(report)
    if outcome.reached_subject(report):
        _print_answer(report)
        _print_features(report)
    _print_problems(report, out)
    for alike in failures.unjudged_by_message(report):
        cases = listed((result.label for result in alike), failures.MAX_NAMED_CASES)
        show(f"\nERROR {cases}", colour=COLOURS["error"], bold=True)
        show(
            "\n".join([clipped(alike[0].message, failures.MAX_MESSAGE), *failures.pointers(alike[0], out)]),
            indent=2,
        )
    if stale := failures.stale_lines(report):
        show(
            "\nStale baseline entries: these no longer fail so. Renew it with `codex-compat baseline`.",
            colour="red",
        )
        show("\n".join(stale), indent=2)
    click.echo()
    if report.error is not None:
        show(f"Error: {report.error}", colour=COLOURS["error"])
    tone, word, sentence = outcome.headline(report)
    show(f"{word}: {sentence}", colour=COLOURS[tone], bold=True)
    present = {result.feature for result in report.results}
    for name in outcome.unmet(report, require):
        why = "is not verified" if name in present else "has no case for this subject"
        show(f"Failed: the required feature {name} {why}.", colour="red", bold=True)
    show(f"{report.subject.title} with Codex {report.codex_version}, {report.seconds:.1f}s")
    if not report.isolation.subject_isolated:
        show("The subject was not isolated.", colour="yellow")
    if out is not None:
        show(f"Report: {out / 'report.html'}")


def _print_answer(report: Report) -> None:
    show(f"\n{failures.answer_heading(report)}", bold=True)
    numbers = failures.numbers_of(report)
    for ability in report.answer.abilities:
        word = failures.STANDINGS[ability.standing]
        word = word.upper() if word == "no" and ability.problems else word
        click.secho(f"  {word:<7}", fg=ABILITY_COLOURS.get(ability.standing), nl=False)
        show(failures.ability_line(ability, numbers))
    show("\nThis run does not prove", bold=True)
    show("\n".join(report.answer.unproven), indent=2)
    if offers := report.answer.offers:
        show("\nTo test more, add to `capabilities` in the profile", bold=True)
        width = max(len(offer.capability) for offer in offers)
        for offer in offers:
            show(
                f"{offer.capability:<{width}}  {'+' + counted(offer.cases, 'case'):<11} {offer.text}",
                indent=2,
            )


def _print_features(report: Report) -> None:
    click.echo()
    lines = outcome.feature_lines(report)
    width = max(len(outcome.feature_title(feature.name)) for feature, _ in lines)
    for feature, cases in lines:
        title = outcome.feature_title(feature.name)
        show(f"{title:<{width}}  {feature.standing:<12} {cases}", colour=STANDING_COLOURS[feature.standing])


def _print_problems(report: Report, out: Path | None) -> None:
    if not report.problems:
        return
    results = {result.label: result for result in report.results}
    cases = {case for problem in report.problems for case in problem.cases}
    show(f"\n{counted(len(report.problems), 'problem')}, in {counted(len(cases), 'case')}", bold=True)
    for number, problem in enumerate(report.problems, 1):
        heading = f"\n{number} {problem.severity:<9} {problem.title}  ({failures.reach(problem)})"
        if problem.known:
            show(heading)
            show("\n".join(failures.aligned(("known", reason) for reason in problem.reasons)), indent=4)
        else:
            show(heading, colour=SEVERITY_COLOURS[problem.severity], bold=True)
            show(
                "\n".join([problem.harm, *failures.problem_facts(problem, results[problem.example], out)]),
                indent=4,
            )
