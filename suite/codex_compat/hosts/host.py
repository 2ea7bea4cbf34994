"""The host under test, as one contract sees it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar, cast

from codex_compat.deadlines import deadline
from codex_compat.errors import Broken, HarnessError
from codex_compat.hosts.conversation import Conversation
from codex_compat.hosts.driver import Limits, Purpose, Setup
from codex_compat.scenario.scenario import Scenario
from codex_compat_upstream.replies import Gate

Result = TypeVar("Result")


class Host:
    limits: Limits

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._bench = scenario.bench
        self._rig = scenario.bench.rig
        self._setup: Setup | None = None
        self._background: list[asyncio.Task[Any]] = []
        self.official = scenario.bench.providers["official"]
        self.tap = self._rig.tap
        self.driver = self._rig.driver
        self.seconds = scenario.bench.profile.deadline_seconds

    async def set_up(self, **settings: Any) -> None:
        """Takes the fields of `Setup`. A scenario that does not call this gets the defaults."""
        self._setup = Setup(**settings)
        try:
            async with deadline(self._bench.profile.start_seconds, "The host did not take its settings"):
                await self._rig.connect()
                self.limits = await self.driver.set_up(self._setup)
                # A driver may restart its host to apply them.
                await self._rig.connect()
        except Broken as error:
            # No claim has been put to the test yet, so this is no verdict on the host.
            self._bench.must_restart = True
            raise HarnessError(str(error)) from None

    async def conversation(self, purpose: Purpose = "ordinary") -> Conversation:
        if self._setup is None:
            await self.set_up()
        async with deadline(self.seconds, "The host made no conversation"):
            key = await self.driver.new_conversation(purpose)
        return Conversation(key, self.driver, self.tap, self.limits, self.seconds, self._setup or Setup())

    def meanwhile(self, operation: Coroutine[Any, Any, Result]) -> "asyncio.Task[Result]":
        """Let an operation run while the story goes on."""
        self._background.append(task := asyncio.create_task(operation))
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
        await self._rig.app_servers.crash()

    async def crash_and_restart(self) -> None:
        """SIGKILL. Operations in flight are forgotten, and so is what the tap was withholding."""
        await self._cancel_background()
        await self._rig.subject.stop(grace=0)
        await self._rig.disconnect()
        await self._rig.app_servers.crash()
        self.tap.lift_faults()
        await self._rig.subject.start()
        async with deadline(self._bench.profile.start_seconds, "The host did not come back"):
            await self._rig.connect()

    def log(self) -> str:
        """What the host has printed in this scenario."""
        return self._rig.subject.output()

    async def once(self, story: Callable[["Host"], Awaitable[Result]]) -> Result:
        """Play a slow story once for all the contracts that judge it."""
        stories = self._rig.shared_stories
        if story not in stories:
            try:
                stories[story] = await story(self), self.tap.transcript()
            except (AssertionError, HarnessError) as error:
                stories[story] = error, self.tap.transcript()
        result, transcript = stories[story]
        self._scenario.logs["tap.log"] = lambda: transcript
        if isinstance(result, Exception):
            raise result
        return cast(Result, result)

    async def settle(self) -> None:
        """Let whatever the scenario left running come to its end, so that the next one does not meet it."""
        self.tap.lift_faults()
        for provider in self._bench.providers.values():
            provider.reset()
        if self._background and not self._bench.must_restart:
            _, unfinished = await asyncio.wait(self._background, timeout=self.seconds)
            self._bench.must_restart = bool(unfinished)
        await self._cancel_background()

    async def _cancel_background(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        self._background.clear()


@contextlib.asynccontextmanager
async def lease_host(scenario: Scenario) -> AsyncIterator[Host]:
    host, rig = Host(scenario), scenario.bench.rig
    rig.tap.forget()
    scenario.logs |= {"tap.log": rig.tap.transcript, "codex.log": rig.app_servers.output}
    try:
        yield host
    finally:
        await host.settle()
