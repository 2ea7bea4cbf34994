"""How problems, answers and bad results read as plain text, in the terminal and in files alike."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from codex_compat.reporting.comparison import diff_lines
from codex_compat.reporting.released import failures_of
from codex_compat.reporting.text import clipped, counted, exact, listed
from codex_compat.results.model import Report, Result
from codex_compat.results.problems import Ability, Problem

MAX_MESSAGE = 8000
MAX_DIFF_LINES = 200
MAX_LINE = 400
MAX_FURTHER_FAILURES = 6
MAX_NAMED_CASES = 3
STANDINGS = {"yes": "yes", "mostly": "mostly", "no": "no", "unclaimed": "?", "unknown": "?"}


def context_diff(result: Result) -> list[str]:
    lines = diff_lines(result.expected, result.seen)
    shown = [clipped(line, MAX_LINE) for line in lines[:MAX_DIFF_LINES]]
    if len(lines) > MAX_DIFF_LINES:
        shown.append(f"  … and {len(lines) - MAX_DIFF_LINES} more lines, in report.json")
    return shown


def reasons(result: Result) -> list[str]:
    """Why the baseline accepts the ways in which the case failed."""
    return list(dict.fromkeys(each.known for each in failures_of(result) if each.known))


def pointers(result: Result, out: Path | None = None) -> list[str]:
    return aligned([*(("known", reason) for reason in reasons(result)), *_whereabouts(result, out)])


def _whereabouts(result: Result, out: Path | None) -> Iterator[tuple[str, str]]:
    yield "evidence", f"{(out or Path()) / result.evidence}/" if result.evidence else ""
    yield "kept", result.notes.get("kept files", "")
    yield "rerun", result.rerun


def aligned(facts: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{name:<10}" + text.replace("\n", "\n" + " " * 10) for name, text in facts if text]


def explanation(result: Result) -> str:
    return "\n".join([clipped(result.message, MAX_MESSAGE), *context_diff(result), *pointers(result)])


def answer_heading(report: Report) -> str:
    return f"With this {report.subject.kind}, a Codex user can"


def numbers_of(report: Report) -> dict[str, int]:
    """A problem goes by its rank in the text of a report."""
    return {problem.id: number for number, problem in enumerate(report.problems, 1)}


def ability_line(ability: Ability, numbers: dict[str, int]) -> str:
    line = f"{ability.text}: {ability.remark}" if ability.remark else ability.text
    if not ability.problems:
        return line
    noun = "problem" if len(ability.problems) == 1 else "problems"
    return f"{line} ({noun} {listed((str(numbers[each]) for each in ability.problems), 8)})"


def reach(problem: Problem) -> str:
    """How many cases it fails, and how many it blocks."""
    failed, blocked = len(problem.cases) - len(problem.blocked), len(problem.blocked)
    if failed and blocked:
        return f"{counted(failed, 'case')}, blocks {blocked} more"
    return counted(failed, "case") if failed else f"blocks {counted(blocked, 'case')}"


def own_message(problem: Problem, example: Result) -> str:
    """The example's whole message, if it tells of this problem alone."""
    found = failures_of(example)
    alone = len(found) == 1 and not found[0].seen_in and found[0].identity == problem.failures[0].identity
    return example.message if alone else ""


def problem_facts(problem: Problem, example: Result, out: Path | None = None) -> list[str]:
    """`example` is the result of the problem's example."""
    lead, *others = problem.failures
    own = own_message(problem, example)
    valued = next((each for each in (lead, *others) if each.sent or each.arrived), lead)
    arrived = valued.arrived or ("nothing" if valued.sent and valued.code == "lost" else "")
    # Two transcripts read better line by line.
    sides = [] if own and example.seen else [("sent", exact(valued.sent)), ("arrived", exact(arrived))]
    said = list(dict.fromkeys(each.message for each in problem.failures))[1:]
    further = [clipped(message, MAX_LINE) for message in said[:MAX_FURTHER_FAILURES]]
    if len(said) > len(further):
        further.append(f"… and {len(said) - len(further)} more, in report.html")
    return aligned(
        [
            ("failure", clipped(own or lead.message, MAX_MESSAGE)),
            *sides,
            ("context", "\n".join(context_diff(example)) if example.label in problem.cases else ""),
            ("also", "\n".join(further)),
            ("look at", problem.look),
            ("cases", listed(problem.cases, MAX_NAMED_CASES)),
            *(("known", reason) for reason in problem.reasons),
            *_whereabouts(example, out),
        ]
    )


def unjudged_by_message(report: Report) -> list[list[Result]]:
    """The cases that the suite could not judge, those with one message together."""
    alike: dict[str, list[Result]] = {}
    for result in report.results:
        if result.verdict == "error":
            alike.setdefault(result.message, []).append(result)
    return list(alike.values())


def stale_lines(report: Report) -> list[str]:
    return [f"{result.label}: {listed(result.stale, 3)}" for result in report.results if result.stale]
