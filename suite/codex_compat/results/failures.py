"""A failure as data. Its code and place identify it; its words may change."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

Severity = Literal["critical", "major", "minor"]
# Worst first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
# The code of a plain `assert`, and of a `Broken` that names none.
UNNAMED = "claim-broken"


class Kind(Struct, frozen=True, forbid_unknown_fields=True):
    """What all failures with one code have in common."""

    severity: Severity
    title: str
    harm: str
    look: str
    # The rest is for grouping into problems. One code has one cause, unless each place is a cause of its own.
    by_place: bool = False
    # It says how a story ended, and not why, so any cause that is found names the problem.
    vague: bool = False
    # The codes, and the parts of a request or answer, whose faults often lead to it.
    follows: tuple[str, ...] = ()


class Failure(Struct, frozen=True, kw_only=True):
    code: str
    # A path, header, route or marker, free of ids, ports and times.
    place: str = ""
    severity: Severity
    # One sentence.
    message: str
    sent: str = ""
    arrived: str = ""
    # What a Codex user suffers, where the check knows more than the code's kind does.
    harm: str = ""
    # It happened while the story was being set up, so the case's own claim was not put to the test.
    premise: bool = False
    # For an invariant, the cases whose traffic showed it.
    seen_in: tuple[str, ...] = ()
    # The reason for which the run's baseline accepts it.
    known: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        return self.code, self.place


def rank(severity: Severity) -> int:
    """0 for the worst."""
    return SEVERITIES.index(severity)


@cache
def kinds() -> dict[str, Kind]:
    table = tomllib.loads(Path(__file__).with_name("codes.toml").read_text(encoding="utf-8"))
    return msgspec.convert(table, dict[str, Kind])


def kind_of(code: str) -> Kind:
    """A user's contract may have codes of its own."""
    return kinds().get(code) or kinds()[UNNAMED]


def failure(
    code: str,
    message: str,
    *,
    place: str = "",
    sent: object = "",
    arrived: object = "",
    severity: Severity | None = None,
    harm: str = "",
) -> Failure:
    if severity not in (None, *SEVERITIES):
        raise ValueError(f"A severity is one of {', '.join(SEVERITIES)}, not {severity!r}.")
    return Failure(
        code=code,
        place=place,
        severity=severity or kind_of(code).severity,
        message=message,
        sent=str(sent),
        arrived=str(arrived),
        harm=harm,
    )
