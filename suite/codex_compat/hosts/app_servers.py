"""The tap's two doors, stdio and WebSocket. Each connection of the host gets a real app-server."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from aiohttp import WSMsgType, web

from codex_compat.hosts.messages import Side
from codex_compat.hosts.tap import Tap
from codex_compat.sandbox.core import Sandbox
from codex_compat.sandbox.process import MAX_LINE_BYTES, Process

STOP_SECONDS = 2


class Launch(msgspec.Struct, frozen=True):
    """How the host wanted Codex to be started."""

    arguments: list[str]
    env: Mapping[str, str]
    cwd: str


@dataclass(eq=False)
class _Running:
    process: Process
    ended: asyncio.Event


class AppServers:
    """`command` is Codex with the suite's settings; the host's own arguments follow, and so win."""

    def __init__(
        self, tap: Tap, sandbox: Sandbox, command: Sequence[str], remote: Callable[[], Launch]
    ) -> None:
        self._tap = tap
        self._sandbox = sandbox
        self._command = command
        self._remote = remote
        self._running: set[_Running] = set()
        self._stopping = asyncio.Lock()
        self._earlier_output = ""

    @contextlib.asynccontextmanager
    async def serving(self, stdio: socket.socket, websocket: socket.socket) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._over_stdio, sock=stdio, limit=MAX_LINE_BYTES)
        runner = web.ServerRunner(web.Server(self._over_websocket, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, websocket).start()
        try:
            yield
        finally:
            server.close()
            await self.crash()
            await runner.cleanup()

    async def crash(self) -> None:
        """Kill every app-server, which ends the host's connections."""
        for running in list(self._running):
            await running.process.stop(0)
            await running.ended.wait()

    def output(self) -> str:
        return self._earlier_output + "".join(running.process.log.text() for running in self._running)

    async def _over_stdio(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, msgspec.DecodeError):
            launch = msgspec.json.decode(await reader.readline(), type=Launch)
            await self._join(launch, reader, lambda raw: writer.write(raw + b"\n"), remote=False)

    async def _over_websocket(self, request: web.BaseRequest) -> web.StreamResponse:
        websocket = web.WebSocketResponse(max_msg_size=MAX_LINE_BYTES, decode_text=False, timeout=1)
        await websocket.prepare(request)
        outbox: asyncio.Queue[bytes] = asyncio.Queue()

        async def send() -> None:
            with contextlib.suppress(ConnectionError):
                while True:
                    await websocket.send_frame(await outbox.get(), WSMsgType.TEXT)

        sending = asyncio.create_task(send())
        frames = (frame.data async for frame in websocket if frame.type is WSMsgType.TEXT)
        try:
            await self._join(self._remote(), frames, outbox.put_nowait, remote=True)
        finally:
            sending.cancel()
        return websocket

    async def _join(
        self,
        launch: Launch,
        from_host: AsyncIterable[bytes],
        to_host: Callable[[bytes], None],
        *,
        remote: bool,
    ) -> None:
        # A host takes its shim's end for Codex's, and Codex lets only one process hold a thread.
        async with self._stopping:
            argv = [*self._command, *launch.arguments]
            process = await self._sandbox.spawn(argv, env=launch.env, cwd=Path(launch.cwd), capture=True)
        self._running.add(running := _Running(process, asyncio.Event()))
        link = self._tap.open_link(to_host, lambda raw: process.stdin.write(raw + b"\n"), remote=remote)

        async def pump(sender: Side, messages: AsyncIterable[bytes]) -> Side:
            # A ValueError is a line over the limit.
            with contextlib.suppress(ConnectionError, ValueError):
                async for raw in messages:
                    self._tap.carry(link, sender, raw)
            return sender

        pumps = [
            asyncio.create_task(pump("host", from_host)),
            asyncio.create_task(pump("codex", process.stdout)),
        ]
        try:
            done, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
            self._tap.close_link(link, by=done.pop().result())
        finally:
            link.deliver_to = {"host": _discard, "codex": _discard}
            for task in pumps:
                task.cancel()
            async with self._stopping:
                await process.stop(STOP_SECONDS, by_eof=True)
            self._earlier_output = (self._earlier_output + process.log.text())[-(2**16) :]
            self._running.discard(running)
            running.ended.set()


def _discard(raw: bytes) -> None:
    pass
