"""A sandbox, whichever back end makes it. Only sockets and pipes cross its border."""

import asyncio
import itertools
import json
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codex_compat.errors import HarnessError
from codex_compat.sandbox import agent
from codex_compat.sandbox.local import child_agent
from codex_compat.sandbox.network import Network
from codex_compat.sandbox.process import Process
from codex_compat.sandbox.variables import library_path

AGENT_SECONDS = 60


@dataclass(frozen=True)
class Layout:
    """What a back end must build. All files are visible and read-only, except as stated here."""

    command: tuple[str, ...]
    env: Mapping[str, str]
    cwd: Path
    writable: Path
    hosts_file: Path
    hidden: tuple[Path, ...]
    # Shown although they lie inside a hidden folder.
    shown: tuple[Path, ...]


# A back end runs the layout's command, and yields a future that holds its explanation if that ends.
Backend = Callable[[Layout], AbstractAsyncContextManager["asyncio.Future[str]"]]


class Sandbox(Network):
    def __init__(self, connection: socket.socket, layout: Layout, first_port: int) -> None:
        self._connection = connection
        self.layout = layout
        self._ports = itertools.count(first_port)

    def ask(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> dict[str, Any]:
        try:
            socket.send_fds(self._connection, [json.dumps(request).encode()], descriptors)
            message, handed, _, _ = socket.recv_fds(self._connection, agent.MESSAGE_BYTES, 1)
            return {**json.loads(message), "descriptors": handed}
        except (OSError, ValueError) as error:
            raise HarnessError(f"The sandbox stopped answering: {error}") from None

    def socket(self, family: int = socket.AF_INET) -> socket.socket:
        reply = self.ask({"do": "socket", "family": family})
        if "error" in reply:
            raise OSError(reply["error"])
        os.set_inheritable(reply["descriptors"][0], False)
        return socket.socket(fileno=reply["descriptors"][0])

    def reserve_port(self) -> int:
        """A port below the ephemeral range, so that no connection takes it while its server restarts."""
        return next(self._ports)

    def map_host(self, name: str, address: str) -> None:
        with self.layout.hosts_file.open("a") as file:
            file.write(f"{address} {name}\n")

    async def spawn(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path, capture: bool = False
    ) -> Process:
        """Start a process with exactly this environment. The caller must `stop` it."""
        process = Process(self)
        await process.start(argv, env, cwd, capture=capture)
        return process

    async def run(self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path) -> tuple[int, str, str]:
        """The exit status, output and error output of a short command."""
        process = await self.spawn(argv, env=env, cwd=cwd, capture=True)
        try:
            process.stdin.close()
            output = await process.stdout.read()
            return await process.wait(), output.decode(errors="replace"), process.log.text()
        finally:
            await process.stop(0)


@asynccontextmanager
async def open_sandbox(
    backend: Backend,
    scratch: Path,
    name: str,
    *,
    first_port: int = 20000,
    shown: Sequence[Path] = (),
    private_tmp: bool = False,
) -> AsyncIterator[Sandbox]:
    """A checked sandbox in which only `scratch` can be written."""
    async with _agent_in(
        backend, _lay_out(scratch, name, shown, private_tmp=private_tmp), first_port
    ) as sandbox:
        await check_isolation(sandbox)
        yield sandbox


def open_machine(scratch: Path) -> AbstractAsyncContextManager[Sandbox]:
    """This machine itself, with no isolation: where a gateway is that the suite did not start."""
    return _agent_in(
        lambda layout: child_agent(layout.command, layout.env, layout.cwd, str),
        _lay_out(scratch, "no", ()),
        0,
    )


def _lay_out(scratch: Path, name: str, shown: Sequence[Path], *, private_tmp: bool = False) -> Layout:
    folder = scratch / f"{name}-sandbox"
    folder.mkdir()
    hosts_file = folder / "hosts"
    hosts_file.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    hidden = _private_folders()
    if private_tmp:
        hidden += (Path("/tmp").resolve(),)
        # A program's libraries lie beside its folder.
        shown = [*shown, *(path for each in os.get_exec_path() for path in (Path(each), Path(each).parent))]
    # A checkout, and so this very program, can lie in a Codex home: Codex keeps its worktrees there.
    needed = {path.resolve() for path in (*shown, *map(Path, (sys.prefix, sys.base_prefix, *sys.path)))}
    inside = (
        path
        for path in needed - set(hidden)
        if path.exists() and any(each in path.parents for each in hidden)
    )
    command = (sys.executable, "-I", "-S", agent.__file__)
    return Layout(command, library_path(), folder, scratch, hosts_file, hidden, tuple(sorted(inside)))


@asynccontextmanager
async def _agent_in(backend: Backend, layout: Layout, first_port: int) -> AsyncIterator[Sandbox]:
    with _agent_listener(layout.cwd) as listener:
        async with backend(layout) as ended:
            with await _accept(listener, ended) as connection:
                (layout.cwd / agent.SOCKET_NAME).unlink()
                connection.settimeout(AGENT_SECONDS)
                yield Sandbox(connection, layout, first_port)


async def check_isolation(sandbox: Sandbox) -> None:
    """No route leads out, and a canary on the outer loopback cannot be reached."""
    if interfaces := sandbox.ask({"do": "routes"})["interfaces"]:
        raise HarnessError(f"The sandbox is not isolated: it has routes through {', '.join(interfaces)}.")
    with Network().listen() as canary:
        try:
            (await sandbox.connect(canary.getsockname()[1])).close()
        except ConnectionRefusedError:
            return
    raise HarnessError("The sandbox is not isolated: it reached a listener outside.")


def _private_folders() -> tuple[Path, ...]:
    """/run holds the sockets of the machine's daemons; the others are the user's own Codex set-up."""
    folders = ("/run", "/etc/codex", Path.home() / ".codex", os.environ.get("CODEX_HOME"))
    return tuple({Path(folder).resolve(): None for folder in folders if folder and Path(folder).is_dir()})


def _agent_listener(folder: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    descriptor = os.open(folder, os.O_DIRECTORY)
    # A socket's path may have only 108 bytes, and the scratch folder's can be longer.
    listener.bind(f"/proc/self/fd/{descriptor}/{agent.SOCKET_NAME}")
    os.close(descriptor)
    listener.listen(1)
    listener.setblocking(False)
    return listener


async def _accept(listener: socket.socket, ended: "asyncio.Future[str]") -> socket.socket:
    accepting = asyncio.ensure_future(asyncio.get_running_loop().sock_accept(listener))
    either: list[asyncio.Future[Any]] = [accepting, ended]
    await asyncio.wait(either, timeout=AGENT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    if accepting.done():
        return accepting.result()[0]
    accepting.cancel()
    raise HarnessError(ended.result() if ended.done() else f"The sandbox did not start in {AGENT_SECONDS} s.")
