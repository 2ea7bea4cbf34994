"""One live run: the usual sandboxes, with a forwarder to a real provider in place of each synthetic one."""

import asyncio
import secrets
import signal
import socket
import ssl
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import replace as replace_field
from datetime import UTC, datetime
from pathlib import Path

import orjson
from msgspec.structs import replace

from codex_compat import __version__
from codex_compat.clients.base import Stage
from codex_compat.clients.codex import Codex
from codex_compat.errors import Broken, HarnessError
from codex_compat.gateways.gateway import Gateway
from codex_compat.live import procedure
from codex_compat.live.accounts import Account, evidence_level
from codex_compat.live.forwarded import ForwardedRequest
from codex_compat.live.forwarder import Forwarder
from codex_compat.live.plan import Plan
from codex_compat.live.procedure import Live
from codex_compat.reporting.documents import sha256_of
from codex_compat.results import live_cases as cases
from codex_compat.results.model import Isolation, Moment, Report, Result
from codex_compat.scenario.environment import Bench
from codex_compat.scenario.redaction import Redactor
from codex_compat.scenario.traffic import Traffic
from codex_compat.scenario.wording import describe, steady
from codex_compat.subjects.build import declared_build
from codex_compat_upstream.provider import Provider

Story = Callable[[Live], Awaitable[None]]


class LiveBench(Bench):
    def __init__(
        self, plan: Plan, accounts: dict[str, Account], scratch: Path, resources: AsyncExitStack
    ) -> None:
        super().__init__(plan.options, scratch, resources)
        self.profile = replace(self.profile, model=plan.model)
        self.target = replace(self.target, profile=self.profile)
        self.forwarded: list[ForwardedRequest] = []
        self.forwarders = {
            name: Forwarder(provider, accounts[name], self.forwarded)
            for name, provider in self.providers.items()
        }
        self._accounts = accounts

    async def open(self) -> None:
        await super().open()
        for name, route in self.direct_routes.items():
            self.direct_routes[name] = replace_field(route, model=self.profile.model)

    def serve(
        self, provider: Provider, listener: socket.socket, tls: ssl.SSLContext | None = None
    ) -> AbstractAsyncContextManager[None]:
        return self.forwarders[provider.name].serving(listener, tls)

    def real_credentials(self) -> dict[str, str]:
        return {
            key: it for name, account in self._accounts.items() for key, it in account.secrets(name).items()
        }


class LiveRun:
    def __init__(self, plan: Plan, out: Path, progress: Callable[[Result], None]) -> None:
        self._plan = plan
        self._accounts = plan.accounts()
        self._out = out
        self._progress = progress
        self._results = {case.label: case for case in (cases.OVER_HTTP, cases.OVER_WEBSOCKET, cases.LONG)}

    async def execute(self) -> Report:
        started, clock = datetime.now(UTC), time.monotonic()
        error, interrupted = None, False
        if task := asyncio.current_task():
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        async with AsyncExitStack() as resources:
            scratch = tempfile.TemporaryDirectory(prefix="codex-compat-", ignore_cleanup_errors=True)
            bench = LiveBench(self._plan, self._accounts, Path(resources.enter_context(scratch)), resources)
            try:
                await bench.open()
                await self._play_all(bench)
            except (HarnessError, OSError) as cause:
                error = Redactor(bench.real_credentials()).text(str(cause))
            except asyncio.CancelledError:
                interrupted = True
        met_synthetic = any(forwarder.met_synthetic for forwarder in bench.forwarders.values())
        level = evidence_level(self._plan.official_url, met_synthetic=met_synthetic)
        return Report(
            started=started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - clock, 2),
            suite_version=__version__,
            codex_version=getattr(bench, "codex_version", None) or bench.codex.version or "unknown",
            contracts_sha256=sha256_of(Path(procedure.__file__)),
            subject=bench.build or declared_build(bench.target),
            isolation=Isolation(backend=bench.profile.isolation(self._plan.options.isolation)),
            interrupted=interrupted,
            error=error,
            results=tuple(replace(result, level=level) for result in self._results.values()),
        )

    async def _play_all(self, bench: LiveBench) -> None:
        plan = self._plan
        stories: list[tuple[Result, Story]] = [
            (case, procedure.switch_after_compaction)
            for case in (cases.OVER_HTTP, cases.OVER_WEBSOCKET)
            if case.transport in plan.transports
        ]
        if words := plan.long_words:
            stories.append((cases.LONG, lambda live: procedure.long_context(live, words)))
        for case, _ in stories:
            self._results[case.label] = replace(case, message="The run ended first.")
        control = await self._play(bench, cases.OVER_HTTP, procedure.check_accounts, "control")
        if control.verdict != "pass":
            raise HarnessError(control.message)
        for case, story in stories:
            if case.transport == "websocket" and "websocket" not in bench.profile.capabilities:
                result = replace(case, verdict="unsupported", message="The profile does not claim websocket.")
            else:
                result = await self._play(bench, case, story, f"{case.contract}/{case.transport}")
            self._results[case.label] = result
            self._progress(result)

    async def _play(self, bench: LiveBench, case: Result, story: Story, place: str) -> Result:
        await bench.lease()
        bench.forwarded.clear()
        live, started = self._live(bench, case), time.monotonic()
        error: Exception | None = None
        try:
            await story(live)
        except Exception as raised:
            error = raised
        finally:
            await live.codex.close()
            await bench.recorder.hang_up()
        error = _cause(error or _fallback(live), bench)
        bench.must_restart |= error is not None
        redactor = Redactor(bench.credentials() | bench.real_credentials())
        _write_evidence(self._out / "evidence" / place, live, redactor)
        verdict, message, ways = describe(error) if error else ("pass", "", ())
        hosts = {name: str(account.url.origin()) for name, account in self._accounts.items()}
        upstream = sorted({it.transport for it in live.forwarded if it.completed and it.path != "/models"})
        notes = {**hosts, "model": self._plan.model, "upstream transport": ", ".join(upstream), **live.notes}
        return replace(
            case,
            verdict=verdict,
            seconds=round(time.monotonic() - started, 3),
            message=redactor.text(message),
            ways=tuple(steady(redactor.text(way)) for way in ways),
            timeline=tuple(replace(it, summary=redactor.text(it.summary)) for it in _timeline(live, started)),
            notes={name: redactor.text(note) for name, note in notes.items()},
            evidence=f"evidence/{place}",
        )

    def _live(self, bench: LiveBench, case: Result) -> Live:
        stage = Stage(
            sandbox=bench.client_sandbox,
            folder=Path(tempfile.mkdtemp(prefix="scenario-", dir=bench.scratch)),
            codex=bench.codex.path,
            codex_home=bench.subject.codex_home,
            transport=case.transport or "http",
            seconds=self._plan.seconds,
            tag=f"(scenario {secrets.token_hex(4)})",
            direct_routes=bench.direct_routes,
        )
        # Under a login Codex sends zstd. The login that it gets is synthetic.
        login = self._plan.uses_login and "zstd" in bench.profile.capabilities
        official, relay = bench.providers["official"], bench.providers["relay"]
        return Live(
            Codex(stage), Gateway(bench.subject, bench.recorder), official, relay, bench.forwarded, login
        )


def _fallback(live: Live) -> Exception | None:
    if live.codex.transport == "http" or not any(call.method == "POST" for call in live.gateway.calls):
        return None
    for noted in live.forwarded:
        if noted.transport == "websocket" and not noted.request and noted.status != 101:
            return HarnessError(f"Codex used HTTP, as '{noted.provider}' refused WebSocket: {noted.outcome}")
    return Broken("Codex gave up on WebSocket and used HTTP.")


def _cause(error: Exception | None, bench: LiveBench) -> Exception | None:
    """A provider's outage or a limit of ours is not the gateway's fault, and never a pass."""
    for forwarder in bench.forwarders.values():
        if objection := forwarder.objection:
            forwarder.objection = None
            return HarnessError(objection)
    last = next((it for it in reversed(bench.forwarded) if it.path != "/models"), None)
    if isinstance(error, Broken) and last and last.outage:
        return HarnessError(f"'{last.provider}' could not serve the run: {last.outcome}\n{error}")
    return error


def _timeline(live: Live, start: float) -> list[Moment]:
    moments = list(Traffic(live.gateway.calls, [], []).timeline(start, live.gateway.events))
    for it in live.forwarded:
        request = f"{it.path} ({it.transport})" + (" with an encrypted compaction" if it.sealed else "")
        moments.append(Moment(round(it.at - start, 3), "subject", it.provider, request))
        if it.ended_at:
            moments.append(Moment(round(it.ended_at - start, 3), it.provider, "subject", it.outcome[:200]))
    return sorted(moments, key=lambda moment: moment.seconds)


def _write_evidence(folder: Path, live: Live, redactor: Redactor) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    forwarded = redactor.json([noted.as_json() for noted in live.forwarded])
    (folder / "providers.json").write_bytes(orjson.dumps(forwarded, option=orjson.OPT_INDENT_2))
    for name, text in (("subject.log", live.gateway.subject.output()), ("codex.log", live.codex.log())):
        (folder / name).write_text(redactor.text(text), encoding="utf-8")
