"""A story's own claim that some places of the surface table cross unharmed."""

from collections.abc import Sequence

from codex_compat.comparison.hops import Hops
from codex_compat.errors import Broken
from codex_compat.surface.table import matches

MAX_LINES = 20


def assert_intact(hops: Hops, places: Sequence[str]) -> None:
    def claimed(place: str) -> bool:
        return any(matches(pattern + below, place) for pattern in places for below in ("", ".**", "[**"))

    found = [each for each in hops.differences if claimed(each.crossing.place) and each.harmful]
    if failures := [failure for each in found if (failure := each.as_failure(exact=True))]:
        way = "the provider" if found[0].from_client else "the client"
        lines = list(dict.fromkeys(f"  {failure.message}" for failure in failures))
        more = [f"  and {len(lines) - MAX_LINES} more"] * (len(lines) > MAX_LINES)
        raise Broken("\n".join([f"On the way to {way}:", *lines[:MAX_LINES], *more]), failures=failures)
    if not any(map(claimed, hops.places())):
        code = "answer-invented" if hops.invented else "provider-not-reached"
        raise Broken(f"Nothing crossed the gateway at {', '.join(places)}.", code=code)
