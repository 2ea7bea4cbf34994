"""JSON-RPC with one `codex app-server` process."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import orjson

from codex_compat.errors import HarnessError
from codex_compat.sandbox.process import Process
from codex_compat_upstream.replies import Json

START_SECONDS = 60


class CodexRefused(HarnessError):
    """Codex answered a request with an error, or exited. A contract that expects this catches it."""


class AppServer:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.notifications: list[Json] = []
        self._listeners: list[Callable[[Json], None]] = []
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._reader = asyncio.create_task(self._read())

    async def initialize(self) -> None:
        info = {"name": "codex-compat", "version": "0"}
        await self.request("initialize", {"clientInfo": info, "capabilities": {"experimentalApi": True}})
        self._send({"method": "initialized"})

    async def request(self, method: str, params: Json) -> Any:
        request_id = next(self._ids)
        reply = self._waiting[request_id] = asyncio.get_running_loop().create_future()
        self._send({"id": request_id, "method": method, "params": params})
        try:
            async with asyncio.timeout(START_SECONDS):
                message = await self._unless_exited(reply)
        except TimeoutError:
            raise HarnessError(f"Codex did not answer {method} within {START_SECONDS} s.") from None
        if "error" in message:
            raise CodexRefused(f"Codex refused {method}: {message['error'].get('message')}")
        return message["result"]

    async def request_and_follow(self, method: str, params: Json, follow: Callable[[Json], bool]) -> None:
        """Make a request, and pass each notification to `follow` until that returns true."""
        finished: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

        def listen(notification: Json) -> None:
            if not finished.done() and follow(notification):
                finished.set_result(notification)

        self._listeners.append(listen)
        try:
            await self.request(method, params)
            await self._unless_exited(finished)
        finally:
            self._listeners.remove(listen)

    async def stop(self, grace: float) -> None:
        await self.process.stop(grace, by_eof=True)
        self._reader.cancel()

    async def _unless_exited(self, wanted: "asyncio.Future[Json]") -> Json:
        either: list[asyncio.Future[Any]] = [wanted, self._reader]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if wanted.done():
            return wanted.result()
        if not self._reader.cancelled():
            self._reader.result()
        status = await self.process.wait()
        raise CodexRefused(f"Codex exited with status {status}:\n{self.process.log.last_lines()}")

    def _send(self, message: Json) -> None:
        if not self.process.stdin.is_closing():
            self.process.stdin.write(orjson.dumps(message) + b"\n")

    async def _read(self) -> None:
        async for line in self.process.stdout:
            with contextlib.suppress(orjson.JSONDecodeError):
                self._dispatch(orjson.loads(line))

    def _dispatch(self, message: Json) -> None:
        if "method" not in message:
            self._waiting.pop(message["id"]).set_result(message)
        elif "id" in message:
            self._send({"id": message["id"], "error": {"code": -32601, "message": "No user is present."}})
        else:
            self.notifications.append(message)
            del self.notifications[:-2000]
            for listener in list(self._listeners):
                listener(message)
