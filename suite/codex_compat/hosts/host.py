"""The host under test, as one contract sees it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar, cast

from codex_compat.deadlines import deadline
from codex_compat.errors import Broken, CannotPlay, HarnessError
from codex_compat.hosts import logbook
from codex_compat.hosts.conversation import Conversation
from codex_compat.hosts.driver import Limits, Purpose, Setup
from codex_compat.hosts.keeper import HostKeeper, SharedStory
from codex_compat.hosts.messages import CLOSED
from codex_compat_upstream.replies import Gate

Result = TypeVar("Result")


class Host:
    limits: Limits

    def __init__(self, keeper: HostKeeper) -> None:
        self._keeper = keeper
        self._profile = keeper.subject.profile
        self._set_up = False
        self.official = keeper.subject.providers["official"]
        self.tap = keeper.tap
        self.driver = keeper.driver
        self.seconds = self._profile.deadline_seconds
        # The size limit of a projection, if the profile states it.
        self.projection_characters = self._profile.projection_characters

    async def set_up(self, **settings: Any) -> None:
        """Takes the fields of `Setup`. A scenario that does not call this gets the defaults."""
        setup = self._keeper.watch.setup = Setup(**settings)
        self._set_up = True
        try:
            async with deadline(self._profile.start_seconds, "The host did not take its settings"):
                await self._keeper.connect()
                self.limits = await self.driver.set_up(setup)
                # A driver may restart its host to apply them.
                await self._keeper.connect()
        except Broken as error:
            # No claim has been put to the test yet, so this is no verdict on the host.
            self._keeper.restart_before_next_case()
            raise HarnessError(str(error)) from None

    async def conversation(self, purpose: Purpose = "ordinary") -> Conversation:
        if not self._set_up:
            await self.set_up()
        async with deadline(self.seconds, "The host made no conversation", place="a new conversation"):
            key = await self.driver.new_conversation(purpose)
        watch = self._keeper.watch
        return Conversation(key, await watch.add(key, purpose), self.driver, watch, lambda: self.limits)

    def claims(self, capability: str) -> bool:
        return self._profile.claims(capability)

    def assert_invariants(self, *codes: str) -> None:
        """No step so far has broken an invariant, or none with these codes. That makes it the story's own claim."""
        if failures := [it for it, _ in self._keeper.watch.breaches if it.code in codes or not codes]:
            raise Broken(failures[0].message, failures=failures)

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
            raise Broken(
                f"The operation ended too early, with {await operation}.", code="situation-not-reached"
            )
        return waiting.result()

    async def reaches(self, gate: Gate, operation: "asyncio.Task[Any]") -> None:
        """Wait until the provider is holding its reply to this operation."""
        async with deadline(
            self.seconds, "The request did not reach the provider", place="the host's request"
        ):
            await self.during(operation, gate.reached.wait())

    async def delete_thread(self, thread: str) -> None:
        """Have Codex delete a native thread, as another of its clients may."""
        ended = {end.link for end in self.tap.seen(CLOSED)}
        if not (link := next((it.link for it in reversed(self.tap.messages) if it.link not in ended), None)):
            raise Broken("The host keeps no connection to Codex.", code="situation-not-reached")
        if "error" in (reply := await self.tap.ask(link, "thread/delete", {"threadId": thread})).body:
            raise CannotPlay(f"This Codex cannot delete the thread: {reply.body['error']}")

    async def lose_app_server(self) -> None:
        self._keeper.note_action("Codex is killed")
        await self._keeper.app_servers.crash()

    async def crash_and_restart(self) -> None:
        """SIGKILL. Operations in flight are forgotten, and so is what the tap was withholding."""
        self._keeper.watch.record.crashes.append(self.tap.now())
        self._keeper.note_action("the host is killed")
        await self._keeper.cancel_background()
        await self._keeper.subject.stop(grace=0)
        await self._keeper.disconnect()
        await self._keeper.app_servers.crash()
        self.tap.lift_faults()
        await self._keeper.subject.start()
        async with deadline(
            self._profile.start_seconds, "The host did not come back", place="the host's restart"
        ):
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
            keeper.shared_stories[story] = SharedStory(result, logbook.logs(keeper.watch), keeper.exchanges())
        keeper.judged_story = keeper.shared_stories[story]
        if isinstance(result := keeper.judged_story.result, Exception):
            raise result
        return cast(Result, result)
