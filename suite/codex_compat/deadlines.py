"""Every wait has a deadline and names what did not happen."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from codex_compat.errors import Broken


class Overdue(Broken):
    """The subject kept a client waiting, and may be stuck."""


@asynccontextmanager
async def deadline(seconds: float, missing: str) -> AsyncIterator[None]:
    """`missing` is a sentence without its end, such as "The turn did not finish"."""
    try:
        async with asyncio.timeout(seconds) as limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        raise Overdue(f"{missing} within {seconds:g} s.", ways=[f"{missing} in time."]) from None
