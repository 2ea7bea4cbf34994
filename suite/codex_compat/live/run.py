"""One live run: the usual environment, with a forwarder to a real provider in place of each synthetic one."""

from collections.abc import Awaitable, Callable
from dataclasses import replace as replace_field
from pathlib import Path

from msgspec.structs import replace

from codex_compat.errors import Broken, HarnessError
from codex_compat.live import forwarded, procedure
from codex_compat.live.accounts import evidence_level
from codex_compat.live.forwarder import Forwarder
from codex_compat.live.plan import Plan
from codex_compat.live.procedure import Live
from codex_compat.profiles.loading import load_target
from codex_compat.reporting.documents import sha256_of
from codex_compat.results import live_cases
from codex_compat.results.model import Report, Result
from codex_compat.scenario import verdicts
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment, RealProviders
from codex_compat.scenario.play import play
from codex_compat.scenario.scenario import Scenario
from codex_compat.scenario.single_run import run_alone

LiveStory = Callable[[Live], Awaitable[None]]

CONTROL = Case(f"{live_cases.FEATURE}.control", transport="http", reaches_provider=False)


class LiveRun:
    def __init__(self, plan: Plan, out: Path, progress: Callable[[Result], None]) -> None:
        self._plan = plan
        self._options = replace_field(plan.options, out=str(out))
        self._progress = progress
        self._accounts = plan.accounts()
        self._forwarders = {name: Forwarder(account) for name, account in self._accounts.items()}
        cases = (live_cases.OVER_HTTP, live_cases.OVER_WEBSOCKET, live_cases.LONG)
        self._results = {case.label: case for case in cases}

    def execute(self) -> Report:
        plan = self._plan
        target = load_target(plan.options.target, plan.options.variant)
        target = replace(
            target, profile=replace(target.profile, model=plan.model, deadline_seconds=plan.seconds)
        )
        real = RealProviders(
            lambda provider, listener, tls: self._forwarders[provider.name].serving(provider, listener, tls),
            plan.model,
            {
                key: it
                for name, account in self._accounts.items()
                for key, it in account.secrets(name).items()
            },
        )
        digest = sha256_of(Path(procedure.__file__))
        report = run_alone(target, self._options, self._play_all, self._results.values(), digest, real)
        met_synthetic = any(forwarder.met_synthetic for forwarder in self._forwarders.values())
        level = evidence_level(plan.official_url, met_synthetic=met_synthetic)
        return replace(report, results=tuple(replace(result, level=level) for result in report.results))

    async def _play_all(self, environment: Environment) -> None:
        if self._plan.uses_login:
            await self._forwarders["official"].check_region()
        stories: list[tuple[Result, LiveStory]] = [
            (planned, procedure.switch_after_compaction)
            for planned in (live_cases.OVER_HTTP, live_cases.OVER_WEBSOCKET)
            if planned.transport in self._plan.transports
        ]
        if words := self._plan.long_words:
            stories.append((live_cases.LONG, lambda live: procedure.long_context(live, words)))
        for planned, _ in stories:
            self._results[planned.label] = replace(planned, message="The run ended first.")
        control = await self._play(environment, CONTROL, procedure.check_accounts)
        if control.verdict != "pass":
            raise HarnessError(control.message)
        for planned, story in stories:
            needs = ("websocket",) * (planned.transport == "websocket")
            case = Case(planned.contract, planned.claim, needs=needs, transport=planned.transport)
            result = verdicts.unsupported(case, environment.profile) or await self._play(
                environment, case, story
            )
            self._results[case.label] = result
            self._progress(result)

    async def _play(self, environment: Environment, case: Case, story: LiveStory) -> Result:
        async def with_real_providers(scenario: Scenario) -> None:
            live = Live(scenario, login=self._plan.uses_login)
            try:
                await story(live)
                _excuse_fallback(live)
            except Exception as error:
                # The usual probe after a failure would be a real, billed request.
                scenario.restart_afterwards()
                raise self._objection() or _outage(live, error) or error from None
            finally:
                self._note_providers(live)
            if objection := self._objection():
                raise objection

        findings = await play(environment, case, with_real_providers)
        return verdicts.with_own_violations(findings)

    def _objection(self) -> HarnessError | None:
        """A limit of ours is not the gateway's fault, and never a pass."""
        causes = [forwarder.take_objection() for forwarder in self._forwarders.values()]
        return next((HarnessError(cause) for cause in causes if cause), None)

    def _note_providers(self, live: Live) -> None:
        for name, account in self._accounts.items():
            live.note(name, str(account.url.origin()))
        live.note("model", self._plan.model)
        used = {it.transport for it in live.exchanges() if it.asks_model and it.outcome == "completed"}
        live.note("upstream transport", ", ".join(sorted(used)))


def _excuse_fallback(live: Live) -> None:
    if live.codex.transport == "websocket" and any(call.method == "POST" for call in live.gateway.calls):
        for upgrade in live.exchanges():
            if upgrade.purpose == "upgrade" and upgrade.rejection:
                cause = forwarded.ending(upgrade)
                raise HarnessError(f"Codex used HTTP, as '{upgrade.provider}' refused WebSocket: {cause}")


def _outage(live: Live, error: Exception) -> HarnessError | None:
    last = next((it for it in reversed(live.exchanges()) if it.purpose != "models"), None)
    if isinstance(error, Broken) and last and forwarded.met_outage(last):
        return HarnessError(f"'{last.provider}' could not serve the run: {forwarded.ending(last)}\n{error}")
    return None
