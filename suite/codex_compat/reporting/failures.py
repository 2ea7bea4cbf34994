"""How one bad result reads as plain text."""

from pathlib import Path

from codex_compat.reporting.comparison import diff_lines
from codex_compat.reporting.text import clipped
from codex_compat.results.model import Result

MAX_MESSAGE = 8000
MAX_DIFF_LINES = 200
MAX_LINE = 400


def context_diff(result: Result) -> list[str]:
    lines = diff_lines(result.expected, result.seen)
    shown = [clipped(line, MAX_LINE) for line in lines[:MAX_DIFF_LINES]]
    if len(lines) > MAX_DIFF_LINES:
        shown.append(f"  … and {len(lines) - MAX_DIFF_LINES} more lines, in report.json")
    return shown


def reasons(result: Result) -> list[str]:
    """Why the baseline accepts the ways in which the case failed."""
    return list(dict.fromkeys(result.known[way] for way in result.ways if way in result.known))


def pointers(result: Result, out: Path | None = None) -> list[str]:
    lines = [f"known     {reason}" for reason in reasons(result)]
    if result.evidence:
        lines.append(f"evidence  {(out or Path()) / result.evidence}/")
    if kept := result.notes.get("kept files"):
        lines.append(f"kept      {kept}")
    if result.rerun:
        lines.append(f"rerun     {result.rerun}")
    return lines


def explanation(result: Result) -> str:
    return "\n".join([clipped(result.message, MAX_MESSAGE), *context_diff(result), *pointers(result)])
