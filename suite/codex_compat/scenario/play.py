"""The one way to play a story and judge it, under `verify`, `doctor` and `live` alike."""

import asyncio
import math
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from codex_compat.clients.base import Stage
from codex_compat.deadlines import deadline
from codex_compat.errors import CannotGoOn, HarnessError
from codex_compat.reporting.text import clipped
from codex_compat.scenario import evidence, invariants, premises, verdicts
from codex_compat.scenario.added_text import added_lines
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.invariants import transparency
from codex_compat.scenario.redaction import Redactor
from codex_compat.scenario.scenario import Remains, Scenario
from codex_compat.scenario.threads import identify
from codex_compat.scenario.timeline import timeline
from codex_compat.scenario.traffic import Traffic, client_requests

Story = Callable[[Scenario], Awaitable[None]]

# A story may take this many of the profile's deadlines, on top of the time for the subject's restarts.
DEADLINES_PER_STORY = 10

_TAG = re.compile(rb"\(scenario [0-9a-f]{8}\)")


async def play(
    environment: Environment,
    case: Case,
    story: Story,
    *,
    patience: float = math.inf,
    keep_evidence: bool = True,
) -> Findings:
    """`patience` shortens the profile's deadline, for one of many trials."""
    async with prepared(environment, case, patience=patience, keep_evidence=keep_evidence) as playing:
        return await playing.judge(story)


async def play_side_by_side(
    environment: Environment, stories: Sequence[tuple[Case, Story]]
) -> list[Findings]:
    """All at once on one subject. Each case is judged on the traffic of its own threads."""
    await environment.prepare()
    playings = [Playing(environment, case, math.inf, keep_evidence=True, shared=True) for case, _ in stories]
    try:
        with premises.every_step_awaited():
            found = await asyncio.gather(
                *(it.judge(story) for it, (_, story) in zip(playings, stories, strict=True))
            )
    finally:
        for playing in playings:
            await playing.close()
    if environment.keeper.actions:
        raise HarnessError(
            "A contract that waits out a silence shares the gateway, so it cannot switch or restart it."
        )
    return found


async def play_without_subject(environment: Environment, case: Case, story: Story) -> Exception | None:
    """For a story whose client goes straight to a provider. Nothing is judged; the journals stay to be read."""
    for provider in environment.providers.by_name.values():
        provider.reset()
    playing = Playing(environment, case, math.inf, keep_evidence=False)
    try:
        return await playing.run(story)
    finally:
        playing.remove_files()


@asynccontextmanager
async def prepared(
    environment: Environment, case: Case, *, patience: float = math.inf, keep_evidence: bool = True
) -> AsyncIterator["Playing"]:
    """The first half of `play`, for a caller that needs the scenario before the story, or the traffic after."""
    await environment.prepare(pooled="accounts" in case.needs)
    playing = Playing(environment, case, patience, keep_evidence=keep_evidence)
    try:
        yield playing
    finally:
        await playing.close()


class Playing:
    """One case, from its preparation to its findings."""

    def __init__(
        self,
        environment: Environment,
        case: Case,
        patience: float,
        *,
        keep_evidence: bool,
        shared: bool = False,
    ) -> None:
        self._environment = environment
        self._keep_evidence = keep_evidence
        self._remains = Remains()
        self._closed = 0
        self._ended = 0.0
        self._limit: asyncio.Timeout | None = None
        self._stage = Stage(
            sandbox=environment.client_sandbox,
            folder=Path(tempfile.mkdtemp(prefix="scenario-", dir=environment.scratch)),
            codex=environment.codex,
            codex_home=environment.subject.codex_home,
            transport=case.transport or "http",
            seconds=min(environment.profile.deadline_seconds, patience),
            tag=f"(scenario {secrets.token_hex(4)})",
            direct_routes=environment.providers.direct_routes,
            login=environment.providers.login,
            codex_starting=environment.codex_starting,
            allow=self._allow,
            shared=shared,
            refuse_upgrades=environment.keeper.refuse_upgrades,
        )
        self.scenario = Scenario(case, environment, self._stage, self._remains)
        # Set by `judge`.
        self.traffic = Traffic()
        self.error: Exception | None = None
        self.findings: Findings | None = None
        self._redactor: Redactor | None = None
        tag = self._stage.tag.encode()
        for provider in self.scenario.providers:
            provider.is_stray = lambda raw: not shared and tag not in raw and _TAG.search(raw) is not None
            provider.client_requests = partial(client_requests, environment)
            provider.identify = lambda exchange: identify(exchange, environment.keeper.calls())

    async def judge(self, story: Story) -> Findings:
        environment, case, started = self._environment, self.scenario.case, time.monotonic()
        error = await self.run(story)
        self.traffic = traffic = Traffic.of(environment, case, self._stage)
        fault = environment.keeper.changed_build() or await environment.keeper.fault(error)
        self.error = fault or premises.ending(case, traffic, error)
        checked = (
            invariants.check(traffic) if case.subject_kind == "gateway" else environment.keeper.violations()
        )
        if not (self._keep_evidence or self.error or any(checked.values())):
            # Nobody reads more of a trial that found nothing.
            return Findings(verdicts.judged(case, None))

        redactor = environment.secrets.redactor(traffic.credentials, traffic.calls, traffic.exchanges)
        self._redactor, hide = redactor, self.hide
        result = verdicts.judged(case, self.error, traffic, hide)
        added = added_lines(traffic) if result.seen else []
        result = replace(
            result,
            seconds=round(time.monotonic() - started, 3),
            silence_seconds=environment.options.silence if case.waits else None,
            seen=(*result.seen, *(f"added by the gateway: {clipped(hide(line), 120)}" for line in added)),
            timeline=timeline(result, traffic, environment.keeper.actions, (started, self._ended), hide),
            notes={name: hide(note) for name, note in self._remains.notes.items()},
        )
        violations = {name: verdicts.presentable(found, hide) for name, found in checked.items()}
        # A fault that shows in every case needs the evidence of one.
        shown = {
            (case.client, case.transport, each.identity) for found in violations.values() for each in found
        }
        telling = (
            result.verdict in ("fail", "error") or shown - environment.evidenced or environment.real_providers
        )
        if telling and self._keep_evidence:
            environment.evidenced |= shown
            logs = {f"{client.name}.log": log for client in self._remains.clients if (log := client.log())}
            result = evidence.kept(result, environment, self._stage.folder, traffic, logs, redactor)
        self.findings = Findings(
            result,
            violations,
            fatal=isinstance(self.error, CannotGoOn),
            not_established=tuple(map(hide, transparency.not_established(traffic))),
            build=environment.keeper.build,
            codex_version=environment.codex_version,
        )
        return self.findings

    def hide(self, text: str) -> str:
        """Without secrets, or the tag of this scenario."""
        redactor = self._redactor or self._environment.secrets.redactor()
        return redactor.text(text).replace(f" {self._stage.tag}", "")

    async def close(self) -> None:
        await self._close_clients()
        await self._environment.keeper.after_case(self.error, self.traffic.exchanges)
        self.remove_files()

    def remove_files(self) -> None:
        shutil.rmtree(self._stage.folder, ignore_errors=True)

    async def run(self, story: Story) -> Exception | None:
        profile = self._environment.profile
        limit = DEADLINES_PER_STORY * profile.deadline_seconds + 2 * profile.start_seconds
        try:
            with nullcontext() if self._stage.shared else premises.every_step_awaited():
                async with deadline(limit, "The scenario did not end") as self._limit:
                    await story(self.scenario)
            if self.scenario.case.waits and not self.scenario.silence.began:
                raise HarnessError("The contract never waited out its silence, so it proves nothing.")
        except Exception as error:
            return error
        finally:
            self._ended = time.monotonic()
            self._limit = None
            await self._close_clients()
        return None

    def _allow(self, seconds: float) -> None:
        if self._limit and (end := self._limit.when()) and not self._limit.expired():
            self._limit.reschedule(end + seconds)

    async def _close_clients(self) -> None:
        while self._closed < len(self._remains.clients):
            self._closed += 1
            await self._remains.clients[self._closed - 1].close()
        if not self._stage.shared:
            await self._environment.keeper.hang_up()
