"""Line-JSON RPC on a subject's standard input and output."""

import asyncio
import contextlib
import itertools
from typing import Any

import orjson

from codex_compat.errors import Broken
from codex_compat.profiles.model import RpcFields
from codex_compat.sandbox.process import Process


class RpcChannel:
    """Reads the output all the time, so that the subject never blocks. What is no reply goes to its log."""

    def __init__(self, process: Process, fields: RpcFields) -> None:
        self._process = process
        self._fields = fields
        self._ids = itertools.count(1)
        self._waiting: dict[str, asyncio.Future[dict[str, Any]]] = {}
        self._reading = asyncio.create_task(self._read())

    async def call(self, method: str, params: Any) -> Any:
        fields, request_id = self._fields, str(next(self._ids))
        request = {**fields.extra, fields.id: request_id, fields.method: method}
        if params is not None:
            request[fields.params] = params
        answer = self._waiting[request_id] = asyncio.get_running_loop().create_future()
        try:
            self._process.stdin.write(orjson.dumps(request) + b"\n")
            either: list[asyncio.Future[Any]] = [answer, self._reading]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._waiting.pop(request_id, None)
        if not answer.done():
            raise Broken(f"the subject closed its output without answering {method}")
        reply = answer.result()
        if reply.get(fields.error) or (fields.ok and reply.get(fields.ok) is not True):
            raise Broken(f"{method} was refused: {str(reply.get(fields.error))[:600]}")
        return reply.get(fields.result)

    async def _read(self) -> None:
        while not self._process.stdout.at_eof():
            # A line over the reader's limit is dropped.
            with contextlib.suppress(ValueError):
                line = await self._process.stdout.readline()
                if not self._deliver(line):
                    self._process.log.data_received(line)

    def _deliver(self, line: bytes) -> bool:
        with contextlib.suppress(orjson.JSONDecodeError):
            reply = orjson.loads(line)
            if isinstance(reply, dict) and (
                answer := self._waiting.pop(str(reply.get(self._fields.id)), None)
            ):
                answer.set_result(reply)
                return True
        return False
