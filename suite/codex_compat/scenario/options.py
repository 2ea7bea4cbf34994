"""What a run is asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunOptions:
    target: str = "reference"
    variant: str | None = None
    codex: str | None = None
    isolation: str = "namespaces"
    keep: bool = False
    out: str | None = None
    scratch: str | None = None
