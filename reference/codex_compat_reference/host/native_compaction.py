"""Asking Codex to compact a thread, and not returning while that may still be going on."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from codex_compat_reference.host.connection import Connection
from codex_compat_reference.host.errors import Disconnected, Failure, Refused
from codex_compat_reference.host.native_turn import require_completed
from codex_compat_reference.host.recorder import Recorder
from codex_compat_reference.host.records import Json
from codex_compat_reference.host.settings import Settings


class NativeCompaction:
    def __init__(self, connection: Connection, thread: str, recorder: Recorder, settings: Settings) -> None:
        self._connection = connection
        self._thread = thread
        self._recorder = recorder
        self._settings = settings
        self._turn: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._tasks: list[asyncio.Task[Any]] = []

    async def run(self, cancelled: asyncio.Event) -> None:
        """Raises `Disconnected` if Codex never confirmed the end."""
        with self._connection.watch(self._thread) as events:
            ending = asyncio.create_task(self._follow(events))
            self._tasks = [ending, asyncio.create_task(cancelled.wait())]
            try:
                await _first_of(self._tasks, self._settings.compaction_seconds)
                if ending.done():
                    return ending.result()
                await self._stop(ending)
                if cancelled.is_set():
                    raise Failure("The compaction was cancelled.")
                raise Failure("The compaction took too long.")
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
                self._recorder.finish()

    async def _follow(self, events: AsyncIterator[Json]) -> None:
        await self._connection.request("thread/compact/start", threadId=self._thread)
        completed = False
        async for event in events:
            completed |= self._recorder.record(event)
            turn = event["params"].get("turn")
            if event["method"] == "turn/started" and not self._turn.done():
                self._turn.set_result(turn["id"])
            elif event["method"] == "turn/completed" and self._is_ours(turn):
                require_completed(turn)
                break
        if not completed:
            raise Failure("Codex ended the turn without completing the compaction.")

    def _is_ours(self, turn: Json) -> bool:
        return self._turn.done() and self._turn.result() == turn["id"]

    async def _stop(self, ending: "asyncio.Task[None]") -> None:
        confirmation = asyncio.create_task(self._interrupt(ending))
        self._tasks.append(confirmation)
        ended = await _first_of([ending, confirmation], self._settings.interrupt_grace_seconds)
        if not ended or self._connection.closed:
            await self._connection.retire()
            raise Disconnected("Codex did not confirm that the compaction had stopped.")

    async def _interrupt(self, ending: "asyncio.Task[None]") -> None:
        turn = await self._turn
        try:
            await self._connection.request("turn/interrupt", threadId=self._thread, turnId=turn)
        except Refused as refusal:
            if "no active turn" not in str(refusal):
                await asyncio.wait([ending])


async def _first_of(tasks: list[asyncio.Task[Any]], seconds: float) -> bool:
    done, _ = await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    return bool(done)
