"""Requests and replies with a process that reads and writes one JSON object a line."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import orjson

from codex_compat.sandbox.process import Process

Message = dict[str, Any]
Awaited = TypeVar("Awaited")


class OutputEnded(Exception):
    """The process closed its output while something was still expected."""


class JsonLines:
    """Reads the output all the time, so that the process never blocks.

    `take` sees each message first, and says whether it was its own. What nobody wants goes to the log.
    """

    def __init__(
        self, process: Process, id_field: str = "id", take: Callable[[Message], bool] = lambda _: False
    ) -> None:
        self._process = process
        self._id_field = id_field
        self._take = take
        self._waiting: dict[str, asyncio.Future[Message]] = {}
        self._reading = asyncio.create_task(self._read())

    def send(self, message: Message) -> None:
        if not self._process.stdin.is_closing():
            self._process.stdin.write(orjson.dumps(message) + b"\n")

    async def request(self, message: Message) -> Message:
        request_id = str(message[self._id_field])
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._waiting[request_id] = reply
        try:
            self.send(message)
            return await self.unless_ended(reply)
        finally:
            self._waiting.pop(request_id, None)

    async def unless_ended(self, wanted: "asyncio.Future[Awaited]") -> Awaited:
        either: list[asyncio.Future[Any]] = [wanted, self._reading]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if wanted.done():
            return wanted.result()
        if not self._reading.cancelled():
            self._reading.result()
        raise OutputEnded

    def close(self) -> None:
        self._reading.cancel()

    async def _read(self) -> None:
        while not self._process.stdout.at_eof():
            line = b""
            # A line over the reader's limit is dropped.
            with contextlib.suppress(ValueError):
                line = await self._process.stdout.readline()
            if not self._deliver(line):
                self._process.log.data_received(line)

    def _deliver(self, line: bytes) -> bool:
        try:
            message = orjson.loads(line)
        except orjson.JSONDecodeError:
            return False
        if not isinstance(message, dict):
            return False
        if self._take(message):
            return True
        if reply := self._waiting.pop(str(message.get(self._id_field)), None):
            reply.set_result(message)
        return reply is not None
