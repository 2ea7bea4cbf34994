"""The models behind record.json and attestation.json."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, Struct

from codex_compat.reporting.outcome import Feature
from codex_compat.results.model import ClientKind, Isolation, SubjectBuild, Transport, Verdict, case_label
from codex_compat.results.problems import Ability, Problem

Language = Literal["en", "zh"]
DesktopItem = Literal["desktop-catalog", "desktop-switch"]
Doubt = Literal["unsteady", "unfinished", "short-silence"]
Filled = Annotated[str, Meta(pattern=r"\S")]


class Attestation(Struct, frozen=True, kw_only=True):
    """A person's word on something that the suite cannot observe."""

    format: Literal[1] = 1
    item: DesktopItem
    outcome: Literal["works", "fails"]
    by: Filled
    date: date
    desktop_version: Filled
    subject: SubjectBuild
    # The run that named the build. An unidentified build is attested for this run alone.
    run: str | None = None
    note: str = ""
    # Each file's name and SHA-256.
    evidence: Annotated[dict[str, str], Meta(min_length=1)]


class RecordedRun(Struct, frozen=True, kw_only=True):
    """A run that the record draws on. Run N is kept in sources/run-N."""

    number: int
    started: str
    subject: SubjectBuild
    isolation: Isolation
    selection: str | None
    shard: str | None
    finished: bool
    # How its build, suite or contracts differ from the record's. If they do, it supports no claim.
    differs_in: tuple[str, ...]
    counts: dict[Verdict, int]


class Scenario(Struct, frozen=True, kw_only=True):
    """Where one case stands on the recorded build."""

    feature: str
    contract: str
    client: ClientKind
    transport: Transport | None
    level: Literal["P", "R"]
    verdict: Verdict
    run: int
    claim: str
    message: str
    # The baseline's reasons for a known failure.
    reasons: tuple[str, ...]
    # Why a pass does not count: the same build also failed the case, its run did not finish, or it was cut short.
    doubt: Doubt | None
    silence_seconds: float | None = None
    applies: bool = True

    @property
    def label(self) -> str:
        return case_label(self.contract, self.client, self.transport)


class Attempt(Struct, frozen=True, kw_only=True):
    run: int
    verdict: Verdict
    message: str
    # A folder, relative to the record.
    evidence: str | None


class FirstFailure(Struct, frozen=True, kw_only=True):
    case: str
    first: Attempt
    retests: tuple[Attempt, ...]


class RealItem(Struct, frozen=True, kw_only=True):
    """Something that synthetic providers cannot show. Only `live` verifies one; a person only attests."""

    id: str
    level: Literal["R", "U"]
    status: Literal["open", "verified", "failed", "attested", "attested-failing"]
    text: str
    run: int | None = None
    # What the run observed, such as the providers' hosts.
    notes: dict[str, str] = {}
    attestation: Attestation | None = None


class Record(Struct, frozen=True, kw_only=True):
    """What was proven about one build of one subject, with one Codex version."""

    format: Literal[1] = 1
    generator: str = "codex-compat"
    date: str  # ISO 8601, UTC
    language: Language
    subject: SubjectBuild
    suite_version: str
    codex_version: str
    contracts_sha256: str
    isolation: Isolation
    # Some case has no result from a finished run of this build.
    partial: bool
    counts: dict[Verdict, int]
    # What a Codex user can do through this build, and its problems, worst first. Their evidence is in sources/.
    abilities: tuple[Ability, ...] = ()
    problems: tuple[Problem, ...] = ()
    features: tuple[Feature, ...]
    real_environment: tuple[RealItem, ...]
    assumptions: tuple[str, ...]
    first_failures: tuple[FirstFailure, ...]
    runs: tuple[RecordedRun, ...]
    scenarios: tuple[Scenario, ...]
    # The SHA-256 of each other file of the record, and of this document without `sha256`.
    files: dict[str, str] = {}
    sha256: str = ""
