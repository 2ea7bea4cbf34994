"""Rules that the traffic of every gateway case must keep, the user's own cases included.

An invariant is a module with `check(traffic)`, a line here, and a contract of the same id that exercises it.
"""

from collections.abc import Callable, Iterable

from codex_compat.hosts import invariants as host_invariants
from codex_compat.results.failures import Failure
from codex_compat.scenario.invariants import credentials, event_order, generation, pairing, transparency
from codex_compat.scenario.traffic import Traffic

# Each gives None where the traffic did not put it to the test.
INVARIANTS: dict[str, Callable[[Traffic], Iterable[Failure] | None]] = {
    "WIRE.event-order": event_order.check,
    "WIRE.calls-stay-paired": pairing.check,
    "WIRE.credentials-stay-with-owner": credentials.check,
    "WIRE.no-unrequested-generation": generation.check,
    transparency.ID: transparency.check,
}
# Those of hosts are judged step by step, but get their verdicts in the same way.
IDS = frozenset({*INVARIANTS, *host_invariants.INVARIANTS})


def check(traffic: Traffic) -> dict[str, Iterable[Failure]]:
    return {name: found for name, rule in INVARIANTS.items() if (found := rule(traffic)) is not None}
