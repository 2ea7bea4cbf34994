"""A request in the terms that both other protocols share."""

from dataclasses import dataclass, field
from typing import Any

from codex_compat_reference.gateway.bridge.tools import Toolbox
from codex_compat_reference.gateway.wire import Json

# What a provider has refused in one thread, by name, so that later requests do without it.
Concessions = dict[str, Any]


@dataclass(frozen=True)
class Image:
    url: str


Content = list[str | Image]


@dataclass(frozen=True)
class Thought:
    """What the stream's reader sealed for the request's writer."""

    state: Json


@dataclass(frozen=True)
class Call:
    id: str
    id_at_codex: str
    name: str
    # The text of a JSON object.
    arguments: str


@dataclass(frozen=True)
class Result:
    call_id: str
    content: Content


@dataclass(frozen=True)
class User:
    content: Content


@dataclass(eq=False)
class Step:
    """One answer of the model, with a result for each of its calls."""

    parts: list[str | Thought | Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)


@dataclass(frozen=True)
class Prompt:
    """Its turns start with the user, and end with the user or with results. None of them is blank."""

    model: str
    instructions: str
    turns: list[User | Step]
    tools: Toolbox
    # "auto", "none" or "required"; with the last, perhaps the one function that is to be called.
    tool_choice: str
    chosen_tool: str | None
    parallel_calls: bool | None
    # "low", "medium" or "high", which every provider with such a setting knows.
    effort: str | None
    output_format: Json | None
    max_tokens: int | None
    sampling: dict[str, float]
    service_tier: str | None
    # The answer is to become a compaction item.
    compacts: bool
