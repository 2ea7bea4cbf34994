"""A process inside a sandbox, as the harness outside sees it."""

import asyncio
import contextlib
import os
import secrets
import signal
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from codex_compat.errors import HarnessError

LOG_BYTES = 256 * 2**10
MAX_LINE_BYTES = 128 * 2**20


class Agent(Protocol):
    def ask(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> dict[str, Any]: ...


class Log(asyncio.Protocol):
    """The end of what a process printed, however much that was."""

    def __init__(self) -> None:
        self._tail = bytearray()
        self.size = 0
        self.ended = asyncio.Event()
        # Sees every byte, before any is dropped.
        self.listener: Callable[[bytes], None] = lambda _: None

    def data_received(self, data: bytes) -> None:
        self.listener(data)
        self._tail += data
        self.size += len(data)
        del self._tail[:-LOG_BYTES]

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()

    def text(self, since: int = 0) -> str:
        """What is left of the output from byte `since` on."""
        return self._tail[max(0, len(self._tail) - self.size + since) :].decode(errors="replace")

    def last_lines(self, count: int = 15) -> str:
        return "\n".join(line[:400] for line in self.text().splitlines()[-count:]) or "(no output)"


class Process:
    """`stdout` carries the output only with `capture`; otherwise it goes to `log`, like stderr."""

    stdin: asyncio.WriteTransport

    def __init__(self, agent: Agent, name: str | None = None) -> None:
        self._agent = agent
        self._name = name
        self._tag = secrets.token_hex(8)
        self._pipes: list[asyncio.BaseTransport] = []
        self._status = Log()
        self.pid = 0
        self.log = Log()
        self.stdout = asyncio.StreamReader(limit=MAX_LINE_BYTES)

    async def start(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path | None, *, capture: bool
    ) -> None:
        loop = asyncio.get_running_loop()
        theirs: list[int] = []

        async def output_to(protocol: Callable[[], asyncio.Protocol]) -> int:
            ours, other = os.pipe()
            theirs.append(other)
            self._pipes.append((await loop.connect_read_pipe(protocol, os.fdopen(ours, "rb", 0)))[0])
            return other

        try:
            stdin, ours = os.pipe()
            theirs.append(stdin)
            self.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(ours, "wb", 0))
            self._pipes.append(self.stdin)
            stderr = await output_to(lambda: self.log)
            stdout = await output_to(lambda: asyncio.StreamReaderProtocol(self.stdout)) if capture else stderr
            status = await output_to(lambda: self._status)
            what = {"argv": list(argv), "env": dict(env), "cwd": cwd and str(cwd), "tag": self._tag}
            reply = self._agent.ask({"do": "spawn", **what}, [stdin, stdout, stderr, status])
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        if "error" in reply:
            self._close_pipes()
            raise HarnessError(f"Cannot run '{self._name or argv[0]}': {reply['error']}")
        self.pid = reply["pid"]

    @property
    def running(self) -> bool:
        return not self._status.ended.is_set()

    async def wait(self) -> int:
        """The exit status; a negative one is the signal that ended the process."""
        await self._status.ended.wait()
        # Its last words may still be in the pipe, which a child that it left behind can hold open.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.log.ended.wait(), 0.1)
        return int(self._status.text() or -signal.SIGKILL)

    def signal(self, number: int, *, group: bool = False) -> None:
        self._agent.ask({"do": "signal", "pid": self.pid, "signal": number, "group": group})

    async def stop(self, grace: float = 3, *, by_eof: bool = False) -> None:
        """Ask the process to end; after `grace` seconds kill it. Its descendants never survive."""
        try:
            if self.running and grace:
                if by_eof:
                    self.stdin.close()
                else:
                    self.signal(signal.SIGTERM, group=True)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._status.ended.wait(), grace)
        finally:
            self.signal(signal.SIGKILL, group=True)
            self._agent.ask({"do": "sweep", "tag": self._tag})
        await self.wait()
        self._close_pipes()

    def _close_pipes(self) -> None:
        # Input that the process never read would keep its pipe open.
        if self.stdin.get_write_buffer_size():
            self.stdin.abort()
        for pipe in self._pipes:
            pipe.close()
