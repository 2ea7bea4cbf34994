"""One `verify` run: plan the cases, have them played, and sum up."""

import difflib
import random
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as replace_field
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from codex_compat import __version__
from codex_compat.codex_binary import find_codex
from codex_compat.errors import HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE, package_folder
from codex_compat.profiles.capabilities import CAPABILITIES
from codex_compat.profiles.loading import load_target
from codex_compat.profiles.model import PROVIDER_NAMES, Profile
from codex_compat.profiles.placeholders import caller_secrets
from codex_compat.reporting.baseline import Baseline
from codex_compat.reporting.text import listed
from codex_compat.results.model import Isolation, Report, Result
from codex_compat.runner import discovery, own_files
from codex_compat.runner.session import Session
from codex_compat.scenario import invariants, verdicts
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import keeper_class
from codex_compat.scenario.findings import Findings, invariant_sightings, not_established
from codex_compat.scenario.invariants import transparency
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.redaction import Redactor
from codex_compat.subjects.build import declared_build
from codex_compat.subjects.digests import digest_of_files, files_under
from codex_compat.verify.interrupts import interruptible
from codex_compat.verify.output import rerun_folder
from codex_compat.verify.selection import check_words, matcher, parse_shard
from codex_compat.verify.waiting import waiting

PROGRESS_SECONDS = 10
MOST_NAMED_WAITS = 3
# A case of these rules that fails tends to wait out its deadline. They go first, so that the rest runs meanwhile.
WAITING_RULES = frozenset(
    {"streams", "broken-streams", "cancelling", "steering", "mishaps", "wear", "websocket"}
)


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
    """Making one changes no file, and refuses whatever can be refused before the subject starts."""

    def __init__(
        self, plan: Plan, progress: Callable[[Result], None], tell: Callable[[str], None] = lambda line: None
    ) -> None:
        self._plan = plan
        self._progress = progress
        self._tell, self._told_at = tell, time.monotonic()
        self._target = load_target(plan.options.target, plan.options.variant)
        self._baseline = plan.baseline
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._codex = find_codex(plan.options.codex)
        own_folders = own_files.own_folders(self._target)
        self._contracts = discovery.discover(*own_folders)
        self._digest = contracts_digest(own_folders)
        found, profile = self._contracts.cases.items(), self._target.profile
        self._cases = {
            node: case
            for node, case in found
            if case.subject_kind == profile.kind and case.fits_protocols(profile)
        }
        self._refuse_misspelt_needs()
        idle = check_words(plan.selection, [case.key for _, case in found])
        # What the user should know about the choice of cases.
        self.notices = [f"In -k, '{word}' matches no case, so it leaves none out." for word in idle]
        self.notices += self._left_out()
        self._chosen = self._choose()
        self._findings: dict[str, Findings] = {}
        self._rerun_out: Path | None = None

    def execute(self, out: Path | None = None) -> Report:
        """`out` takes the evidence."""
        plan, profile, codex, chosen = self._plan, self._target.profile, self._codex, self._chosen
        options = replace_field(plan.options, out=str(out.resolve())) if out else plan.options
        self._rerun_out = out and rerun_folder(out, plan.selection)
        error, interrupted = None, False
        try:
            if chosen:
                with interruptible():
                    keeper_class(profile).install(self._target)
                    self._play(options)
        except KeyboardInterrupt:
            interrupted = True
        except HarnessError as cause:
            error = Redactor(caller_secrets(profile)).text(str(cause))
        results = self._results(set(chosen))
        for result in results:
            if result.invariant and result.verdict not in ("not-run", "unsupported"):
                self._progress(result)
        facts = next((found for found in self._findings.values() if found.build), None)
        return Report(
            started=self._started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self._clock, 2),
            suite_version=__version__,
            codex_version=(facts and facts.codex_version) or codex.version or "unknown",
            contracts_sha256=self._digest,
            subject=(facts and facts.build) or declared_build(self._target),
            isolation=Isolation(
                backend=profile.isolation(plan.options.isolation), subject_isolated=profile.subject_isolated
            ),
            selection=plan.selection,
            shard=plan.shard,
            interrupted=interrupted,
            snapshots_updated=plan.update_snapshots,
            error=error,
            results=results,
        )

    def _play(self, options: RunOptions) -> None:
        waits = [node for node in self._chosen if self._cases[node].waits]
        others = [node for node in self._chosen if node not in waits]
        # Where only one instance of the subject may run, the silence comes after the rest.
        beside, after = (waits, []) if self._target.profile.parallel else ([], waits)
        with waiting(self._contracts, beside, options, self._receive, self._watch):
            if others:
                session = Session(self._contracts, others, self._receive, self._watch)
                jobs = self._plan.jobs if self._target.profile.parallel else 1
                session.play(options, jobs, update_snapshots=self._plan.update_snapshots)
        with waiting(self._contracts, after, options, self._receive, self._watch):
            pass

    def _choose(self) -> list[str]:
        """The pytest ids of the cases to play, in order."""
        plan, profile = self._plan, self._target.profile
        wanted = matcher(plan.selection, [case.key for case in self._cases.values()])
        if not any(wanted(case.key) for case in self._cases.values()):
            raise HarnessError(f"-k '{plan.selection}' matches no case for {_kind_of(profile)}.")
        shard, shards = parse_shard(plan.shard)
        chosen = [
            node for node, case in self._cases.items() if wanted(case.key) and not case.unclaimed(profile)
        ]
        chosen = chosen[shard::shards]
        chosen.sort(key=lambda node: WAITING_RULES.isdisjoint(self._cases[node].rules))
        if plan.shuffle_seed is not None:
            random.Random(plan.shuffle_seed).shuffle(chosen)
        return chosen

    def _refuse_misspelt_needs(self) -> None:
        """No profile would ever claim such a capability, so its contract would never run."""
        known = CAPABILITIES[self._target.profile.kind]
        for case in self._cases.values():
            for need in set(case.unclaimed(self._target.profile)) - set(known):
                for meant in difflib.get_close_matches(need.lower(), known, n=1, cutoff=0.88):
                    raise HarnessError(
                        f"{case.contract} needs '{need}'. Write '{meant}', or claim it in `own_capabilities`."
                    )

    def _left_out(self) -> list[str]:
        built_in, contracts = package_folder(CONTRACTS_PACKAGE), self._contracts
        others = {
            f"{case.contract} is for a {case.subject_kind}, so it is left out."
            if case.subject_kind != self._target.profile.kind
            else f"{case.contract} does not apply to {_kind_of(self._target.profile)}, so it is left out."
            for node, case in contracts.cases.items()
            if node not in self._cases and not contracts.files[node].is_relative_to(built_in)
        }
        return sorted(others)

    def _watch(self, running: Mapping[str, float]) -> None:
        """Now and then, say how far the run is, so that a long wait never looks like a hang."""
        if time.monotonic() - self._told_at < PROGRESS_SECONDS:
            return
        self._told_at = time.monotonic()
        slowest = sorted(running, key=running.__getitem__, reverse=True)
        waits = [
            f"{self._cases[node].label} ({running[node]:.0f} s)" for node in slowest if running[node] >= 2
        ]
        waiting_for = f"; waiting for {listed(waits, MOST_NAMED_WAITS)}" if waits else ""
        self._tell(f"... {len(self._findings)} of {len(self._chosen)} cases played{waiting_for}")

    def _receive(self, node: str, found: Findings) -> None:
        """A HarnessError from here ends the run."""
        result = replace(found.result, rerun=self._rerun(self._cases[node]))
        self._findings[node] = replace(found, result=result)
        if found.fatal:
            raise HarnessError(result.message)
        if found.build and any(it.build not in (None, found.build) for it in self._findings.values()):
            raise HarnessError("The workers started different builds. Run again, and let the build rest.")
        # An invariant's verdict is known only once every other case has run.
        if result.contract not in invariants.IDS:
            self._progress(self._accepted(node, result, complete=False))

    def _rerun(self, case: Case) -> str:
        words = self._plan.options.as_flags() + (["--out", str(self._rerun_out)] if self._rerun_out else [])
        if case.waits and (silence := self._plan.options.silence) != RunOptions.silence:
            words += ["--silence", f"{silence:g}"]
        return shlex.join(["codex-compat", "verify", *words, "-k", case.key])

    def _accepted(self, node: str, result: Result, *, complete: bool) -> Result:
        if not self._baseline:
            return result
        violations = self._findings[node].violations.values() if node in self._findings else ()
        witnessed = [each for found in violations for each in found]
        return self._baseline.judge(result, complete=complete, witnessed=witnessed)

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
            if case.contract in invariants.IDS:
                result = verdicts.of_invariant(
                    result, sightings.get((case.contract, case.client, case.transport or "http"))
                )
            if case.contract == transparency.ID and case.transport:
                noted = not_established(self._findings.values(), case.client, case.transport)
                result = verdicts.with_note(result, "not established", noted)
            results.append(self._accepted(node, result, complete=complete))
        return (*results, *(self._baseline.orphans(results) if self._baseline else ()))


def _kind_of(profile: Profile) -> str:
    spoken = " and ".join(dict.fromkeys(map(profile.protocol_of, PROVIDER_NAMES)))
    return "a host" if profile.kind == "host" else f"a gateway with the protocol {spoken}"


def contracts_digest(own_folders: Sequence[Path]) -> str:
    """Over all that decides what a run checks."""
    folders = {
        "built-in": package_folder(CONTRACTS_PACKAGE),
        "comparison": package_folder("codex_compat.comparison"),
        "surface": package_folder("codex_compat.surface"),
        "host invariants": package_folder("codex_compat.hosts.invariants"),
        "invariants": package_folder("codex_compat.scenario.invariants"),
    }
    files = {
        f"{kind}/{name}": path
        for kind, folder in folders.items()
        for name, path in files_under(folder).items()
    }
    for kind, folder in zip(("user", "user-here"), own_folders, strict=False):
        files |= {f"{kind}/{path.relative_to(folder)}": path for path in own_files.files_in(folder)}
    return digest_of_files(files)
