"""Two ways to reach an app-server: a child process, or a remote one over WebSocket."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Protocol

from codex_compat_reference.host.errors import Failure

if TYPE_CHECKING:
    import aiohttp

MAX_MESSAGE_BYTES = 64 * 2**20


class Transport(Protocol):
    async def send(self, message: bytes) -> None: ...

    def messages(self) -> AsyncIterator[bytes]: ...

    async def close(self) -> None: ...


class ChildProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    async def send(self, message: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(message + b"\n")
        await self._process.stdin.drain()

    def messages(self) -> AsyncIterator[bytes]:
        assert self._process.stdout
        return self._process.stdout

    async def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()


class Remote:
    def __init__(self, session: "aiohttp.ClientSession", socket: "aiohttp.ClientWebSocketResponse") -> None:
        self._session = session
        self._socket = socket

    async def send(self, message: bytes) -> None:
        await self._socket.send_str(message.decode())

    async def messages(self) -> AsyncIterator[bytes]:
        async for frame in self._socket:
            if isinstance(frame.data, str):
                yield frame.data.encode()

    async def close(self) -> None:
        await self._socket.close()
        await self._session.close()


async def open_transport(app_server: list[str] | str) -> Transport:
    if isinstance(app_server, str):
        return await _dial(app_server)
    pipe = asyncio.subprocess.PIPE
    try:
        return ChildProcess(
            await asyncio.create_subprocess_exec(
                *app_server, stdin=pipe, stdout=pipe, limit=MAX_MESSAGE_BYTES
            )
        )
    except OSError as error:
        raise Failure(f"Cannot start the app-server: {error}") from None


async def _dial(url: str) -> Remote:
    # Importing aiohttp takes longer than all the rest of the host's start.
    import aiohttp

    session = aiohttp.ClientSession()
    try:
        return Remote(session, await session.ws_connect(url, max_msg_size=MAX_MESSAGE_BYTES))
    except aiohttp.ClientError as error:
        await session.close()
        raise Failure(f"Cannot reach the app-server: {error}") from None
