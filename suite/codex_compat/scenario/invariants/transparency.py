"""All that matters arrives as it was sent, in both directions, and nothing harmful is added."""

from codex_compat.results.failures import Failure
from codex_compat.scenario.traffic import Traffic

ID = "WIRE.transparency"


def check(traffic: Traffic) -> list[Failure] | None:
    hops = traffic.hops
    if traffic.real_providers or not hops.compared:
        return None
    return [each for difference in hops.differences if (each := difference.as_failure())]


def not_established(traffic: Traffic) -> tuple[str, ...]:
    """The differences that nothing shows to be harmful, or harmless."""
    differences = () if traffic.real_providers else traffic.hops.differences
    return tuple(dict.fromkeys(each.statement() for each in differences if each.effect == "not established"))
