"""A failing passage as a contract that a user can keep."""

from collections.abc import Sequence
from typing import Any

from codex_compat.replay.conversation import Conversation, Step
from codex_compat.reporting.text import counted
from codex_compat.reproducing.contracts import closing_lines, literal, opening_lines
from codex_compat.reproducing.symptoms import Symptom
from codex_compat.results.model import Transport

_WIDTH = 110


def claim_of(conversation: Conversation) -> str:
    return f"This recorded conversation of {counted(conversation.requests, 'request')} goes through unharmed."


def contract_source(
    contract: str, conversation: Conversation, transports: Sequence[Transport], symptom: Symptom
) -> str:
    settings = [conversation.shape, *filter(None, [conversation.child])]
    origin = ("codex-compat replay", "codex_compat.api", "Replay", "scripted: Scripted")
    lines = [
        *opening_lines(contract, transports, claim_of(conversation), *origin),
        f"    replay = Replay(scenario, {', '.join(map(literal, settings))})",
        *map(_call, conversation.steps),
        *closing_lines(symptom),
    ]
    return "\n".join([*lines, ""])


def _call(step: Step) -> str:
    opening = f"    {'await ' * step.asks}replay.{step.name}("
    return _enclosed(opening, [_source(each, 8) for each in step.arguments], ")", 4, 0)


def _source(value: Any, indent: int) -> str:
    if isinstance(value, dict):
        parts = [f"{literal(key)}: {_source(part, indent + 4)}" for key, part in value.items()]
        return _enclosed("{", parts, "}", indent, indent + 12)
    if isinstance(value, list):
        return _enclosed("[", [_source(part, indent + 4) for part in value], "]", indent, indent + 12)
    if not isinstance(value, str):
        return repr(value)
    return (
        f"{literal(value[0])} * {len(value)}"
        if len(value) > _WIDTH and not value.strip(value[0])
        else literal(value)
    )


def _enclosed(opening: str, parts: Sequence[str], closing: str, indent: int, taken: int) -> str:
    """On one line if it fits beside the `taken` columns, and else with a line for each part."""
    line = f"{opening}{', '.join(parts)}{closing}"
    if "\n" not in line and taken + len(line) <= _WIDTH:
        return line
    return "".join(
        [opening, *(f"\n{' ' * (indent + 4)}{part}," for part in parts), f"\n{' ' * indent}{closing}"]
    )
