"""A recorded conversation as plain data: the calls that a `Replay` makes, in order."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import orjson
from msgspec import Struct

from codex_compat_upstream.replies import Json

# Where Codex puts what it offers the model. With "lite", tools and instructions are input items. With "full",
# the tools are a field. With "old", the instructions are one too.
Shape = Literal["lite", "full", "old"]
# The methods of `Replay`.
Name = Literal[
    "add", "configure", "forget", "answer", "leave_unanswered", "interrupt", "compact", "summarise"
]
REQUESTS: tuple[Name, ...] = ("answer", "leave_unanswered", "interrupt", "compact", "summarise")


class Step(Struct, frozen=True):
    name: Name
    arguments: tuple[Any, ...] = ()
    # Its line in the rollout that was given. 0 for one from a base file, or that no line holds.
    line: int = 0

    @property
    def asks(self) -> bool:
        return self.name in REQUESTS

    @property
    def kept(self) -> tuple[Json, ...]:
        """The items that it adds to the history."""
        return self.arguments if self.name in ("add", "answer") else ()

    @property
    def size(self) -> int:
        return len(orjson.dumps(self.arguments))


class Conversation(Struct, frozen=True):
    steps: tuple[Step, ...]
    shape: Shape = "lite"
    # What the header `x-openai-subagent` says of a child thread.
    child: str = ""

    @property
    def requests(self) -> int:
        return sum(step.asks for step in self.steps)


def items_in(steps: Iterable[Step]) -> Iterator[Json]:
    return (item for step in steps for item in step.kept)
