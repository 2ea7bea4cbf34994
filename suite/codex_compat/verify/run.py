"""One `verify` run: plan the cases, have them played, and sum up."""

import os
import random
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from codex_compat import __version__
from codex_compat.codex_binary import find_codex
from codex_compat.errors import HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE, package_folder
from codex_compat.profiles.loading import load_target
from codex_compat.reporting.baseline import Baseline
from codex_compat.results.model import Isolation, Report, Result
from codex_compat.runner import discovery
from codex_compat.runner.session import Session
from codex_compat.scenario import verdicts
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import keeper_class
from codex_compat.scenario.findings import Findings, invariant_sightings
from codex_compat.scenario.invariants import INVARIANTS
from codex_compat.scenario.options import RunOptions
from codex_compat.subjects.build import declared_build
from codex_compat.subjects.digests import digest_of_files, files_under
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
    def __init__(self, plan: Plan, progress: Callable[[Result], None]) -> None:
        self._plan = plan
        self._progress = progress
        self._target = load_target(plan.options.target, plan.options.variant)
        self._baseline = plan.baseline
        self._cases: dict[str, Case] = {}
        self._findings: dict[str, Findings] = {}

    def execute(self) -> Report:
        started, clock = datetime.now(UTC), time.monotonic()
        plan, profile = self._plan, self._target.profile
        codex, chosen = find_codex(plan.options.codex), self._choose()
        error, interrupted = None, False
        try:
            if chosen:
                with interruptible():
                    keeper_class(profile).install(self._target)
                    session = Session({node: self._cases[node] for node in chosen}, self._receive)
                    session.play(
                        plan.options, self._workers(len(chosen)), update_snapshots=plan.update_snapshots
                    )
        except KeyboardInterrupt:
            interrupted = True
        except HarnessError as cause:
            error = str(cause)
        results = self._results(set(chosen))
        for result in results:
            if result.invariant and result.verdict not in ("not-run", "unsupported"):
                self._progress(result)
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
            interrupted=interrupted,
            error=error,
            results=results,
        )

    def _choose(self) -> list[str]:
        """The pytest ids of the cases to play, in order."""
        plan, profile = self._plan, self._target.profile
        wanted, (shard, shards) = matcher(plan.selection), parse_shard(plan.shard)
        found = discovery.discover().items()
        self._cases = {node: case for node, case in found if case.subject_kind == profile.kind}
        chosen = [
            node for node, case in self._cases.items() if wanted(case.key) and not case.unclaimed(profile)
        ]
        chosen = chosen[shard::shards]
        if plan.shuffle_seed is not None:
            random.Random(plan.shuffle_seed).shuffle(chosen)
        return chosen

    def _workers(self, cases: int) -> int:
        useful = min(len(os.sched_getaffinity(0)), MOST_WORKERS, cases // CASES_PER_WORKER)
        return (self._plan.jobs or useful) if self._target.profile.parallel else 1

    def _receive(self, node: str, found: Findings) -> None:
        """A HarnessError from here ends the run."""
        result = replace(found.result, rerun=self._rerun(self._cases[node]))
        self._findings[node] = replace(found, result=result)
        if found.fatal:
            raise HarnessError(result.message)
        try:
            if self._baseline and found.build:
                self._baseline.check_subject(found.build)
        except HarnessError:
            self._baseline = None
            raise
        # An invariant's verdict is known only once every other case has run.
        if result.contract not in INVARIANTS:
            self._progress(self._accepted(result, complete=False))

    def _rerun(self, case: Case) -> str:
        options = self._plan.options
        flags = {"--target": options.target, "--variant": options.variant, "--codex": options.codex}
        flags |= {"--isolation": options.isolation if options.isolation != RunOptions.isolation else None}
        words = [word for flag, value in flags.items() if value for word in (flag, value)]
        return shlex.join(["codex-compat", "verify", *words, "-k", case.key])

    def _accepted(self, result: Result, *, complete: bool) -> Result:
        return self._baseline.judge(result, complete=complete) if self._baseline else result

    def _results(self, chosen: set[str]) -> tuple[Result, ...]:
        profile, sightings = self._target.profile, invariant_sightings(self._findings.values())
        complete = all(
            node in self._findings or case.unclaimed(profile) for node, case in self._cases.items()
        )
        results = []
        for node, case in self._cases.items():
            if node in self._findings:
                result = self._findings[node].result
            else:
                why = "The run ended first." if node in chosen else "Not selected."
                result = verdicts.unsupported(case, profile) or verdicts.not_run(case, why)
            if case.contract in INVARIANTS and case.transport:
                result = verdicts.of_invariant(
                    result, sightings.get((case.contract, case.client, case.transport))
                )
            results.append(self._accepted(result, complete=complete))
        return (*results, *(self._baseline.orphans(results) if self._baseline else ()))


def contracts_digest() -> str:
    """Over all that decides what a run checks."""
    folders = {
        "built-in": package_folder(CONTRACTS_PACKAGE),
        "invariants": package_folder("codex_compat.scenario.invariants"),
    }
    files = {
        f"{kind}/{name}": path
        for kind, folder in folders.items()
        for name, path in files_under(folder).items()
    }
    return digest_of_files(files | {f"user/{name}": path for name, path in discovery.user_files().items()})
