"""JSON-RPC with one `codex app-server` process."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

from codex_compat.errors import HarnessError
from codex_compat.sandbox.json_lines import JsonLines, OutputEnded
from codex_compat.sandbox.process import Process
from codex_compat_upstream.replies import Json

START_SECONDS = 60


class CodexRefused(HarnessError):
    """Codex answered a request with an error, or exited. A contract that expects this catches it."""


class AppServer:
    def __init__(self, process: Process) -> None:
        self.process = process
        self._listeners: list[Callable[[Json], None]] = []
        self._ids = itertools.count(1)
        self._lines = JsonLines(process, take=self._take)

    async def initialize(self) -> None:
        info = {"name": "codex-compat", "version": "0"}
        await self.request("initialize", {"clientInfo": info, "capabilities": {"experimentalApi": True}})
        self._lines.send({"method": "initialized"})

    async def request(self, method: str, params: Json) -> Any:
        request = {"id": next(self._ids), "method": method, "params": params}
        try:
            async with asyncio.timeout(START_SECONDS):
                message = await self._unless_exited(self._lines.request(request))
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
            await self._unless_exited(self._lines.unless_ended(finished))
        finally:
            self._listeners.remove(listen)

    async def stop(self, grace: float) -> None:
        await self.process.stop(grace, by_eof=True)
        self._lines.close()

    async def _unless_exited(self, wanted: Awaitable[Json]) -> Json:
        try:
            return await wanted
        except OutputEnded:
            status = await self.process.wait()
            raise CodexRefused(
                f"Codex exited with status {status}:\n{self.process.log.last_lines()}"
            ) from None

    def _take(self, message: Json) -> bool:
        """Codex's own requests and notifications. Its ids are apart from ours."""
        if "method" not in message:
            return False
        if "id" in message:
            self._lines.send(
                {"id": message["id"], "error": {"code": -32601, "message": "No user is present."}}
            )
        else:
            for listener in list(self._listeners):
                listener(message)
        return True
