"""What a story has done to a host's conversations, and what the mirror held around each step."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, get_args

from codex_compat.hosts.driver import Entry, Limits, Outcome, Purpose, Setup
from codex_compat.hosts.messages import Message
from codex_compat_upstream.conversation import markers_in

TurnKind = Literal["turn", "heartbeat", "isolated turn", "side question"]
StepKind = Literal[
    TurnKind,
    "compaction",
    "cancel",
    "rewind",
    "branch switch",
    "speed",
    "instructions",
    "summary",
    "note",
]
TURNS = get_args(TurnKind)
CUTS = ("rewind", "branch switch")
SPOKEN = ("user", "assistant")
SUMMARIES = ("summary", "branch summary")

# The same long texts are read again after every step.
markers_of = lru_cache(maxsize=256)(markers_in)


def markers_among(entries: Iterable[Entry]) -> set[str]:
    return {marker for entry in entries for marker in markers_of(entry.text)}


@dataclass(frozen=True)
class Snapshot:
    """The mirror's selected branch, and its record of native compactions."""

    entries: list[Entry]
    compactions: list[str]
    # When the reading began, and when it ended.
    asked_at: float
    at: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class Chat:
    key: str
    purpose: Purpose
    # Conversations are counted from 1 in each case.
    number: int
    steps: list["Step"] = field(default_factory=list)
    # None where the mirror could not be read.
    first: Snapshot | None = None
    latest: Snapshot | None = None

    @property
    def threads(self) -> set[str]:
        return {start.thread for step in self.steps for start in step.starts}

    @property
    def idle(self) -> bool:
        return all(step.ended < math.inf for step in self.steps)


@dataclass(eq=False)
class Step:
    chat: Chat = field(repr=False)
    kind: StepKind
    # What was said or set, or the id of the entry to which a cut goes.
    text: str
    setup: Setup
    limits: Limits
    before: Snapshot | None
    after: Snapshot | None = None
    began: float = field(default_factory=time.monotonic)
    ended: float = math.inf
    # None if it never returned.
    outcome: Outcome | None = None
    # Each `turn/start` by which the host tried it.
    starts: list[Message] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return bool(self.outcome and self.outcome.ok)

    @property
    def markers(self) -> tuple[str, ...]:
        return () if self.kind in CUTS else markers_of(self.text)

    @property
    def earlier(self) -> list["Step"]:
        """The steps of its conversation that had ended when it began."""
        return [step for step in self.chat.steps if step.ended <= self.began]

    @property
    def beside(self) -> list["Step"]:
        """The steps of its conversation that may have changed the mirror between its two snapshots."""
        start, end = (self.before.asked_at if self.before else self.began), self.read_at
        return [it for it in self.chat.steps if it is not self and it.began < end and it.ended > start]

    @property
    def read_at(self) -> float:
        return self.after.at if self.after else self.ended

    def __str__(self) -> str:
        words = " ".join(self.markers[:4]) or self.text[:40]
        return f"{self.kind} {words}".strip() + f" in conversation {self.chat.number}"
