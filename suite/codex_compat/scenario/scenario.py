"""One case being played: its clients, its deadline, and the judgement on it."""

import asyncio
import contextlib
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from codex_compat.clients.base import Client, Stage
from codex_compat.clients.codex import Codex
from codex_compat.clients.scripted import Scripted
from codex_compat.deadlines import Overdue, deadline
from codex_compat.errors import Broken
from codex_compat.gateways.gateway import Gateway
from codex_compat.results.model import Result
from codex_compat.runner import snapshots
from codex_compat.runner.declaration import Case
from codex_compat.scenario.environment import Bench
from codex_compat.scenario.evidence import write_evidence
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.invariants import violations
from codex_compat.scenario.redaction import Redactor
from codex_compat.scenario.traffic import Traffic
from codex_compat.scenario.wording import describe, steady

# A scenario may take this many of the profile's deadlines, on top of the time for the subject's restarts.
DEADLINES_PER_SCENARIO = 10
EXIT_NOTICE_SECONDS = 0.1
_TAG = re.compile(rb"\(scenario [0-9a-f]{8}\)")


class Scenario:
    def __init__(self, case: Case, bench: Bench) -> None:
        self.case = case
        self.bench = bench
        self.folder = Path(tempfile.mkdtemp(prefix="scenario-", dir=bench.scratch))
        self.gateway = Gateway(bench.subject, bench.recorder)
        self.findings: Findings | None = None
        # Further files for the evidence folder, each with the function that gives its text.
        self.logs: dict[str, Callable[[], str]] = {"subject.log": bench.subject.output}
        self._notes: dict[str, str] = {}
        self._clients: list[Client] = []
        self._stage = Stage(
            sandbox=bench.client_sandbox,
            folder=self.folder,
            codex=bench.codex.path,
            codex_home=bench.subject.codex_home,
            transport=case.transport or "http",
            seconds=bench.profile.deadline_seconds,
            tag=f"(scenario {secrets.token_hex(4)})",
            direct_routes=bench.direct_routes,
        )
        tag = self._stage.tag.encode()
        for provider in bench.providers.values():
            provider.is_stray = lambda raw: tag not in raw and _TAG.search(raw) is not None

    @cached_property
    def codex(self) -> Codex:
        self._clients.append(codex := Codex(self._stage))
        self.logs["codex.log"] = codex.log
        return codex

    @cached_property
    def scripted(self) -> Scripted:
        self._clients.append(scripted := Scripted(self._stage))
        return scripted

    def note(self, name: str, observed: str) -> None:
        """Show something in the report without judging it."""
        self._notes[name] = observed

    def within(self, missing: str) -> AbstractAsyncContextManager[None]:
        """The profile's deadline for a wait; `missing` says what did not happen."""
        return deadline(self._stage.seconds, missing)

    async def play(self, story: Callable[..., Awaitable[None]], fixtures: dict[str, Any]) -> None:
        __tracebackhide__ = True
        profile, started = self.bench.profile, time.monotonic()
        if (snapshot := fixtures.get("snapshot")) is not None:
            snapshot = fixtures["snapshot"] = snapshots.transcript_snapshot(snapshot, self.case.contract)
        error: BaseException | None = None
        try:
            limit = DEADLINES_PER_SCENARIO * profile.deadline_seconds + 2 * profile.start_seconds
            async with deadline(limit, "The scenario did not end"):
                await story(**fixtures)
        except pytest.fail.Exception as failure:
            error = Broken(str(failure))
        except Exception as raised:
            error = raised
        finally:
            await self._close_clients()
        traffic = Traffic.on(self.bench)
        if snapshot is not None and (error is None or type(error) is AssertionError):
            error = snapshots.mismatch(snapshot) or error
        error = await self._subject_fault(error) or error or self._transport_fault(traffic)
        self._warn_bench(error, traffic)
        result = self._result(error, traffic, started)
        if snapshot is not None and error is None:
            expected, seen = snapshots.last_comparison(snapshot)
            result = replace(result, expected=tuple(expected), seen=tuple(seen))
        self.findings = self._findings(result, traffic)
        if error:
            raise error

    async def close(self) -> None:
        await self._close_clients()
        shutil.rmtree(self.folder, ignore_errors=True)

    async def _close_clients(self) -> None:
        while self._clients:
            await self._clients.pop().close()
        await self.bench.recorder.hang_up()

    async def _subject_fault(self, error: BaseException | None) -> Broken | None:
        """A crash or a flood explains a failure better than its symptom does, and spoils a pass."""
        bench, process = self.bench, self.bench.subject.process
        if process and error:
            # A client learns of a crash from its socket, a moment before the exit is reported.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), EXIT_NOTICE_SECONDS)
        if process and not process.running:
            cause = f"{bench.profile.name} exited with status {await process.wait()} during the scenario."
            return Broken(f"{cause}\nIts last output:\n{process.log.last_lines()}")
        if bench.recorder.overflowed:
            return Broken(f"{bench.profile.name} kept sending until the suite cut it off.")
        return None

    def _warn_bench(self, error: BaseException | None, traffic: Traffic) -> None:
        bench = self.bench
        if self.case.subject_kind == "host":
            bench.must_restart |= isinstance(error, Overdue)
        else:
            bench.must_restart |= bench.recorder.overflowed
            bench.may_be_upset = bool(error) or any(e.outcome != "completed" for e in traffic.exchanges)

    def _transport_fault(self, traffic: Traffic) -> Broken | None:
        over_http = (
            call for call in traffic.calls if call.method == "POST" and call.path.endswith("/responses")
        )
        if self.case.transport == "websocket" and not self._stage.fallback_allowed and any(over_http):
            statuses = {str(call.status or "nothing") for call in traffic.calls if "upgrade" in call.headers}
            return Broken(
                f"The client gave up on WebSocket and used HTTP. Upgrades got: {', '.join(sorted(statuses))}."
            )
        return None

    def _result(self, error: BaseException | None, traffic: Traffic, started: float) -> Result:
        hide = Redactor(self.bench.credentials()).text
        verdict, message, ways = describe(error) if error else ("pass", "", ())
        expected, seen = (error.expected, error.seen) if isinstance(error, Broken) else ((), ())
        return self.case.result(
            verdict,
            hide(message).replace(f" {self._stage.tag}", ""),
            seconds=round(time.monotonic() - started, 3),
            ways=tuple(dict.fromkeys(steady(hide(way)) for way in ways)),
            expected=tuple(map(hide, expected)),
            seen=tuple(map(hide, seen)),
            timeline=tuple(
                replace(moment, summary=hide(moment.summary))
                for moment in traffic.timeline(started, self.gateway.events)
            ),
            notes={name: hide(note) for name, note in self._notes.items()},
        )

    def _findings(self, result: Result, traffic: Traffic) -> Findings:
        bench, case = self.bench, self.case
        credentials = bench.credentials()
        broken = violations(traffic, credentials) if case.subject_kind == "gateway" else {}
        if result.verdict == "pass" and not any(broken.values()):
            return Findings(result, broken)
        if bench.options.out:
            place = f"evidence/{case.contract}/{'-'.join(filter(None, (case.client, case.transport)))}"
            logs = {name: text() for name, text in self.logs.items()}
            write_evidence(Path(bench.options.out, place), traffic, logs, Redactor(credentials))
            result = replace(result, evidence=place)
        if bench.options.keep:
            kept = self._keep_files()
            result = replace(result, notes={**result.notes, "kept files": str(kept)})
        return Findings(result, broken)

    def _keep_files(self) -> Path:
        """Copies, since the next scenario reuses the originals. They are not redacted, so they stay private."""

        def special(folder: str, names: list[str]) -> list[str]:
            paths = (Path(folder, name) for name in names)
            return [path.name for path in paths if not (path.is_file() or path.is_dir())]

        kept = Path(tempfile.mkdtemp(prefix=f"kept-{self.case.contract}-"))
        for name, folder in (("client", self.folder), ("subject", self.bench.subject.state.parent)):
            shutil.copytree(folder, kept / name, symlinks=True, ignore=special)
        return kept
