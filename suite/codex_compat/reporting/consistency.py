"""What no run would have written. A report with any of it was edited or damaged, and supports no claim."""

import re
from collections import Counter
from collections.abc import Iterator

from codex_compat.results import live_cases as live
from codex_compat.results.model import Report, Result


def contradictions(report: Report) -> Iterator[str]:
    for label, times in Counter(result.label for result in report.results).items():
        if times > 1:
            yield f"lists {label} {times} times"
    shard = re.fullmatch(r"(\d{1,4})/(\d{1,4})", report.shard or "1/1")
    if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
        yield f"is of shard {report.shard}, which cannot exist"
    ended = not report.interrupted and report.error is None
    for result in report.results:
        if fault := _fault(result):
            yield f"gives {result.label} the verdict {result.verdict}, but {fault}"
        if ended and result.message == "The run ended first.":
            yield f"claims to have reached its end, which came before {result.label}"


def _fault(result: Result) -> str | None:
    if result.contract.split() != [result.contract]:
        return "no contract has such an id"
    if result.level == "R" and result.feature != live.FEATURE:
        return "at level R, which only `live` reaches"
    if result.verdict == "pass":
        if (
            result.ways
            or result.failures
            or result.stale
            or result.known
            or result.observed not in (None, "pass")
        ):
            return "also says how it failed"
        if result.message and not result.invariant and result.feature != live.FEATURE:
            return "also the message of a case that did not pass"
    if result.verdict in ("unsupported", "not-run") and (result.ways or result.observed == "fail"):
        return "also says how it failed"
    if result.verdict == "known-failure" and not (result.known and result.known.keys() >= set(result.ways)):
        return "no baseline entry for the way in which it failed"
    return None
