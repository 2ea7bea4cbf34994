"""Keeping a host fit from case to case, with what stands around it: the tap, the app-servers and the driver."""

import asyncio
import shlex
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from codex_compat.clients.codex_setup import QUIET
from codex_compat.deadlines import Overdue
from codex_compat.hosts import logbook, shim
from codex_compat.hosts.app_servers import AppServers, Launch
from codex_compat.hosts.driver import Driver, driver_class
from codex_compat.hosts.record import Record
from codex_compat.hosts.tap import Tap
from codex_compat.hosts.watch import Watch
from codex_compat.profiles.model import Target
from codex_compat.results.failures import Failure
from codex_compat.sandbox.core import Sandbox
from codex_compat.subjects.keeper import Keeper
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.journal import Exchange


class SharedStory(NamedTuple):
    """A slow story that several contracts judge."""

    result: Any
    logs: dict[str, str]
    exchanges: list[Exchange]


class HostKeeper(Keeper):
    app_servers: AppServers
    driver: Driver
    watch: Watch

    def __init__(self, subject: Subject, client_sandbox: Sandbox) -> None:
        super().__init__(subject, client_sandbox)
        self.tap = Tap(subject.profile.deadline_seconds)
        self.shared_stories: dict[object, SharedStory] = {}
        # The shared story that this case judges, and the operations that it left running.
        self.judged_story: SharedStory | None = None
        self.background: list[asyncio.Task[Any]] = []
        self._connection = AsyncExitStack()
        self._connected_start = 0

    @classmethod
    def install(cls, target: Target) -> Path | None:
        return driver_class(target).install(target) or super().install(target)

    @asynccontextmanager
    async def surroundings(self) -> AsyncIterator[None]:
        subject, sandbox = self.subject, self.subject.sandbox
        stdio_port, websocket_port = sandbox.reserve_port(), sandbox.reserve_port()
        codex, program = subject.values["codex"], subject.state.parent / "tap" / "codex"
        subject.values["app_server"] = str(program)
        subject.values["app_server_url"] = f"ws://127.0.0.1:{websocket_port}/"
        settings = {**QUIET, "openai_base_url": subject.providers["official"].url}
        overrides = [
            part
            for key, value in settings.items()
            for part in ("-c", f"{key}={orjson.dumps(value).decode()}")
        ]
        self.app_servers = AppServers(
            self.tap,
            sandbox,
            [codex, *overrides],
            remote=lambda: Launch(["app-server"], subject.environment(), str(subject.state)),
        )

        def before_start() -> None:
            _write_shim(program, stdio_port, codex)
            self.driver.before_start()

        async with self.app_servers.serving(sandbox.listen(stdio_port), sandbox.listen(websocket_port)):
            self.driver = driver_class(subject.target)(subject)
            subject.before_start = before_start
            try:
                yield
            finally:
                await self.disconnect()

    async def prepare(self) -> None:
        await super().prepare()
        self.tap.forget()
        self.judged_story = None
        record = Record(self.tap, self.subject.profile, super().exchanges, self.driver.resend_notice)
        self.watch = Watch(record, self.driver, self.note_action)

    def violations(self) -> dict[str, list[Failure]]:
        self.watch.conclude()
        return self.watch.violations

    async def after_case(self, error: BaseException | None, exchanges: Sequence[Exchange]) -> None:
        """Let whatever the story left running come to its end, so that the next one does not meet it."""
        self.tap.lift_faults()
        self._reset_providers()
        if isinstance(error, Overdue):
            self.restart_before_next_case()
        elif self.background and not self._must_restart:
            _, unfinished = await asyncio.wait(self.background, timeout=self.subject.profile.deadline_seconds)
            if unfinished:
                self.restart_before_next_case()
        await self.cancel_background()

    def exchanges(self) -> list[Exchange]:
        own = super().exchanges()
        return list(dict.fromkeys([*self.judged_story.exchanges, *own])) if self.judged_story else own

    def logs(self) -> dict[str, str]:
        tapped = self.judged_story.logs if self.judged_story else logbook.logs(self.watch)
        return super().logs() | tapped | {"codex.log": self.app_servers.output()}

    async def connect(self) -> None:
        if self._connected_start != self.subject.starts:
            await self.disconnect()
            await self._connection.enter_async_context(self.driver.connected())
            self._connected_start = self.subject.starts

    async def disconnect(self) -> None:
        self._connected_start = 0
        await self._connection.aclose()

    async def cancel_background(self) -> None:
        for task in self.background:
            task.cancel()
        await asyncio.gather(*self.background, return_exceptions=True)
        self.background.clear()


def _write_shim(program: Path, port: int, codex: str) -> None:
    program.parent.mkdir(exist_ok=True)
    command = shlex.join([sys.executable, "-I", "-S", shim.__file__, str(port), codex])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
