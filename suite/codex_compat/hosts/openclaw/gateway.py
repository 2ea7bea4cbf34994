"""OpenClaw's gateway protocol: requests, replies and events on one WebSocket."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable
from typing import Any

import aiohttp
import orjson

from codex_compat.errors import Broken
from codex_compat_upstream.replies import Json

MAX_FRAME_BYTES = 64 * 2**20
RETRY_SECONDS = 0.2
# The identity that OpenClaw reserves for local back ends, which need no device key.
CLIENT = {
    "minProtocol": 3,
    "maxProtocol": 4,
    "client": {"id": "gateway-client", "version": "0", "platform": "linux", "mode": "backend"},
    "role": "operator",
    "scopes": ["operator.admin", "operator.read", "operator.write"],
    "caps": ["tool-events"],
}


class GatewayRefused(Broken):
    def __init__(self, method: str, error: Json) -> None:
        super().__init__(f"OpenClaw refused {method}: {error.get('message')}")
        self.code = error.get("code")


class GatewayClient:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._news = asyncio.Event()
        # Replies and events since `forget`.
        self.frames: list[Json] = []
        self.reader = asyncio.create_task(self._read())

    async def _read(self) -> None:
        try:
            async for message in self._socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    self.frames.append(orjson.loads(message.data))
                    self._news.set()
        finally:
            self._news.set()

    async def _frame(self, wanted: Callable[[Json], bool], start: int) -> Json:
        while not (found := next(filter(wanted, self.frames[start:]), None)):
            if self.reader.done():
                raise Broken("OpenClaw closed the connection to its gateway.")
            start = len(self.frames)
            self._news.clear()
            await self._news.wait()
        return found

    def forget(self) -> None:
        self.frames.clear()

    async def call(self, method: str, **params: Any) -> Any:
        number, start = str(next(self._ids)), len(self.frames)
        with contextlib.suppress(ConnectionError):
            await self._socket.send_json({"type": "req", "id": number, "method": method, "params": params})
        reply = await self._frame(lambda frame: frame["type"] == "res" and frame["id"] == number, start)
        if not reply["ok"]:
            raise GatewayRefused(method, reply["error"])
        return reply.get("payload")

    async def event(self, name: str, wanted: Callable[[Json], bool], *, start: int) -> Json:
        """The payload of the first such event from `frames[start]` on."""
        frame = await self._frame(
            lambda frame: frame.get("event") == name and wanted(frame["payload"]), start
        )
        return dict(frame["payload"])

    def events(self, name: str) -> list[Json]:
        return [frame["payload"] for frame in self.frames if frame.get("event") == name]


@contextlib.asynccontextmanager
async def connect(session: aiohttp.ClientSession, port: int, token: str) -> AsyncIterator[GatewayClient]:
    """The gateway listens some seconds before it admits anyone, and nothing signals that moment."""
    while True:
        async with session.ws_connect(f"ws://127.0.0.1:{port}", max_msg_size=MAX_FRAME_BYTES) as socket:
            client = GatewayClient(socket)
            try:
                if await _admitted(client, token):
                    yield client
                    return
            finally:
                client.reader.cancel()
        await asyncio.sleep(RETRY_SECONDS)


async def _admitted(client: GatewayClient, token: str) -> bool:
    try:
        await client.event("connect.challenge", lambda _: True, start=0)
        await client.call("connect", **CLIENT, auth={"token": token})
    except GatewayRefused as refusal:
        if refusal.code == "UNAVAILABLE":
            return False
        raise
    except Broken:
        # While it is busy starting, it lets a handshake time out.
        return False
    return True
