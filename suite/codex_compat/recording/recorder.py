"""Carries TCP connections from one network into another, keeping their timing, half-closes and resets."""

import asyncio
import contextlib
import socket
import struct
import time
from dataclasses import dataclass, field
from functools import partial

from codex_compat.sandbox.network import Network

# A subject that streams for ever is cut off: per scenario, and per connection.
MAX_RECORDED_BYTES = 256 * 2**20
MAX_ANSWER_BYTES = 32 * 2**20
_CHUNK_BYTES = 2**18
_NO_UPGRADE = b"HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


@dataclass
class Stream:
    """One direction of a connection. `arrivals` holds the stream's length and the time after each chunk."""

    data: bytearray = field(default_factory=bytearray)
    arrivals: list[tuple[int, float]] = field(default_factory=list)


@dataclass
class Recording:
    sent: Stream = field(default_factory=Stream)
    received: Stream = field(default_factory=Stream)
    # When the first side hung up, and which: "client" or "subject".
    closed: tuple[float, str] | None = None

    def note_end(self, side: str, pump: "asyncio.Task[None]") -> None:
        if not pump.cancelled():
            self.closed = self.closed or (time.monotonic(), side)


class Recorder:
    """Listens on the same port number as the subject, so the client's URL and Host header are the real ones."""

    def __init__(self, client_side: Network, subject_side: Network) -> None:
        self._client_side = client_side
        self._subject_side = subject_side
        self._listening: dict[int, asyncio.Task[None]] = {}
        self._connections: set[asyncio.Task[None]] = set()
        self._recorded = 0
        self.recordings: list[Recording] = []
        self.overflowed = False
        self.refuses_upgrades = False

    def open_port(self, port: int) -> None:
        if port not in self._listening:
            self._listening[port] = asyncio.create_task(self._accept(self._client_side.listen(port), port))

    async def hang_up(self) -> None:
        await _cancel(list(self._connections))

    def forget(self) -> None:
        self.recordings, self._recorded, self.overflowed = [], 0, False
        self.refuses_upgrades = False

    async def close(self) -> None:
        await _cancel(list(self._listening.values()))
        await self.hang_up()

    async def _accept(self, listener: socket.socket, port: int) -> None:
        with listener:
            while True:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                task = asyncio.create_task(self._carry(client, port))
                self._connections.add(task)
                task.add_done_callback(self._connections.discard)

    async def _carry(self, client: socket.socket, port: int) -> None:
        recording = Recording()
        self.recordings.append(recording)
        with client:
            try:
                subject = await self._subject_side.connect(port)
            except OSError:
                return _reset_on_close(client)
            with subject:
                sending = asyncio.create_task(self._pump(client, subject, recording.sent, answers=False))
                receiving = asyncio.create_task(self._pump(subject, client, recording.received, answers=True))
                sending.add_done_callback(partial(recording.note_end, "client"))
                receiving.add_done_callback(partial(recording.note_end, "subject"))
                try:
                    await asyncio.gather(sending, receiving)
                except OSError:
                    _reset_on_close(client)
                    _reset_on_close(subject)
                finally:
                    await _cancel([sending, receiving])

    async def _pump(
        self, source: socket.socket, sink: socket.socket, stream: Stream, *, answers: bool
    ) -> None:
        loop = asyncio.get_running_loop()
        while chunk := await loop.sock_recv(source, _CHUNK_BYTES):
            opens = not (answers or stream.data)
            if self.refuses_upgrades and opens and b"\nupgrade: websocket" in chunk.lower():
                await loop.sock_sendall(source, _NO_UPGRADE)
                break
            self._recorded += len(chunk)
            if self._recorded > MAX_RECORDED_BYTES or (answers and len(stream.data) > MAX_ANSWER_BYTES):
                self.overflowed = True
                raise ConnectionAbortedError
            stream.data += chunk
            stream.arrivals.append((len(stream.data), time.monotonic()))
            try:
                await loop.sock_sendall(sink, chunk)
            except OSError:
                # A server may answer early and close, as with 413; the other direction still owes that answer.
                if answers:
                    raise
            # sock_recv does not yield while data keeps coming.
            await asyncio.sleep(0)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


def _reset_on_close(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


async def _cancel(tasks: list["asyncio.Task[None]"]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
