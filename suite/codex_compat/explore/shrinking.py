"""Cutting a failing list of steps down to the fewest and plainest that still fail."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from codex_compat.explore.conversations import ASK, Step

T = TypeVar("T")


async def shrunk(
    failing: tuple[T, ...],
    still_fails: Callable[[tuple[T, ...]], Awaitable[bool]],
    plainer: Callable[[tuple[T, ...]], Iterable[tuple[T, ...]]],
    seconds: float,
) -> tuple[T, ...]:
    """No attempt begins after `seconds`. `plainer` gives whatever is worth a try besides leaving steps out."""
    until, tried = time.monotonic() + seconds, {repr(failing)}

    async def adopted(candidate: tuple[T, ...]) -> bool:
        nonlocal failing
        if not candidate or repr(candidate) in tried or time.monotonic() > until:
            return False
        tried.add(repr(candidate))
        if fails := await still_fails(candidate):
            failing = candidate
        return fails

    async def simplify() -> bool:
        for candidate in plainer(failing):
            if await adopted(candidate):
                return True
        return False

    while True:
        before, size = failing, max(len(failing) // 2, 1)
        while size:
            start = 0
            while start < len(failing):
                start += 0 if await adopted(failing[:start] + failing[start + size :]) else size
            size = size // 2 if size > 3 else size - 1
        while await simplify():
            pass
        if failing is before:
            return failing


def plainer_steps(steps: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    threads = list(dict.fromkeys(step.thread for step in steps))
    for thread in threads[1:]:
        merged = (replace(step, thread=threads[0]) if step.thread == thread else step for step in steps)
        yield tuple(step for step in merged if step.options.get("into") != thread)
    for index, step in enumerate(steps):
        for other in _plainer(step):
            yield (*steps[:index], other, *steps[index + 1 :])


def _plainer(step: Step) -> Iterator[Step]:
    yield Step(ASK, thread=step.thread)
    yield replace(step, options={key: value for key, value in step.options.items() if key == "into"})
    for key, value in step.options.items():
        if key != "into":
            yield replace(step, options={other: it for other, it in step.options.items() if other != key})
            yield from [replace(step, options=step.options | {key: 1})] * (type(value) is int and value > 1)
