"""What conversations with one kind of subject are made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from codex_compat.reproducing.shrinking import SHRINK_SECONDS
from codex_compat.results.model import ClientKind, Transport

# For each option of a step, the values to draw from. One that is listed twice is twice as likely.
Choices = Mapping[str, Sequence[str | int | bool]]


@dataclass(frozen=True)
class Repertoire:
    # Has an async method for each step, which plays it and judges it.
    actor: Callable[[Any], object]
    # Where a contract imports the actor from, and the fixture by which it names each choice of client.
    module: str
    fixtures: Mapping[tuple[ClientKind, ...], str]
    steps: Mapping[str, Choices]
    # The steps that ask a question, those that belong to no thread, and those that restart the subject.
    asking: frozenset[str]
    shared: frozenset[str]
    costly: tuple[str, ...]
    # One conversation in this many has costly steps.
    costly_every: int
    # The client of nearly all conversations. If it is not Codex, Codex plays a few, and confirms findings.
    client: ClientKind
    transports: tuple[Transport | None, ...]
    # How long to wait before suspecting a hang. The profile's own deadline then confirms it.
    patience: float
    # The fixture from which the actor is made.
    given: Literal["scenario", "host"] = "scenario"
    # The step with which every conversation begins, and those that also come between any two others.
    opening: tuple[str, Choices] | None = None
    often: tuple[str, ...] = ()
    # How long one finding may be shrunk.
    shrink_seconds: float = SHRINK_SECONDS
