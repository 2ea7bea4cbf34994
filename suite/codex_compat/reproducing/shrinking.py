"""Cutting a failing list of steps down to the fewest and plainest that still fail."""

import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import takewhile
from typing import TypeVar

# These bound shrinking, for one finding and for all of a run's.
SHRINK_SECONDS = 30
ALL_SHRINK_SECONDS = 180

T = TypeVar("T")


async def shrunk(
    failing: tuple[T, ...],
    still_fails: Callable[[tuple[T, ...]], Awaitable[bool]],
    plainer: Callable[[tuple[T, ...]], Iterable[tuple[T, ...]]],
    seconds: float,
) -> tuple[T, ...]:
    """No attempt begins after `seconds`. `plainer` gives whatever is worth a try besides leaving steps out."""
    until, tried = time.monotonic() + seconds, {hash(repr(failing))}

    async def adopted(candidate: tuple[T, ...]) -> bool:
        nonlocal failing
        if not candidate or (known := hash(repr(candidate))) in tried:
            return False
        tried.add(known)
        if fails := await still_fails(candidate):
            failing = candidate
        return fails

    async def simplify() -> bool:
        for candidate in takewhile(lambda _: time.monotonic() <= until, plainer(failing)):
            if await adopted(candidate):
                return True
        return False

    while True:
        before, size = failing, max(len(failing) // 2, 1)
        while size:
            start = 0
            while start < len(failing) and time.monotonic() <= until:
                start += 0 if await adopted(failing[:start] + failing[start + size :]) else size
            size = size // 2 if size > 3 else size - 1
        while await simplify():
            pass
        if failing is before:
            return failing
