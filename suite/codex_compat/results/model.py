"""What a run found: the model behind report.json."""

from typing import Literal

from msgspec import Struct

from codex_compat.results.failures import Failure, Severity
from codex_compat.results.problems import Answer, Problem

Verdict = Literal["pass", "fail", "known-failure", "unsupported", "not-run", "error"]
ClientKind = Literal["codex", "scripted"]
Transport = Literal["http", "websocket"]

# Just over the 60 s after which nginx, and most load balancers, give up by default.
SILENCE_SECONDS = 65.0


def case_label(contract: str, client: str, transport: str | None) -> str:
    return f"{contract} [{client}, {transport}]" if transport else f"{contract} [{client}]"


class Moment(Struct, frozen=True, gc=False, omit_defaults=True):
    """One line of a case's timeline."""

    seconds: float
    source: str  # "client", "subject" or a provider's name
    target: str
    summary: str
    # The step at which the case's failure showed.
    deciding: bool = False


class Listed(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One failure that a baseline accepts of one case."""

    reason: str
    code: str = ""
    place: str = ""
    # The worst that is accepted.
    severity: Severity = "critical"
    # For a changed value, what each value that was sent may become.
    became: dict[str, str] = {}
    # A baseline of format 1 has this message in place of all the above.
    way: str = ""

    @property
    def name(self) -> str:
        return self.way or f"{self.code} {self.place}".strip()


class Result(Struct, frozen=True, kw_only=True):
    """The verdict on one case: a contract with one client on one transport."""

    contract: str
    verdict: Verdict
    client: ClientKind
    transport: Transport | None
    seconds: float = 0.0
    message: str = ""
    claim: str = ""
    # The rules of the docs that the contract checks.
    rules: tuple[str, ...] = ()
    level: Literal["P", "R"] = "P"
    # An invariant is judged on the traffic of all other cases, so a partial run sees only part of it.
    invariant: bool = False
    failures: tuple[Failure, ...] = ()
    # The distinct messages of those failures.
    ways: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()
    seen: tuple[str, ...] = ()
    timeline: tuple[Moment, ...] = ()
    # What was observed without being judged, such as {"foreign state": "restored"}.
    notes: dict[str, str] = {}
    # A folder, relative to the report.
    evidence: str | None = None
    rerun: str = ""
    # How long the provider was to stay silent, in a case that waits that out.
    silence_seconds: float | None = None
    # The capabilities that an unsupported case lacks.
    unclaimed: tuple[str, ...] = ()
    # False for an unsupported case whose feature Codex would not use here. Its feature can be verified without it.
    applies: bool = True
    # The id of the problem that stopped a failed case before its own claim was put to the test.
    blocked_by: str | None = None
    # What the run's baseline lists for this case.
    listed: tuple[Listed, ...] = ()
    # The same as text: each way, with its reason.
    known: dict[str, str] = {}
    # The listed ways that no longer occur.
    stale: tuple[str, ...] = ()
    # The verdict before the baseline was applied, if it lists this case.
    observed: Verdict | None = None

    @property
    def feature(self) -> str:
        return self.contract.partition(".")[0]

    @property
    def label(self) -> str:
        return case_label(self.contract, self.client, self.transport)

    @property
    def passed_short_silence(self) -> bool:
        """Such a pass verifies nothing."""
        return self.verdict == "pass" and (self.silence_seconds or SILENCE_SECONDS) < SILENCE_SECONDS

    @property
    def key(self) -> str:
        """The label as one word, as `-k` takes it."""
        return ":".join(filter(None, (self.contract, self.client, self.transport)))


class SubjectBuild(Struct, frozen=True, kw_only=True):
    """Which build of which subject was tested. None means that it could not be told."""

    name: str
    kind: Literal["gateway", "host"] = "gateway"
    variant: str | None = None
    version: str | None = None
    commit: str | None = None
    dirty: bool | None = None
    artifact_sha256: str | None = None
    # Covers all the subject's code. Only two runs with the same fingerprint are known to be of one build.
    fingerprint: str | None = None
    profile_sha256: str | None = None
    capabilities: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.name, self.variant and f"({self.variant})", self.version)))


class Isolation(Struct, frozen=True, kw_only=True):
    backend: str
    # False where the subject ran outside the sandbox, as in attach mode.
    subject_isolated: bool = True


class Report(Struct, frozen=True, kw_only=True):
    """One run. `results` lists every case that applies to the subject, those that did not run included."""

    format: Literal[1] = 1
    generator: str = "codex-compat"
    started: str  # ISO 8601, UTC
    seconds: float
    suite_version: str
    codex_version: str
    contracts_sha256: str
    subject: SubjectBuild
    isolation: Isolation
    selection: str | None = None  # the -k expression
    shard: str | None = None  # such as "2/3"
    interrupted: bool = False
    # With --snapshot-update the subject's own output was the standard, so the run is no evidence.
    snapshots_updated: bool = False
    # Why the run as a whole could not go on.
    error: str | None = None
    # Milder failures are reported, and do not fail the run.
    fail_on: Severity = "minor"
    # These two follow from the results. Problems are listed worst first.
    answer: Answer = Answer()
    problems: tuple[Problem, ...] = ()
    results: tuple[Result, ...]
