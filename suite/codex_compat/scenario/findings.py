"""What a scenario hands to the process that reports, and how invariants are summed up there."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from codex_compat.results.model import ClientKind, Result, SubjectBuild, Transport

MAX_NAMED_CASES = 3

InvariantKey = tuple[str, ClientKind, Transport]


class Findings(Struct, frozen=True):
    result: Result
    # For each invariant that the scenario exercised, the ways in which it was broken.
    violations: dict[str, list[str]] = {}
    # No further scenario can be judged.
    fatal: bool = False
    build: SubjectBuild | None = None
    codex_version: str | None = None


def invariant_sightings(findings: Iterable[Findings]) -> dict[InvariantKey, dict[str, list[Result]]]:
    """For each invariant, client and transport that was exercised: each violation, and the cases that showed it."""
    sightings: dict[InvariantKey, dict[str, list[Result]]] = {}
    for found in sorted(findings, key=lambda found: found.result.label):
        result = found.result
        for invariant, ways in found.violations.items():
            seen = sightings.setdefault((invariant, result.client, result.transport or "http"), {})
            for way in ways:
                seen.setdefault(way, []).append(result)
    return sightings


def describe_sightings(seen: dict[str, list[Result]]) -> str:
    def where(results: list[Result]) -> str:
        more = len(results) - MAX_NAMED_CASES
        named = ", ".join(result.contract for result in results[:MAX_NAMED_CASES])
        return f"{named} and {more} more" if more > 0 else named

    return "\n".join(f"{way} Seen in {where(results)}." for way, results in sorted(seen.items()))


def judge_invariant(own: Result, seen: dict[str, list[Result]] | None) -> Result:
    """`own` is the result of the invariant's own story. `seen` is None if no scenario exercised it."""
    own = replace(own, invariant=True)
    if seen:
        first = next(iter(seen.values()))[0]
        return replace(
            own,
            verdict="fail",
            message=f"{describe_sightings(seen)}\n{own.message if own.verdict == 'fail' else ''}".strip(),
            ways=(*sorted(seen), *own.ways),
            evidence=first.evidence,
            timeline=first.timeline,
            rerun=first.rerun,
        )
    if seen is None and own.verdict == "pass":
        return replace(
            own, verdict="fail", message="No exchange took place.", ways=("No exchange took place.",)
        )
    if seen is not None and own.verdict == "not-run":
        return replace(own, message="It held in the scenarios that ran, but its own did not run.")
    return own
