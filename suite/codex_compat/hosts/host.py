"""The host under test, as one contract sees it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar, cast

from codex_compat.deadlines import deadline
from codex_compat.errors import Broken, HarnessError
from codex_compat.hosts.conversation import Conversation
from codex_compat.hosts.driver import Limits, Purpose, Setup
from codex_compat.hosts.keeper import HostKeeper, SharedStory
from codex_compat_upstream.replies import Gate

Result = TypeVar("Result")


class Host:
    limits: Limits

    def __init__(self, keeper: HostKeeper) -> None:
        self._keeper = keeper
        self._profile = keeper.subject.profile
        self._setup: Setup | None = None
        self.official = keeper.subject.providers["official"]
        self.tap = keeper.tap
        self.driver = keeper.driver
        self.seconds = self._profile.deadline_seconds

    async def set_up(self, **settings: Any) -> None:
        """Takes the fields of `Setup`. A scenario that does not call this gets the defaults."""
        self._setup = Setup(**settings)
        try:
            async with deadline(self._profile.start_seconds, "The host did not take its settings"):
                await self._keeper.connect()
                self.limits = await self.driver.set_up(self._setup)
                # A driver may restart its host to apply them.
                await self._keeper.connect()
        except Broken as error:
            # No claim has been put to the test yet, so this is no verdict on the host.
            self._keeper.restart_before_next_case()
            raise HarnessError(str(error)) from None

    async def conversation(self, purpose: Purpose = "ordinary") -> Conversation:
        if self._setup is None:
            await self.set_up()
        async with deadline(self.seconds, "The host made no conversation"):
            key = await self.driver.new_conversation(purpose)
        return Conversation(key, self.driver, self.tap, self.limits, self.seconds, self._setup or Setup())

    def meanwhile(self, operation: Coroutine[Any, Any, Result]) -> "asyncio.Task[Result]":
        """Let an operation run while the story goes on."""
        self._keeper.background.append(task := asyncio.create_task(operation))
        return task

    async def during(self, operation: "asyncio.Task[Any]", wait: Coroutine[Any, Any, Result]) -> Result:
        """Wait for something that this operation must cause before it ends."""
        waiting = self.meanwhile(wait)
        await asyncio.wait([waiting, operation], return_when=asyncio.FIRST_COMPLETED)
        if not waiting.done():
            waiting.cancel()
            raise Broken(f"The operation ended too early, with {await operation}.")
        return waiting.result()

    async def reaches(self, gate: Gate, operation: "asyncio.Task[Any]") -> None:
        """Wait until the provider is holding its reply to this operation."""
        async with deadline(self.seconds, "The request did not reach the provider"):
            await self.during(operation, gate.reached.wait())

    async def lose_app_server(self) -> None:
        await self._keeper.app_servers.crash()

    async def crash_and_restart(self) -> None:
        """SIGKILL. Operations in flight are forgotten, and so is what the tap was withholding."""
        await self._keeper.cancel_background()
        await self._keeper.subject.stop(grace=0)
        await self._keeper.disconnect()
        await self._keeper.app_servers.crash()
        self.tap.lift_faults()
        await self._keeper.subject.start()
        async with deadline(self._profile.start_seconds, "The host did not come back"):
            await self._keeper.connect()

    def log(self) -> str:
        """What the host has printed in this scenario."""
        return self._keeper.subject.output.text()

    async def once(self, story: Callable[["Host"], Awaitable[Result]]) -> Result:
        """Play a slow story once for all the contracts that judge it."""
        keeper = self._keeper
        if story not in keeper.shared_stories:
            result: object
            try:
                result = await story(self)
            except (AssertionError, HarnessError) as error:
                result = error
            keeper.shared_stories[story] = SharedStory(result, self.tap.transcript(), keeper.exchanges())
        keeper.judged_story = keeper.shared_stories[story]
        if isinstance(result := keeper.judged_story.result, Exception):
            raise result
        return cast(Result, result)
