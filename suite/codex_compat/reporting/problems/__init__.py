"""From failures to problems, and from problems to what a Codex user can do."""

from msgspec.structs import replace

from codex_compat.reporting.problems.answer import answer_of
from codex_compat.reporting.problems.causes import by_cause
from codex_compat.reporting.problems.describing import problems_of
from codex_compat.results.model import Report


def explained(report: Report) -> Report:
    """The report with its problems, blocked cases and answer worked out from its results."""
    problems = problems_of(by_cause(report.results), report.results)
    blockers = {case: problem.id for problem in reversed(problems) for case in problem.blocked}
    results = tuple(replace(result, blocked_by=blockers.get(result.label)) for result in report.results)
    report = replace(report, problems=problems, results=results)
    return replace(report, answer=answer_of(report))
