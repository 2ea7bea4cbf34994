"""What one case hands to the process that reports, and how invariants are gathered there."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from codex_compat.results.failures import Failure
from codex_compat.results.model import ClientKind, Result, SubjectBuild, Transport

InvariantKey = tuple[str, ClientKind, Transport]


class Findings(Struct, frozen=True):
    result: Result
    # For each invariant that the case exercised, how it was broken.
    violations: dict[str, tuple[Failure, ...]] = {}
    # No further case can be judged.
    fatal: bool = False
    build: SubjectBuild | None = None
    codex_version: str | None = None
    # Differences between the hops that are neither known to harm nor known not to.
    not_established: tuple[str, ...] = ()


class Sighting(NamedTuple):
    failure: Failure
    cases: list[Result]


def invariant_sightings(findings: Iterable[Findings]) -> dict[InvariantKey, dict[str, Sighting]]:
    """For each invariant, client and transport that was exercised: each violation, and the cases that showed it."""
    sightings: dict[InvariantKey, dict[str, Sighting]] = {}
    for found in sorted(findings, key=lambda found: (not found.result.evidence, found.result.label)):
        result = found.result
        for invariant, failures in found.violations.items():
            seen = sightings.setdefault((invariant, result.client, result.transport or "http"), {})
            for each in failures:
                key = f"{each.message}\n{each.code}\n{each.place}"
                seen.setdefault(key, Sighting(each, [])).cases.append(result)
    return sightings


def not_established(findings: Iterable[Findings], client: ClientKind, transport: Transport) -> list[str]:
    alike = (
        found
        for found in findings
        if (found.result.client, found.result.transport or "http") == (client, transport)
    )
    return sorted({statement for found in alike for statement in found.not_established})
