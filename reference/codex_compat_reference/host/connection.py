"""JSON-RPC with the app-server, on one connection that all conversations share."""

import asyncio
import contextlib
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from typing import Any

import msgspec

from codex_compat_reference.host.errors import Disconnected, Refused
from codex_compat_reference.host.records import Json
from codex_compat_reference.host.thread_config import ThreadConfig
from codex_compat_reference.host.transports import Transport, open_transport

REQUEST_SECONDS = 60
CLOSED = "The connection to Codex closed."


class Connection:
    def __init__(self, app_server: list[str] | str, transport: Transport) -> None:
        self.app_server = app_server
        self.closed = False
        # The threads that this connection is subscribed to for turns, each with the config that it set up.
        self.owned: dict[str, ThreadConfig] = {}
        # Those, and any that it has failed to leave or to set up.
        self.subscribed: set[str] = set()
        # The environments that each ephemeral thread began with, where Codex reports them.
        self.environments: dict[str, list[Json] | None] = {}
        self._transport = transport
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Json | None]] = {}
        self._watchers: dict[str, asyncio.Queue[Json | None]] = {}
        self._reader = asyncio.create_task(self._read())

    @property
    def remote(self) -> bool:
        return isinstance(self.app_server, str)

    async def request(self, method: str, **params: Any) -> Any:
        number = next(self._ids)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                await self.send({"id": number, "method": method, "params": params})
                message = await reply
        except TimeoutError:
            await self.retire()
            raise Disconnected(f"Codex did not answer {method} within {REQUEST_SECONDS} s.") from None
        finally:
            del self._replies[number]
        if message is None:
            raise Disconnected(CLOSED)
        if "error" in message:
            raise Refused(f"Codex refused {method}: {message['error'].get('message')}")
        return message["result"]

    async def send(self, message: Json) -> None:
        if self.closed:
            raise Disconnected(CLOSED)
        try:
            await self._transport.send(msgspec.json.encode(message))
        except ConnectionError:
            raise Disconnected(CLOSED) from None

    @contextlib.contextmanager
    def watch(self, thread: str) -> Iterator[AsyncIterator[Json]]:
        """A thread's notifications and tool calls from now on. They end only in `Disconnected`."""
        queue = self._watchers[thread] = asyncio.Queue()

        async def events() -> AsyncIterator[Json]:
            seen: set[object] = set()
            while event := await queue.get():
                if (about := _about(event)) is None or about not in seen:
                    seen.add(about)
                    yield event
            raise Disconnected(CLOSED)

        try:
            yield events()
        finally:
            del self._watchers[thread]

    async def subscribe(self, method: str, **params: Any) -> str:
        """Start, resume or fork a thread, and return its id."""
        reply = (await self.request(method, **params))["thread"]
        self.subscribed.add(thread := str(reply["id"]))
        if params.get("ephemeral"):
            self.environments[thread] = reply.get("environments")
        return thread

    async def release(self, thread: str) -> None:
        """If Codex refuses, the thread stays in `subscribed`."""
        self.owned.pop(thread, None)
        self.environments.pop(thread, None)
        if thread in self.subscribed:
            with contextlib.suppress(Disconnected, Refused):
                await self.request("thread/unsubscribe", threadId=thread)
                self.subscribed.discard(thread)

    async def retire(self) -> None:
        """End the connection, and with it a local app-server and all its turns."""
        self.closed = True
        await self._transport.close()
        await asyncio.wait([self._reader])

    async def _read(self) -> None:
        try:
            with contextlib.suppress(ConnectionError, Disconnected):
                async for line in self._transport.messages():
                    await self._dispatch(msgspec.json.decode(line))
        finally:
            self.closed = True
            self.owned.clear()
            self.subscribed.clear()
            await self._transport.close()
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(None)
            for watcher in self._watchers.values():
                watcher.put_nowait(None)

    async def _dispatch(self, message: Json) -> None:
        if "method" not in message:
            if (reply := self._replies.get(message["id"])) and not reply.done():
                reply.set_result(message)
            return
        watcher = self._watchers.get((message.get("params") or {}).get("threadId", ""))
        if watcher and ("id" not in message or message["method"] == "item/tool/call"):
            watcher.put_nowait(message)
        elif "id" in message:
            await self.send({"id": message["id"], "error": {"code": -32601, "message": "Not supported."}})


def _about(event: Json) -> object:
    """What makes a tool call, or a report of an item, count once however often it comes."""
    subject = event.get("id", event["params"].get("item", {}).get("id"))
    return None if subject is None else (event["method"], subject)


class SharedClient:
    """Hands out the live connection to an app-server, and opens another once that has ended."""

    def __init__(self) -> None:
        self.connections: dict[str, Connection] = {}
        self._holders: Counter[str] = Counter()
        self._opening = asyncio.Lock()

    @contextlib.contextmanager
    def holding(self, app_server: list[str] | str) -> Iterator[None]:
        """Meanwhile its connection stays open, even if the settings come to name another app-server."""
        self._holders[str(app_server)] += 1
        try:
            yield
        finally:
            self._holders[str(app_server)] -= 1

    async def lease(self, app_server: list[str] | str) -> Connection:
        wanted = str(app_server)
        async with self._opening:
            for name, connection in list(self.connections.items()):
                if connection.closed or (name != wanted and not self._holders[name]):
                    await self.connections.pop(name).retire()
            if wanted not in self.connections:
                self.connections[wanted] = await _connect(app_server)
            return self.connections[wanted]

    async def release(self, thread: str) -> None:
        for connection in list(self.connections.values()):
            await connection.release(thread)

    async def close(self) -> None:
        while self.connections:
            await self.connections.popitem()[1].retire()


async def _connect(app_server: list[str] | str) -> Connection:
    connection = Connection(app_server, await open_transport(app_server))
    try:
        client = {"name": "reference-host", "version": "1"}
        await connection.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await connection.send({"method": "initialized"})
    except Refused:
        await connection.retire()
        raise
    return connection
