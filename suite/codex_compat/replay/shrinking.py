"""Cutting a failing passage down: fewer steps, then fewer parts, then shorter values."""

import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import orjson
from msgspec.structs import replace

from codex_compat.recording.events import json_object
from codex_compat.replay.conversation import Conversation, Step, items_in
from codex_compat.replay.recorded_items import SEAL
from codex_compat.replay.sending import PASSTHROUGH, without
from codex_compat.replay.stand_ins import PICTURES, PROSE
from codex_compat.replay.tools import undeclared
from codex_compat.replay.trials import Trial, Trials
from codex_compat.reproducing.shrinking import shrunk
from codex_compat.reproducing.symptoms import Symptom

# While shrinking, a wait of this many seconds counts as a hang.
_PATIENCE = 3
_SHORT = 24
_SHORTEST_SEAL = 200
_OPTIONAL = (PASSTHROUGH, "phase", "annotations", "logprobs", "detail", "output_schema", "format")


async def cut_down(
    trials: Trials, trial: Trial, symptom: Symptom, seconds: float, *, within_items: bool
) -> Conversation:
    whole, already_undeclared = trial.conversation, undeclared(trial.conversation.steps)

    async def still_fails(steps: tuple[Step, ...]) -> bool:
        # A shorter conversation that no Codex would send could fail alike for another cause.
        if not (_starts_with_question(steps) and undeclared(steps) <= already_undeclared):
            return False
        return (await trials.quick(replace(whole, steps=steps), trial.transport, _PATIENCE)).shows(
            symptom
        ) is not None

    until, steps = time.monotonic() + seconds, whole.steps
    steps = await shrunk(steps, still_fails, _fewer_requests, seconds)
    if within_items:
        for index in range(len(steps)):
            steps = await _plainest(steps, index, still_fails, until - time.monotonic())
        steps = await shrunk(steps, still_fails, _fewer_requests, until - time.monotonic())
    return replace(whole, steps=steps)


def _starts_with_question(steps: tuple[Step, ...]) -> bool:
    """Each request has something of the user's to answer, and there is one."""
    asked = False
    for step in steps:
        if step.asks and not asked:
            return False
        said = any(item.get("role") == "user" or item["type"] == "agent_message" for item in items_in([step]))
        asked = (asked or said) and step.name != "forget"
    return any(step.asks for step in steps)


def _fewer_requests(steps: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    for index, step in enumerate(steps):
        others: list[tuple[Step, ...]] = []
        if step.asks and step.name != "leave_unanswered":
            others.append((Step("leave_unanswered", line=step.line),))
        if step.name == "answer" and len(items := step.arguments) > 1:
            others += ((replace(step, arguments=items[:at] + items[at + 1 :]),) for at in range(len(items)))
        yield from ((*steps[:index], *other, *steps[index + 1 :]) for other in others)


async def _plainest(
    steps: tuple[Step, ...],
    index: int,
    still_fails: Callable[[tuple[Step, ...]], Awaitable[bool]],
    seconds: float,
) -> tuple[Step, ...]:
    """One step alone, so that what was found to matter in the others is not tried again."""
    before, after = steps[:index], steps[index + 1 :]
    plain = await shrunk(
        (steps[index],), lambda it: still_fails((*before, *it, *after)), _plainer_step, seconds
    )
    return (*before, *plain, *after)


def _plainer_step(alone: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    [step] = alone
    for index, argument in enumerate(step.arguments):
        for other in _plainer(argument, ""):
            yield (replace(step, arguments=(*step.arguments[:index], other, *step.arguments[index + 1 :])),)


def _plainer(value: Any, key: str) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from (without(value, name) for name in _OPTIONAL if name in value and key != "properties")
        if value.get("properties") and key == "parameters":
            yield {"type": "object", "properties": {}}
        for name, part in value.items():
            yield from (value | {name: other} for other in _plainer(part, name))
    elif isinstance(value, list):
        if len(value) > 1 and key in ("content", "output", "summary", "tools"):
            yield from (value[: len(value) // 2], value[len(value) // 2 :])
            yield from (value[:at] + value[at + 1 :] for at in range(len(value)))
        for index, part in enumerate(value):
            yield from ([*value[:index], other, *value[index + 1 :]] for other in _plainer(part, key))
    elif key == SEAL and type(value) is int and value > _SHORTEST_SEAL:
        yield from (_SHORTEST_SEAL, max(_SHORTEST_SEAL, value // 2))
    elif isinstance(value, str):
        yield from _shorter(value, key)


def _shorter(text: str, key: str) -> Iterator[str]:
    if key == "arguments" and (arguments := json_object(text)):
        plainer = [without(arguments, name) for name in arguments]
        plainer += (
            arguments | {name: it} for name, part in arguments.items() for it in _plainer(part, "text")
        )
        yield from (orjson.dumps(each).decode() for each in plainer)
    elif key == "image_url":
        smallest = (f"data:{kind};base64,{data}" for kind, data in PICTURES.items() if kind in text[:20])
        yield from (each for each in smallest if len(each) < len(text))
    elif key in PROSE and key != "definition" and len(text) > _SHORT:
        half, quarter = len(text) // 2, len(text) // 4
        pieces = (
            text[:_SHORT],
            text[:half],
            text[half:],
            text[quarter : quarter + half],
            text[:-quarter],
            text[quarter:],
        )
        yield from (piece for piece in pieces if piece.strip())
        # Where only the length matters, the contract can say so in one line.
        if len(text) > 200 and text != "x" * len(text):
            yield "x" * len(text)
