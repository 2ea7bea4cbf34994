"""A conversation as plain data."""

from collections.abc import Container, Sequence

from msgspec import Struct

from codex_compat.results.model import ClientKind, Transport

Options = dict[str, str | int | bool]
# The plainest step. Every repertoire has it.
ASK = "ask"


class Step(Struct, frozen=True):
    """A call of the method `name` of whoever acts the conversation out. Options that are not set are left out."""

    name: str
    options: Options = {}
    thread: int = 1

    @property
    def arguments(self) -> Options:
        return self.options | ({"thread": self.thread} if self.thread != 1 else {})

    def __str__(self) -> str:
        written = (
            f'{key}="{it}"' if isinstance(it, str) else f"{key}={it}" for key, it in self.arguments.items()
        )
        return f"{self.name}({', '.join(written)})"


class Conversation(Struct, frozen=True):
    steps: tuple[Step, ...]
    client: ClientKind
    transport: Transport | None

    def __str__(self) -> str:
        return ", ".join(str(step).removesuffix("()") for step in self.steps)


def positions(
    pattern: Sequence[Step], steps: Sequence[Step], asking: Container[str], shared: Container[str]
) -> list[int]:
    """Where `steps` go through `pattern`, with others between; empty if they do not.

    Any of the `asking` steps stands for a plain question, and the `shared` ones belong to every thread.
    """
    several = len({step.thread for step in pattern if step.name not in shared}) > 1
    for thread in [None] if several else dict.fromkeys(step.thread for step in steps):
        found: list[int] = []
        for index, step in enumerate(steps):
            here = thread in (None, step.thread) or step.name in shared
            if here and len(found) < len(pattern) and _includes(step, pattern[len(found)], asking):
                found.append(index)
        if len(found) == len(pattern):
            return found
    return []


def _includes(step: Step, wanted: Step, asking: Container[str]) -> bool:
    named = step.name == wanted.name or (wanted.name == ASK and step.name in asking)
    return named and all(
        step.options.get(key) == value if isinstance(value, str) else key in step.options
        for key, value in wanted.options.items()
    )


def renumbered(steps: Sequence[Step]) -> tuple[Step, ...]:
    """With threads counted from 1, in the order in which they turn up."""
    numbers: dict[object, int] = {}

    def number(thread: object) -> int:
        return numbers.setdefault(thread, len(numbers) + 1)

    return tuple(
        Step(
            step.name,
            thread=number(step.thread),
            options={key: number(it) if key == "into" else it for key, it in step.options.items()},
        )
        for step in steps
    )
