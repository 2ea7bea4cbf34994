"""Every wait has a deadline and names what did not happen."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from codex_compat.errors import Broken
from codex_compat.results.failures import failure


class Overdue(Broken):
    """The subject kept a client waiting, and may be stuck."""


@asynccontextmanager
async def deadline(
    seconds: float, missing: str, *, code: str = "hang", place: str = ""
) -> AsyncIterator[asyncio.Timeout]:
    """`missing` is a sentence without its end, such as "The turn did not finish".

    A hang with no place gets one from the traffic: where the exchange stood still.
    """
    try:
        async with asyncio.timeout(seconds) as limit:
            yield limit
    except TimeoutError:
        if not limit.expired():
            raise
        overdue = failure(code, f"{missing} in time.", place=place)
        raise Overdue(f"{missing} within {seconds:g} s.", failures=[overdue]) from None
