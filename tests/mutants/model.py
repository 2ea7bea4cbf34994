"""A mutant is the reference with one fault, made by editing a temporary copy of its source."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Mutant:
    # The fault, in a few words.
    name: str
    # (file under codex_compat_reference, text that occurs exactly once, its replacement)
    edits: list[tuple[str, str, str]]
    # Each contract that must fail, with a regular expression that its message must hold.
    caught_by: dict[str, str]
    # A `-k` expression, for a fault that only some of those contracts' cases can meet.
    cases: str = ""
    # Keys to lay over the reference's profile, such as a short `deadline_seconds` for a fault that hangs.
    profile: dict = field(default_factory=dict)
