"""What stands around a host for as long as its bench lasts: the tap, the app-servers and the driver."""

import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import orjson

from codex_compat.clients.codex_setup import QUIET
from codex_compat.hosts import shim
from codex_compat.hosts.app_servers import AppServers, Launch
from codex_compat.hosts.driver import Driver, driver_class
from codex_compat.hosts.tap import Tap
from codex_compat.subjects.subject import Subject


class Rig:
    def __init__(self, subject: Subject, tap: Tap, app_servers: AppServers, driver: Driver) -> None:
        self.subject = subject
        self.tap = tap
        self.app_servers = app_servers
        self.driver = driver
        # The result and the evidence of each story that several contracts judge.
        self.shared_stories: dict[object, tuple[Any, str]] = {}
        self._connection = AsyncExitStack()
        self._connected_start = 0

    async def connect(self) -> None:
        if self._connected_start != self.subject.starts:
            await self.disconnect()
            await self._connection.enter_async_context(self.driver.connected())
            self._connected_start = self.subject.starts

    async def disconnect(self) -> None:
        self._connected_start = 0
        await self._connection.aclose()


@asynccontextmanager
async def open_rig(subject: Subject, codex: Path) -> AsyncIterator[Rig]:
    sandbox, tap = subject.sandbox, Tap(subject.profile.deadline_seconds)
    stdio_port, websocket_port = sandbox.reserve_port(), sandbox.reserve_port()
    program = subject.state.parent / "tap" / "codex"
    subject.values["app_server"] = str(program)
    subject.values["app_server_url"] = f"ws://127.0.0.1:{websocket_port}/"
    settings = {**QUIET, "openai_base_url": subject.providers["official"].url}
    overrides = [
        part for key, value in settings.items() for part in ("-c", f"{key}={orjson.dumps(value).decode()}")
    ]
    app_servers = AppServers(
        tap,
        sandbox,
        [str(codex), *overrides],
        remote=lambda: Launch(["app-server"], subject.environment(), str(subject.state)),
    )
    async with app_servers.serving(sandbox.listen(stdio_port), sandbox.listen(websocket_port)):
        rig = Rig(subject, tap, app_servers, driver_class(subject.target)(subject))

        def before_start() -> None:
            _write_shim(program, stdio_port, codex)
            rig.driver.before_start()

        subject.before_start = before_start
        try:
            yield rig
        finally:
            await rig.disconnect()


def _write_shim(program: Path, port: int, codex: Path) -> None:
    program.parent.mkdir(exist_ok=True)
    command = shlex.join([sys.executable, "-I", "-S", shim.__file__, str(port), str(codex)])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
