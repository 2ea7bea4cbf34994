"""What a run's failures come to: their causes, and what a Codex user can do."""

from typing import Literal

from msgspec import Struct

from codex_compat.results.failures import Failure, Severity


class Problem(Struct, frozen=True, kw_only=True):
    """The failures that have one cause."""

    # Its name in links and in `blocked_by`.
    id: str
    title: str
    severity: Severity
    # Every case that it keeps from passing.
    cases: tuple[str, ...]
    # Those of them that it stopped before their own claim was put to the test.
    blocked: tuple[str, ...] = ()
    # What a Codex user suffers, and where such a fault usually lies.
    harm: str
    look: str
    # One for each code and place, the most telling first. `seen_in` is left to the results.
    failures: tuple[Failure, ...]
    # The case that shows it best, with that case's command and evidence.
    example: str
    rerun: str = ""
    evidence: str | None = None
    # Whether the baseline accepts all of it, and the reasons for as much as it accepts.
    known: bool = False
    reasons: tuple[str, ...] = ()


class Ability(Struct, frozen=True, kw_only=True):
    """Something that a Codex user wants to do, and whether the run shows that they can."""

    text: str
    # "mostly" is yes but for minor problems. "unclaimed" and "unknown" were not put to the test, or not wholly.
    standing: Literal["yes", "mostly", "no", "unclaimed", "unknown"]
    remark: str = ""
    # The ids of the problems in its way.
    problems: tuple[str, ...] = ()


class Offer(Struct, frozen=True, kw_only=True):
    """What claiming a capability would add to the run."""

    capability: str
    cases: int
    text: str


class Answer(Struct, frozen=True, kw_only=True):
    abilities: tuple[Ability, ...] = ()
    unproven: tuple[str, ...] = ()
    offers: tuple[Offer, ...] = ()
