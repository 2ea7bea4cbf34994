"""The operations that reach Codex. Each runs behind its conversation's fence."""

import asyncio
import logging
import uuid
from dataclasses import dataclass

from codex_compat_reference.host.byte_guard import ByteGuard
from codex_compat_reference.host.connection import SharedClient
from codex_compat_reference.host.errors import Disconnected, Failure, Refused
from codex_compat_reference.host.mirror import Mirror
from codex_compat_reference.host.native_compaction import NativeCompaction
from codex_compat_reference.host.native_turn import run_turn
from codex_compat_reference.host.plugins import Engine, Plugins
from codex_compat_reference.host.projection import bounded_history, quotable, quote, with_context
from codex_compat_reference.host.recorder import Recorder
from codex_compat_reference.host.records import Entry, Json, OpenTurn, in_context
from codex_compat_reference.host.recovery import catch_up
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
        await self.settle()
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
        options: Json = {
            "serviceTier": SERVICE_TIERS[self.mirror.conversation.speed],
            "turnTrigger": "heartbeat" if heartbeat else None,
        }

        async def run_on(thread: str | None) -> str:
            prompt = request
            if thread is None:
                thread = await threads.start(config)
                prompt = with_context(self._projection(bounded=bounded), request)
            # Codex keeps a turn's environments until the thread is loaded again, which an ephemeral one cannot be.
            usual = threads.connection.environments.get(thread)
            context = {
                "additionalContext": threads.standing_context(config),
                "environments": [] if isolated or self.mirror.conversation.restricted else usual,
            }
            try:
                return await self._mirrored_turn(threads, thread, request, prompt, options | context)
            finally:
                if (isolated and usual is None) or self.mirror.binding is None:
                    await threads.connection.release(thread)

        try:
            answer = await run_on(None if bounded else await threads.resume(config))
        except Refused as refusal:
            if "thread not found" not in str(refusal):
                raise
            answer = await run_on(None)
        return {"answer": answer, "notice": RESEND_NOTICE if bounded else ""}

    async def settle(self) -> None:
        """Catch up on a turn whose end was not heard, as after a crash of the host or of Codex."""
        if turn := self.mirror.conversation.open_turn:
            connection = await self.client.lease(self.settings.app_server)
            await catch_up(connection, self.mirror, Recorder(self.mirror, self.plugins), turn)

    async def compact(self) -> None:
        await self.settle()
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
        except Disconnected:
            # A remote app-server outlives its connection, and may still be compacting this thread.
            if connection.remote:
                self.mirror.unbind()
            raise

    async def side_question(self, question: str) -> str:
        """Asked on a throwaway fork, so that neither the thread nor the mirror keeps it."""
        await self.settle()
        threads = await self._threads()
        if (parent := threads.bound()) is None:
            raise Failure(NO_THREAD)
        return await self._aside("thread/fork", question, threadId=parent.thread, excludeTurns=True)

    async def _ask_model(self, question: str) -> str:
        return await self._aside("thread/start", question, model=self.settings.model)

    async def _aside(self, method: str, question: str, **params: object) -> str:
        connection = await self.client.lease(self.settings.app_server)
        thread = await connection.subscribe(method, ephemeral=True, **params)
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
        with_tools = self._engine.epoch(self.mirror.key) is not None
        entries = quotable(self._engine.assemble(in_context(self.mirror.history())), with_tools=with_tools)
        room = self.settings.max_projection_characters
        if bounded:
            entries = bounded_history(entries, min(self.settings.max_active_transcript_bytes, room) // 2)
        return quote(entries, room, with_tools=with_tools)

    async def _mirrored_turn(
        self, threads: Threads, thread: str, request: str, prompt: str, options: Json
    ) -> str:
        """The prompt enters the mirror when it enters the thread, so that a refused one is in neither."""
        mirror, binding = self.mirror, threads.terms(thread)
        turn = OpenTurn(
            thread=thread, message=uuid.uuid4().hex, request=request, after=mirror.conversation.leaf or 0
        )
        ended = False

        def on_prompt() -> None:
            with mirror.transaction():
                mirror.append(Entry("user", request))
                mirror.bind(binding)

        async def observe(event: Json) -> None:
            nonlocal ended
            recorder.record(event)
            # A turn that ends before its prompt shows may still have left that in the thread.
            ended = event["method"] == "turn/completed" and (
                recorder.prompted or mirror.conversation.incognito
            )

        recorder = Recorder(mirror, self.plugins, on_prompt)
        mirror.update(open_turn=turn)
        try:
            return await run_turn(
                threads.connection,
                thread,
                prompt,
                self.cancelled,
                tools=self.plugins.tools,
                observe=observe,
                clientUserMessageId=turn.message,
                **options,
            )
        except Refused:
            ended = True
            raise
        finally:
            recorder.finish()
            if ended:
                mirror.update(open_turn=None)
