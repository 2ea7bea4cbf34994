"""The time for which a model thinks without sending a byte."""

import asyncio
import contextlib
from collections.abc import Callable


class Silence:
    def __init__(self, seconds: float, allow: Callable[[float], None]) -> None:
        self.seconds = seconds
        self.began = False
        self._allow = allow

    async def wait(self, *, unless: asyncio.Event | None = None) -> float:
        """Returns how long it lasted, which is less than `seconds` only if the event was set."""
        self.began = True
        self._allow(self.seconds)
        loop = asyncio.get_running_loop()
        started = loop.time()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for((unless or asyncio.Event()).wait(), self.seconds)
        return loop.time() - started
