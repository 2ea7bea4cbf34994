"""What changed between two runs. Baselines are looked through: a known failure is still a failure."""

from typing import Literal, NamedTuple, get_args

from codex_compat.reporting.accepting import accepts, listing, without_baseline
from codex_compat.reporting.outcome import JUDGED
from codex_compat.reporting.released import failures_of
from codex_compat.results.failures import Failure
from codex_compat.results.model import Listed, Report, Result
from codex_compat.results.problems import Problem

Kind = Literal["broken", "no longer run", "fixed", "newly passing", "still failing"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Change(NamedTuple):
    kind: Kind
    case: str
    detail: str = ""
    # The failures that are new in a broken case, or gone from a fixed one.
    failures: tuple[Failure, ...] = ()


def changes(old: Report, new: Report) -> list[Change]:
    before, after = ({it.label: without_baseline(it) for it in run.results} for run in (old, new))
    found = (
        _change(case, before.get(case), after.get(case)) for case in sorted(before.keys() | after.keys())
    )
    return sorted(filter(None, found), key=lambda change: KINDS.index(change.kind))


def by_problem(found: list[Change], run: Report) -> list[tuple[Problem, list[Change]]]:
    """The run's problems that are behind these changes, each with its own."""
    owners = {each.identity: problem.id for problem in run.problems for each in problem.failures}
    own: dict[str, list[Change]] = {problem.id: [] for problem in run.problems}
    for change in found:
        for owner in {owners[each.identity] for each in change.failures}:
            own[owner].append(change)
    return [(problem, own[problem.id]) for problem in run.problems if own[problem.id]]


def _change(case: str, old: Result | None, new: Result | None) -> Change | None:
    was_judged = old is not None and old.verdict in JUDGED
    if new is None or new.verdict not in JUDGED:
        return Change("no longer run", case, f"now {new.verdict if new else 'gone'}") if was_judged else None
    before, now = failures_of(old) if old else (), failures_of(new)
    # A report of release 0.1.0 has only messages to compare.
    typed = old is not None and old.failures and new.failures
    listed = [listing(each) if typed else Listed(way=each.message, reason="") for each in before]
    if unseen := tuple(each for each in now if not any(accepts(it, each) for it in listed)):
        remark = " (a new way to fail)" if before else "" if was_judged else " (not judged before)"
        return Change("broken", case, " ".join(dict.fromkeys(it.message for it in unseen)) + remark, unseen)
    if now:
        return Change("still failing", case)
    if before:
        return Change("fixed", case, failures=before)
    return None if was_judged else Change("newly passing", case)
