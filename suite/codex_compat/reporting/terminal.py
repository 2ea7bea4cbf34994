"""A run as the terminal shows it."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from codex_compat.reporting import outcome
from codex_compat.reporting.failures import MAX_MESSAGE, context_diff, pointers
from codex_compat.reporting.text import clipped, gist, printable
from codex_compat.results.model import Report, Result, Verdict

__all__ = ["print_result", "print_summary", "printable", "show"]

COLOURS: dict[Verdict, str] = {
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
# GitHub Actions obeys a log line that starts with `::` or holds `##[`.
WORKFLOW_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#\[)", re.MULTILINE)


def show(text: str, *, indent: int = 0, colour: str | None = None, bold: bool = False) -> None:
    """Print text that may hold a subject's words."""
    inert = WORKFLOW_COMMAND.sub(r"\g<0>\\", printable(text))
    click.secho("\n".join(" " * indent + line for line in inert.split("\n")), fg=colour, bold=bold or None)


def print_result(result: Result) -> None:
    click.secho(f"{result.verdict.upper():<14}", fg=COLOURS[result.verdict], nl=False)
    if result.verdict in ("unsupported", "not-run"):
        detail = gist(result.message, 100)
    else:
        detail = "" if result.invariant else f"{result.seconds:.1f}s"
    show(f"{result.label}  {detail}".rstrip())


def print_summary(report: Report, out: Path | None, require: Sequence[str] = ()) -> None:
    for result in report.results:
        if result.verdict in ("fail", "error"):
            _print_failure(result, out)
    click.echo()
    for feature in outcome.features(report):
        counts = outcome.describe_counts(feature.counts)
        show(f"{feature.name:<6} {feature.standing:<12} {counts}", colour=STANDING_COLOURS[feature.standing])
    if report.results:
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


def _print_failure(result: Result, out: Path | None) -> None:
    click.echo()
    show(f"{result.verdict.upper()} {result.label}", colour=COLOURS[result.verdict], bold=True)
    show(clipped(result.message, MAX_MESSAGE), indent=2)
    for line in context_diff(result):
        show(line, indent=4, colour={"-": "red", "+": "green"}.get(line[0]))
    for line in pointers(result, out):
        show(line, indent=2)
