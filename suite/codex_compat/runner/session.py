"""One `verify` run: plan the cases, have pytest play them, and sum up."""

import contextlib
import os
import random
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from codex_compat import __version__
from codex_compat.codex_binary import find_codex
from codex_compat.errors import HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE, package_folder
from codex_compat.profiles.loading import load_target
from codex_compat.profiles.model import Target
from codex_compat.reporting.baseline import Baseline
from codex_compat.results.model import Isolation, Report, Result
from codex_compat.runner import discovery
from codex_compat.runner.declaration import Case
from codex_compat.runner.hooks import decode_findings, unsupported_reason
from codex_compat.scenario import invariants
from codex_compat.scenario.findings import Findings, invariant_sightings, judge_invariant
from codex_compat.scenario.options import RunOptions
from codex_compat.subjects.build import declared_build
from codex_compat.subjects.digests import digest_of_files, files_under
from codex_compat.subjects.install import install_subject
from codex_compat.verify.interrupts import interruptible
from codex_compat.verify.selection import matcher, parse_shard

# A further worker pays for its own start only with about this many cases.
CASES_PER_WORKER = 12
MOST_WORKERS = 8


@dataclass(frozen=True)
class Plan:
    options: RunOptions
    selection: str | None = None
    shard: str | None = None
    jobs: int | None = None
    shuffle_seed: int | None = None
    update_snapshots: bool = False
    baseline: Baseline | None = None


class Run:
    """A pytest plugin that receives each case's findings, in this process or from xdist workers."""

    def __init__(self, plan: Plan, progress: Callable[[Result], None]) -> None:
        self._plan = plan
        self._progress = progress
        self._terminal = sys.stdout
        self._target: Target = load_target(plan.options.target, plan.options.variant)
        self._cases: dict[str, Case] = {}
        self._findings: dict[str, Findings] = {}
        self._error: str | None = None
        self._interrupted = False

    def execute(self) -> Report:
        started, clock = datetime.now(UTC), time.monotonic()
        plan, profile = self._plan, self._target.profile
        chosen, (shard, shards) = matcher(plan.selection), parse_shard(plan.shard)
        codex = find_codex(plan.options.codex)
        self._cases = {
            node: case for node, case in discovery.discover().items() if case.subject_kind == profile.kind
        }
        runnable = [
            node for node, case in self._cases.items() if chosen(case.key) and not case.unclaimed(profile)
        ]
        runnable = runnable[shard::shards]
        if plan.shuffle_seed is not None:
            random.Random(plan.shuffle_seed).shuffle(runnable)
        try:
            if runnable:
                with interruptible():
                    install_subject(self._target)
                    self._play(runnable)
        except KeyboardInterrupt:
            self._interrupted = True
        except HarnessError as error:
            self._error = str(error)
        facts = next((found for found in self._findings.values() if found.build), None)
        return Report(
            started=started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - clock, 2),
            suite_version=__version__,
            codex_version=(facts and facts.codex_version) or codex.version or "unknown",
            contracts_sha256=contracts_digest(),
            subject=(facts and facts.build) or declared_build(self._target),
            isolation=Isolation(
                backend=profile.isolation(plan.options.isolation), subject_isolated=profile.subject_isolated
            ),
            selection=plan.selection,
            shard=plan.shard,
            interrupted=self._interrupted,
            error=self._error,
            results=self._results(set(runnable)),
        )

    def _play(self, nodes: Sequence[str]) -> None:
        plan = self._plan
        useful = min(len(os.sched_getaffinity(0)), MOST_WORKERS, len(nodes) // CASES_PER_WORKER)
        workers = (plan.jobs or useful) if self._target.profile.parallel else 1
        with tempfile.TemporaryDirectory(prefix="codex-compat-", ignore_cleanup_errors=True) as scratch:
            arguments = replace(plan.options, scratch=scratch).as_arguments()
            arguments.append(f"--basetemp={scratch}/pytest")
            if workers > 1:
                arguments += ["-p", "xdist.plugin", f"--numprocesses={workers}", "--maxschedchunk=2"]
            if plan.update_snapshots:
                arguments.append("--snapshot-update")
            status = discovery.run_pytest([*arguments, *(f"/{node}" for node in nodes)], self)
        unfinished = any(node not in self._findings for node in nodes)
        if unfinished and not (self._error or self._interrupted):
            self._error = f"pytest ended with status {status} before every case had run."

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = self._error is None

    def pytest_internalerror(self, excrepr: object) -> None:
        self._error = f"pytest failed: {excrepr}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        case = self._cases[report.nodeid]
        if encoded := getattr(report, "compat_findings", None):
            found = decode_findings(encoded)
        elif report.failed:
            found = Findings(case.result("error", "The worker that ran this case died."))
        else:
            return
        earlier = self._findings.get(report.nodeid)
        if (earlier and earlier.result.verdict != "pass") or (found.fatal and self._error):
            return
        result = msgspec.structs.replace(found.result, rerun=self._rerun(case))
        self._findings[report.nodeid] = msgspec.structs.replace(found, result=result)
        if found.fatal:
            self._stop(result.message)
        elif not self._error:
            self._check_baseline(found)
            with contextlib.redirect_stdout(self._terminal):
                self._progress(self._judged(result, complete=False))

    def _check_baseline(self, found: Findings) -> None:
        try:
            if self._plan.baseline and found.build:
                self._plan.baseline.check_subject(found.build)
        except HarnessError as error:
            self._plan = replace(self._plan, baseline=None)
            self._stop(str(error))

    def _stop(self, cause: str) -> None:
        self._error = cause
        manager = self._config.pluginmanager
        running = manager.get_plugin("dsession") or manager.get_plugin("session")
        assert running is not None
        vars(running).update(shouldstop=cause, _shouldstop=cause)

    def _rerun(self, case: Case) -> str:
        options = self._plan.options
        flags = {"--target": options.target, "--variant": options.variant, "--codex": options.codex}
        flags |= {"--isolation": options.isolation if options.isolation != RunOptions.isolation else None}
        words = [word for flag, value in flags.items() if value for word in (flag, value)]
        return shlex.join(["codex-compat", "verify", *words, "-k", case.key])

    def _judged(self, result: Result, *, complete: bool) -> Result:
        if result.contract in invariants.IDS:
            result = msgspec.structs.replace(result, invariant=True)
        return self._plan.baseline.judge(result, complete=complete) if self._plan.baseline else result

    def _results(self, runnable: set[str]) -> tuple[Result, ...]:
        profile, plan = self._target.profile, self._plan
        sightings = invariant_sightings(self._findings.values())
        supported = (node for node, case in self._cases.items() if not case.unclaimed(profile))
        complete = all(node in self._findings for node in supported)
        results = []
        for node, case in self._cases.items():
            if unclaimed := case.unclaimed(profile):
                result = case.result("unsupported", unsupported_reason(case, unclaimed))
            elif node in self._findings:
                result = self._findings[node].result
            else:
                result = case.result(
                    "not-run", "The run ended first." if node in runnable else "Not selected."
                )
            if case.contract in invariants.IDS and case.transport:
                result = judge_invariant(result, sightings.get((case.contract, case.client, case.transport)))
            results.append(self._judged(result, complete=complete))
        return (*results, *(plan.baseline.orphans(results) if plan.baseline else ()))


def contracts_digest() -> str:
    files = files_under(package_folder(CONTRACTS_PACKAGE)) | {"invariants": Path(invariants.__file__)}
    return digest_of_files(files | {f"user/{name}": path for name, path in discovery.user_files().items()})
