"""Judging a case against the failures that are listed for it. Nothing new or worse is accepted."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from codex_compat.reporting.released import failures_of, tells_of
from codex_compat.results.failures import Failure, rank
from codex_compat.results.model import Listed, Result

NEW = "Not in the baseline"
STALE = "Stale baseline entry"
# A setting, a status or a model's name. Ids, times and counts differ from run to run.
_SETTING = re.compile(
    r"""["']?(?:[A-Za-z]{1,20}|\d{1,2}(?=\D))(?:[-_. /](?:[A-Za-z]{1,20}|\d{1,2})){0,6}["']?"""
)
_STATUS = re.compile(r"[1-5]\d\d")


def listing(failure: Failure, reason: str = "") -> Listed:
    """What accepts this failure and no other."""
    steady = _STATUS if failure.place.endswith("status") else _SETTING
    told = failure.code == "changed" and steady.fullmatch(failure.sent) and steady.fullmatch(failure.arrived)
    became = {failure.sent: failure.arrived} if told else {}
    return Listed(
        reason=reason, code=failure.code, place=failure.place, severity=failure.severity, became=became
    )


def names(listed: Listed, failure: Failure) -> bool:
    if not listed.way:
        return (listed.code, listed.place) == failure.identity
    return tells_of(listed.way, failure)


def accepts(listed: Listed, failure: Failure) -> bool:
    no_worse = rank(failure.severity) >= rank(listed.severity)
    return (
        names(listed, failure)
        and no_worse
        and listed.became.get(failure.sent, failure.arrived) == failure.arrived
    )


def judge_against(result: Result, listed: Sequence[Listed], *, complete: bool) -> Result:
    """`complete` says that every case of the run ran."""
    if not listed:
        return result
    found = [replace(each, known=_reason(listed, each)) for each in failures_of(result)]
    unmet = [each for each in listed if not any(names(each, failure) for failure in found)]
    new = [each.message for each in found if not each.known]
    result = replace(
        result,
        failures=tuple(found) if result.failures else (),
        ways=tuple(dict.fromkeys(each.message for each in found)),
        listed=tuple(listed),
        known={it.name: it.reason for it in unmet} | {it.message: it.known for it in found if it.known},
        observed=result.verdict,
    )
    if result.verdict in ("not-run", "error"):
        return result
    stale = tuple(each.name for each in _stale(result, unmet, complete=complete))
    if not stale and not new:
        return replace(result, verdict="known-failure") if found else result
    why = "the case is now unsupported" if result.verdict == "unsupported" else "it no longer fails this way"
    remarks = [f"{NEW}: {way}" for way in new] + [f"{STALE}, since {why}; remove it: {way}" for way in stale]
    lines = [result.message, *(" ".join(remark.split()) for remark in remarks)]
    return replace(result, verdict="fail", message="\n".join(filter(None, lines)), stale=stale)


def without_baseline(result: Result) -> Result:
    """The result as the subject earned it."""
    if result.observed is None:
        return result
    return replace(
        result,
        verdict=result.observed,
        message="\n".join(line for line in result.message.split("\n") if not line.startswith((NEW, STALE))),
        failures=tuple(replace(each, known="") for each in result.failures),
        listed=(),
        known={},
        stale=(),
        observed=None,
    )


def _reason(listed: Iterable[Listed], failure: Failure) -> str:
    return next((each.reason for each in listed if accepts(each, failure)), "")


def _stale(result: Result, unmet: Sequence[Listed], *, complete: bool) -> Sequence[Listed]:
    if not result.invariant:
        return unmet
    # In a partial run, the traffic that breaks an invariant may simply not have been sent. Even a whole
    # run's traffic varies, so an entry stays for as long as any of its places shows.
    still_shown = {each.known for each in result.failures}
    return [each for each in unmet if complete and (each.way or each.reason not in still_shown)]
