"""What is worth a try when a conversation is shrunk, besides leaving steps out."""

from collections.abc import Iterator

from msgspec.structs import replace

from codex_compat.explore.conversations import ASK, Step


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
