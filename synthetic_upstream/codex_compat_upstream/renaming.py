"""Which of the tools that a model is offered stands for which of the client's. A bridge may name them anyhow."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from codex_compat_upstream.tools import Tool

# Enough of a description to know it by, should its end be cut.
_OPENING = 80


def counterparts(declared: Iterable[Tool], offered: Sequence[Tool]) -> dict[Tool, Tool]:
    """By declared tool. The best likenesses are settled first, so a lost tool cannot take another's place."""
    found: dict[Tool, Tool] = {}
    free = {(tool.name, tool.description): tool for tool in offered if tool.kind != "hosted"}
    waiting = []
    for tool in declared:
        if not tool.namespace and (same := free.pop((tool.name, tool.description), None)):
            found[tool] = same
        elif tool.kind != "hosted":
            waiting.append(tool)
    words = {tool: "".join(tool.description.split()) for tool in (*waiting, *free.values())}
    likenesses = (
        (_likeness(tool, other, words[tool], words[other]), tool, other)
        for tool in waiting
        for other in free.values()
    )
    taken = set()
    for (alike, *_), tool, other in sorted(likenesses, key=lambda each: each[0], reverse=True):
        if alike and tool not in found and other not in taken:
            found[tool] = other
            taken.add(other)
    return found


def under_own_names(declared: Iterable[Tool], offered: Sequence[Tool]) -> dict[Tool, Tool]:
    """Each offered tool, by a copy of it that has the client's name."""
    newest = {(tool.namespace, tool.name): tool for tool in declared}
    origins = {other: tool for tool, other in counterparts(newest.values(), offered).items()}
    own = ((origins.get(tool, tool), tool) for tool in offered)
    return {replace(tool, name=origin.name, namespace=origin.namespace): tool for origin, tool in own}


def _likeness(tool: Tool, other: Tool, words: str, other_words: str) -> tuple[int, bool, bool, int]:
    described = bool(words) and words[:_OPENING] in other_words
    name, other_name = _letters(tool.name), _letters(other.name)
    named = name in other_name and (described or other_name.endswith(name))
    # With no description, only its parameters can tell a tool whose name is gone.
    shaped = not words and tool.properties.keys() == other.properties.keys()
    return (
        3 * described + (described and words in other_words) + 2 * named + shaped,
        _letters(tool.namespace) in other_name,
        tool.properties.keys() == other.properties.keys(),
        -abs(len(other_words) - len(words)) - abs(len(other_name) - len(name) - len(tool.namespace)),
    )


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
