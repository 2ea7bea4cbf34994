"""The checks, in the order in which a run depends on them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from codex_compat.doctor import advice, probes
from codex_compat.errors import HarnessError
from codex_compat.profiles.loading import load_target
from codex_compat.reporting.builds import HOW_TO_IDENTIFY, is_identified
from codex_compat.results.model import Result, Transport
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment, open_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import Story, prepared
from codex_compat.scenario.traffic import Traffic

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
            async with open_environment(self._options) as environment:
                backend = profile.isolation(self._options.isolation)
                self._found("ok", "isolation", f"{backend}: no route out, and the canary was not reached")
                if not profile.subject_isolated:
                    self._found("note", "isolation", "An attached gateway runs outside the sandbox.")
                await self._examine(environment)
        except HarnessError as error:
            self._found("fix", check, str(error))

    async def _examine(self, environment: Environment) -> None:
        try:
            await environment.prepare()
        except HarnessError as error:
            return self._found("fix", "start", str(error), advice.on_start(environment.profile, str(error)))
        build = environment.keeper.build
        assert build
        self._found("ok", "start", f"{build.title} is ready")
        if not is_identified(build):
            unknown = "It is unidentified, so `merge` and `record` cannot add up passes across runs."
            self._found("note", "build", unknown, HOW_TO_IDENTIFY)
        works = "starts" if environment.profile.bridged_provider == "official" else "takes a turn"
        if not await self._check(
            environment, "Codex", probes.codex_alone, f"{environment.codex_version} {works}"
        ):
            return None
        if environment.profile.kind == "host":
            await self._check(
                environment, "turn", probes.host_turn, "the host reached the provider through Codex"
            )
        elif await self._check(environment, "turn", probes.turn, "Codex got the official provider's answer"):
            await self._check(environment, "switch", probes.switch, "the next turn went to the relay")
            await self._compare_capabilities(environment)
        return await self._check_stop(environment)

    async def _check(self, environment: Environment, check: str, probe: Story, success: str) -> bool:
        result, traffic = await _play(environment, probe)
        if result.verdict == "pass":
            self._found("ok", check, success)
        elif result.verdict == "not-run":
            self._found("note", check, result.message)
        elif probe in (probes.turn, probes.switch):
            remedy = advice.on_turn(environment.subject.current.name, traffic.calls, traffic.exchanges)
            self._found("fix", check, result.message, remedy)
        else:
            self._found("fix", check, result.message)
        return result.verdict == "pass"

    async def _compare_capabilities(self, environment: Environment) -> None:
        claimed, working = environment.profile.capabilities, []
        for name, probe in probes.CAPABILITY_PROBES.items():
            result, _ = await _play(environment, probe, "websocket" if name == "websocket" else "http")
            if result.verdict == "pass":
                working.append(name)
            elif name in claimed:
                self._found("fix", name, result.message, "Mend that, or take it out of `capabilities`.")
        self._found("ok", "capabilities", f"seen working: {', '.join(working) or 'none'}")
        if unclaimed := [name for name in working if name not in claimed]:
            line = f"capabilities = {json.dumps([*claimed, *unclaimed])}"
            self._found("note", "capabilities", "`verify` tests only what is claimed. You can claim:", line)

    async def _check_stop(self, environment: Environment) -> None:
        if process := environment.subject.process:
            await environment.subject.stop(STOP_SECONDS)
            if await process.wait() in (-9, 137):
                how = "the end of its input" if environment.profile.stop == "eof" else "SIGTERM"
                cost = f"It is killed instead, so each restart takes {STOP_SECONDS} s longer."
                self._found("note", "stop", f"It did not end on {how}.", cost)
            else:
                self._found("ok", "stop", "it ended when asked")


async def _play(
    environment: Environment, probe: Story, transport: Transport = "http"
) -> tuple[Result, Traffic]:
    reaches_provider = probe not in (probes.codex_alone, probes.basic_catalog)
    case = Case(
        "DOCTOR.probe",
        subject_kind=environment.profile.kind,
        transport=transport,
        reaches_provider=reaches_provider,
    )
    async with prepared(environment, case) as playing:
        return (await playing.judge(probe)).result, playing.traffic
