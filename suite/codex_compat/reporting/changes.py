"""What changed between two runs. Baselines are looked through: a known failure is still a failure."""

from typing import Literal, NamedTuple, get_args

from codex_compat.reporting.baseline import ways_of, without_baseline
from codex_compat.reporting.outcome import JUDGED
from codex_compat.results.model import Report, Result

Kind = Literal["broken", "no longer run", "fixed", "newly passing", "still failing"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Change(NamedTuple):
    kind: Kind
    case: str
    detail: str = ""


def changes(old: Report, new: Report) -> list[Change]:
    before, after = ({it.label: without_baseline(it) for it in run.results} for run in (old, new))
    found = (
        _change(case, before.get(case), after.get(case)) for case in sorted(before.keys() | after.keys())
    )
    return sorted(filter(None, found), key=lambda change: KINDS.index(change.kind))


def _change(case: str, old: Result | None, new: Result | None) -> Change | None:
    was_judged = old is not None and old.verdict in JUDGED
    if new is None or new.verdict not in JUDGED:
        return Change("no longer run", case, f"now {new.verdict if new else 'gone'}") if was_judged else None
    old_ways, new_ways = ways_of(old) if old else (), ways_of(new)
    if unseen := [way for way in new_ways if way not in old_ways]:
        remark = " (a new way to fail)" if old_ways else "" if was_judged else " (not judged before)"
        return Change("broken", case, " ".join(unseen) + remark)
    if new_ways:
        return Change("still failing", case)
    if old_ways:
        return Change("fixed", case)
    return None if was_judged else Change("newly passing", case)
