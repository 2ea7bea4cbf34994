"""Every verdict on a case is decided here. A baseline may later accept a failure, and nothing else changes one."""

import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from codex_compat.errors import Broken, CannotPlay, DoesNotApply, HarnessError
from codex_compat.profiles.capabilities import CAPABILITIES
from codex_compat.profiles.model import Profile
from codex_compat.reporting.text import clipped
from codex_compat.results.failures import UNNAMED, Failure, failure
from codex_compat.results.model import Result
from codex_compat.scenario.case import Case
from codex_compat.scenario.diagnosis import located
from codex_compat.scenario.findings import Findings, Sighting
from codex_compat.scenario.traffic import Traffic
from codex_compat.scenario.wording import steady
from codex_compat_upstream.provider import NoTurn

MAX_MESSAGE = 6000
MAX_VALUE = 400
MAX_NAMED_CASES = 3

# Takes secrets out of a text.
Hide = Callable[[str], str]


def unsupported(case: Case, profile: Profile) -> Result | None:
    if not (unclaimed := case.unclaimed(profile)):
        return None
    unknown = "" if unclaimed[0] in CAPABILITIES[case.subject_kind] else " in `own_capabilities`"
    message = f"The profile does not claim {', '.join(unclaimed)}{unknown}."
    return case.result("unsupported", message, unclaimed=tuple(unclaimed))


def not_run(case: Case, why: str) -> Result:
    return case.result("not-run", why)


def judged(
    case: Case, error: BaseException | None, traffic: Traffic | None = None, hide: Hide = str
) -> Result:
    """Only a failed assertion speaks of the subject, and only in a story that was played, so has `traffic`."""
    if error is None:
        return case.result("pass")
    if isinstance(error, DoesNotApply):
        return case.result("unsupported", hide(str(error)), applies=False)
    if isinstance(error, CannotPlay):
        return not_run(case, f"Skipped: {hide(str(error))}")
    if isinstance(error, HarnessError | OSError):
        return case.result("error", clipped(hide(str(error)), MAX_MESSAGE))
    if not isinstance(error, AssertionError):
        return case.result(
            "error", hide("".join(traceback.format_exception(error, limit=-4)))[-MAX_MESSAGE:].strip()
        )
    # pytest adds its reading of the expression, which helps only where the contract gave no message.
    message = (
        clipped(hide(str(error).partition("\nassert ")[0].strip()), MAX_MESSAGE) or "An assertion failed."
    )
    if traffic is None:
        return case.result("error", message)
    code = "provider-not-reached" if isinstance(error, NoTurn) else UNNAMED
    broken = error if isinstance(error, Broken) else Broken(message, code=code)
    failures = presentable((located(each, traffic) for each in broken.failures), hide)
    return case.result(
        "fail",
        message,
        failures=failures,
        ways=_ways(failures),
        expected=tuple(map(hide, broken.expected)),
        seen=tuple(map(hide, broken.seen)),
    )


def presentable(failures: Iterable[Failure], hide: Hide) -> tuple[Failure, ...]:
    """Without secrets, repeats, or anything in a place or message that changes from run to run."""
    distinct: dict[tuple[str, ...], Failure] = {}
    for each in failures:
        message = steady(hide(each.message)) or "An assertion failed."
        # A failure with no code has only its words to be told apart by.
        place = steady(hide(each.place)) or (message if each.code == UNNAMED else "")
        if (each.code, place, message) not in distinct:
            sent, arrived = (clipped(hide(value), MAX_VALUE) for value in (each.sent, each.arrived))
            distinct[each.code, place, message] = replace(
                each, message=message, place=place, sent=sent, arrived=arrived
            )
    return tuple(distinct.values())


def of_invariant(own: Result, sightings: Mapping[str, Sighting] | None) -> Result:
    """`own` is the result of the invariant's own story. `sightings` is None if no case exercised it."""
    own = replace(own, invariant=True)
    if sightings:
        first = next(iter(sightings.values())).cases[0]
        seen = tuple(
            replace(each.failure, seen_in=tuple(case.label for case in each.cases))
            for _, each in sorted(sightings.items())
        )
        return replace(
            own,
            verdict="fail",
            message=f"{describe_sightings(sightings)}\n{own.message if own.verdict == 'fail' else ''}".strip(),
            failures=(*seen, *own.failures),
            ways=_ways((*seen, *own.failures)),
            evidence=first.evidence,
            timeline=first.timeline,
            rerun=first.rerun,
        )
    if sightings is None and own.verdict == "pass":
        nothing = failure("provider-not-reached", "No exchange took place.")
        return replace(
            own, verdict="fail", message=nothing.message, failures=(nothing,), ways=_ways([nothing])
        )
    if sightings is not None and own.verdict == "not-run":
        return replace(own, message="It held in the scenarios that ran, but its own did not run.")
    return own


def with_note(result: Result, name: str, statements: Sequence[str]) -> Result:
    note = clipped("; ".join(statements), MAX_MESSAGE)
    return replace(result, notes=result.notes | {name: note}) if statements else result


def with_own_violations(findings: Findings) -> Result:
    """For a run in which the invariants have no cases of their own: one that is broken fails the case."""
    result, broken = findings.result, [each for found in findings.violations.values() for each in found]
    if not broken or result.verdict not in ("pass", "fail"):
        return result
    failures = (*result.failures, *broken)
    message = "\n".join([result.message, *_ways(broken)]).strip()
    return replace(result, verdict="fail", message=message, failures=failures, ways=_ways(failures))


def describe_sightings(sightings: Mapping[str, Sighting]) -> str:
    def where(results: list[Result]) -> str:
        more = len(results) - MAX_NAMED_CASES
        named = ", ".join(result.contract for result in results[:MAX_NAMED_CASES])
        return f"{named} and {more} more" if more > 0 else named

    return "\n".join(
        f"{each.failure.message} Seen in {where(each.cases)}." for _, each in sorted(sightings.items())
    )


def _ways(failures: Iterable[Failure]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.message for each in failures))
