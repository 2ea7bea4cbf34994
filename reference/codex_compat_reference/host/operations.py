"""The operations that reach Codex. Each runs behind its conversation's fence."""

import asyncio
import logging
from dataclasses import dataclass

from codex_compat_reference.host.byte_guard import ByteGuard
from codex_compat_reference.host.connection import SharedClient
from codex_compat_reference.host.errors import Disconnected, Failure
from codex_compat_reference.host.mirror import Mirror
from codex_compat_reference.host.native_compaction import NativeCompaction
from codex_compat_reference.host.native_turn import inject, run_turn
from codex_compat_reference.host.plugins import Engine, Plugins
from codex_compat_reference.host.projection import quote, whole_turns, with_context
from codex_compat_reference.host.recorder import Recorder
from codex_compat_reference.host.records import Entry, Json, in_context
from codex_compat_reference.host.settings import Settings
from codex_compat_reference.host.thread_config import SERVICE_TIERS
from codex_compat_reference.host.threads import Threads

log = logging.getLogger(__name__)

RESEND_NOTICE = "Only the most recent turns fit into this request. Resend any earlier details that matter."
NO_THREAD = "This conversation has no Codex thread yet."


@dataclass(frozen=True)
class Operation:
    client: SharedClient
    settings: Settings
    plugins: Plugins
    mirror: Mirror
    guard: ByteGuard
    cancelled: asyncio.Event

    @property
    def _engine(self) -> Engine:
        return self.plugins.engines[self.settings.engine]

    async def _threads(self) -> Threads:
        connection = await self.client.lease(self.settings.app_server)
        return Threads(connection, self.mirror, self.settings, self.plugins)

    async def turn(self, request: str, *, heartbeat: bool = False, isolated: bool = False) -> Json:
        """An isolated turn may use the host's tools only."""
        threads = await self._threads()
        config = await threads.turn_config()
        threads.check_speed(config)
        size = await self.guard.check(self.settings, self._engine, self._ask_model)
        if size == "compacted" and not isolated:
            await self._synchronise()
        if self.cancelled.is_set():
            raise Failure("The turn was cancelled.")
        threads = await self._threads()
        bounded = size == "too large"
        thread = None if bounded else await threads.resume(config)
        prompt = request
        if thread is None:
            thread = await threads.start(config)
            prompt = with_context(self._projection(bounded=bounded), request)
        self.mirror.append(Entry("user", request))
        options: Json = {
            "serviceTier": SERVICE_TIERS[self.mirror.conversation.speed],
            "turnTrigger": "heartbeat" if heartbeat else None,
            "environments": [] if isolated or self.mirror.conversation.restricted else None,
        }
        answer = await self._mirrored_turn(threads, thread, prompt, options)
        if isolated:
            # Codex keeps a turn's environments until the thread is loaded again.
            await threads.connection.release(thread)
        return {"answer": answer, "notice": RESEND_NOTICE if bounded else ""}

    async def compact(self) -> None:
        threads = await self._threads()
        connection, binding = threads.connection, threads.bound()
        if binding is None:
            raise Failure(NO_THREAD)
        recorder = Recorder(self.mirror, self.plugins)
        try:
            async with threads.borrowed(binding.thread):
                await NativeCompaction(connection, binding.thread, recorder, self.settings).run(
                    self.cancelled
                )
                await self._restore_plan(threads, binding.thread)
        except Disconnected:
            # A remote app-server outlives its connection, and may still be compacting this thread.
            if connection.remote:
                self.mirror.unbind()
            raise

    async def side_question(self, question: str) -> str:
        """Asked on a throwaway fork, so that neither the thread nor the mirror keeps it."""
        threads = await self._threads()
        if (parent := threads.bound()) is None:
            raise Failure(NO_THREAD)
        return await self._aside("thread/fork", question, threadId=parent.thread, excludeTurns=True)

    async def _ask_model(self, question: str) -> str:
        return await self._aside("thread/start", question, model=self.settings.model)

    async def _aside(self, method: str, question: str, **params: object) -> str:
        connection = await self.client.lease(self.settings.app_server)
        thread = (await connection.request(method, ephemeral=True, **params))["thread"]["id"]
        try:
            return await run_turn(connection, thread, question, self.cancelled, environments=[])
        finally:
            await connection.release(thread)

    async def _synchronise(self) -> None:
        binding = self.mirror.binding
        if binding is None or binding.restricted:
            return
        try:
            await self.compact()
        except Failure as failure:
            log.warning("The native thread of %s was not synchronised: %s", self.mirror.key, failure)

    def _projection(self, *, bounded: bool) -> str:
        entries = self._engine.assemble(in_context(self.mirror.history()))
        room = self.settings.max_projection_characters
        if bounded:
            entries = whole_turns(entries, min(self.settings.max_active_transcript_bytes, room) // 2)
        return quote(entries, room, with_tools=self._engine.epoch(self.mirror.key) is not None)

    async def _mirrored_turn(self, threads: Threads, thread: str, prompt: str, options: Json) -> str:
        recorder = Recorder(self.mirror, self.plugins)
        binding = threads.terms(thread)

        async def observe(event: Json) -> None:
            if event["method"] == "item/completed" and event["params"]["item"]["type"] == "userMessage":
                self.mirror.bind(binding)
            if recorder.record(event):
                await self._restore_plan(threads, thread)

        try:
            return await run_turn(
                threads.connection,
                thread,
                prompt,
                self.cancelled,
                tools=self.plugins.tools,
                observe=observe,
                **options,
            )
        finally:
            recorder.finish()

    async def _restore_plan(self, threads: Threads, thread: str) -> None:
        """Compaction drops the tool call that held the plan."""
        plans = [entry.text for entry in self.mirror.history() if entry.kind == "plan"]
        if plans and not all(step.startswith("completed:") for step in plans[-1].splitlines()):
            await inject(threads.connection, thread, "developer", f"The plan so far:\n{plans[-1]}")
