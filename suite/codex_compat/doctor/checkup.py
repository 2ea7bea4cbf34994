"""The checks, in the order in which a run depends on them."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

import pytest

from codex_compat.doctor import advice, probes
from codex_compat.errors import HarnessError
from codex_compat.profiles.loading import load_target
from codex_compat.results.model import Transport
from codex_compat.runner.declaration import Case
from codex_compat.scenario.environment import Bench, open_bench
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.scenario import Scenario

Probe = Callable[[Scenario], Awaitable[None]]
Standing = Literal["ok", "fix", "note"]

STOP_SECONDS = 5


@dataclass(frozen=True)
class Finding:
    standing: Standing
    check: str
    detail: str
    advice: str = ""


class Checkup:
    def __init__(self, options: RunOptions, show: Callable[[Finding], None]) -> None:
        self._options = options
        self._show = show
        self.healthy = True

    def _found(self, standing: Standing, check: str, detail: str, remedy: str = "") -> None:
        self.healthy &= standing != "fix"
        self._show(Finding(standing, check, detail, remedy))

    async def run(self) -> None:
        check = "profile"
        try:
            profile = load_target(self._options.target, self._options.variant).profile
            self._found("ok", check, profile.name)
            check = "set-up"
            async with open_bench(self._options) as bench:
                backend = profile.isolation(self._options.isolation)
                self._found("ok", "isolation", f"{backend}: no route out, and the canary was not reached")
                if not profile.subject_isolated:
                    self._found("note", "isolation", "An attached gateway runs outside the sandbox.")
                await self._examine(bench)
        except HarnessError as error:
            self._found("fix", check, str(error))

    async def _examine(self, bench: Bench) -> None:
        try:
            await bench.lease()
        except HarnessError as error:
            return self._found("fix", "start", str(error), advice.on_start(bench.profile, str(error)))
        self._found("ok", "start", f"{bench.build.title if bench.build else bench.profile.name} is ready")
        if not await self._check(bench, "Codex", probes.codex_alone, f"{bench.codex_version} takes a turn"):
            return None
        if bench.profile.kind == "host":
            await self._check(bench, "turn", probes.host_turn, "the host reached the provider through Codex")
        elif await self._check(bench, "turn", probes.turn, "Codex got the official provider's answer"):
            await self._check(bench, "switch", probes.switch, "the next turn went to the relay")
            await self._compare_capabilities(bench)
        return await self._check_stop(bench)

    async def _check(self, bench: Bench, check: str, probe: Probe, success: str) -> bool:
        try:
            failure = await _play(bench, probe)
        except pytest.skip.Exception as skipped:
            self._found("note", check, str(skipped))
            return False
        remedy = ""
        if failure and probe in (probes.turn, probes.switch):
            exchanges = [exchange for each in bench.providers.values() for exchange in each.exchanges]
            remedy = advice.on_turn(bench.subject.current.name, failure[1].gateway.calls, exchanges)
        self._found("fix" if failure else "ok", check, failure[0] if failure else success, remedy)
        return not failure

    async def _compare_capabilities(self, bench: Bench) -> None:
        claimed, working = bench.profile.capabilities, []
        for name, probe in probes.CAPABILITY_PROBES.items():
            failure = await _play(bench, probe, "websocket" if name == "websocket" else "http")
            if not failure:
                working.append(name)
            elif name in claimed:
                self._found("fix", name, failure[0], "Mend that, or take it out of `capabilities`.")
        self._found("ok", "capabilities", f"seen working: {', '.join(working) or 'none'}")
        if unclaimed := [name for name in working if name not in claimed]:
            line = f"capabilities = {json.dumps([*claimed, *unclaimed])}"
            self._found("note", "capabilities", "`verify` tests only what is claimed. You can claim:", line)

    async def _check_stop(self, bench: Bench) -> None:
        if process := bench.subject.process:
            await bench.subject.stop(STOP_SECONDS)
            if await process.wait() in (-9, 137):
                how = "the end of its input" if bench.profile.stop == "eof" else "SIGTERM"
                cost = f"It is killed instead, so each restart takes {STOP_SECONDS} s longer."
                self._found("note", "stop", f"It did not end on {how}.", cost)
            else:
                self._found("ok", "stop", "it ended when asked")


async def _play(bench: Bench, probe: Probe, transport: Transport = "http") -> tuple[str, Scenario] | None:
    """Why the probe failed, if it did."""
    await bench.lease()
    scenario = Scenario(Case("DOCTOR.probe", "", bench.profile.kind, (), "codex", transport), bench)
    try:
        await scenario.play(lambda: probe(scenario), {})
    except Exception:
        if scenario.findings is None:
            raise
        return scenario.findings.result.message, scenario
    finally:
        await scenario.close()
    return None
