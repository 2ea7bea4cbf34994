"""Pure decisions about conversation items: what is history, and how it replaces a seal."""

from collections.abc import Callable, Iterable
from typing import Any

from codex_compat_reference.gateway.wire import COMPACTIONS, Json, seal_of

# Codex sends these in the user's name, and sends them anew after each compaction.
_CONTEXT_OPENINGS = (
    "<environment_context>",
    "<user_instructions>",
    "<recommended_plugins>",
    "# AGENTS.md instructions",
)
_SETTINGS = ("additional_tools", "configuration_update")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
# A provider ties the ids of these to the reasoning that came before them.
_TIED_TO_REASONING = ("message", "function_call", "custom_tool_call")


def kind_of(item: Json) -> Any:
    return item.get("type", "message")


def seal_in(item: Json) -> str | None:
    seal = seal_of(kind_of(item), item.get("id"), item.get("encrypted_content"))
    return seal if isinstance(seal, str) else None


def compaction_seal(item: Json) -> str | None:
    return seal_in(item) if kind_of(item) in COMPACTIONS else None


def is_instruction(item: Json) -> bool:
    if item.get("role") in ("developer", "system") or kind_of(item) in _SETTINGS:
        return True
    if item.get("role") != "user" or _typed_by_user(item):
        return False
    return any(text.startswith(_CONTEXT_OPENINGS) for text in _texts(item))


def is_history(item: Json) -> bool:
    """Instructions are left out because the request has newer ones; reasoning, because it is sealed."""
    return not is_instruction(item) and kind_of(item) not in ("reasoning", "compaction_trigger")


def is_question(item: Json) -> bool:
    if _labels(item):
        return _typed_by_user(item)
    return item.get("role") == "user" and not is_instruction(item)


def absent_from(source: Iterable[Json], items: Iterable[Json]) -> list[Json]:
    known = {name for item in source for name in _names(item)}
    return [item for item in items if known.isdisjoint(_names(item))]


def splice(items: list[Json], at: int, source: list[Json]) -> list[Json]:
    """Put `source` in place of the seal at `at`, and of the copies of it that Codex kept before the seal."""
    before = absent_from(source, items[:at])
    return [*before, *source, *items[at + 1 :]]


def paired(items: list[Json]) -> list[Json]:
    """Without calls that never got a result, and results whose call is gone."""
    calls = {str(item.get("call_id")) for item in items if kind_of(item) in _CALLS}
    results = {str(item.get("call_id")) for item in items if kind_of(item) in _RESULTS}
    lone = calls ^ results
    return [item for item in items if not _needs_partner(item) or str(item["call_id"]) not in lone]


def without_id(item: Json) -> Json:
    if kind_of(item) not in _TIED_TO_REASONING or item.get("role", "assistant") != "assistant":
        return item
    return {name: value for name, value in item.items() if name != "id"}


def without_reasoning(items: list[Json], is_foreign: Callable[[str], bool]) -> list[Json]:
    kept = []
    orphaned = False
    for item in items:
        if kind_of(item) == "reasoning":
            seal = seal_in(item)
            orphaned = seal is not None and is_foreign(seal)
            if orphaned:
                continue
        elif item.get("role") == "user":
            orphaned = False
        kept.append(without_id(item) if orphaned else item)
    return kept


def _needs_partner(item: Json) -> bool:
    client_side = bool(item.get("call_id")) and item.get("execution") != "server"
    return client_side and kind_of(item) in _CALLS + _RESULTS


def _names(item: Json) -> list[tuple[object, ...]]:
    """Ways to know an item again: Codex may shorten a kept message, and a provider may give it a new id."""
    names: list[tuple[object, ...]] = [("id", str(item["id"]))] if item.get("id") else []
    if kind_of(item) == "message":
        names.append((str(item.get("role")), *_texts(item)))
    elif mark := item.get("call_id") or seal_in(item):
        names.append((str(kind_of(item)), str(mark)))
    return names


def _texts(item: Json) -> list[str]:
    content = item.get("content")
    if not isinstance(content, list):
        return [str(content)]
    return [str(part.get("text", part.get("image_url"))) for part in content if isinstance(part, dict)]


def _labels(item: Json) -> list[str]:
    """Codex labels the parts of a message by origin, such as "user.text"."""
    metadata = item.get("internal_chat_message_metadata_passthrough")
    labels = metadata.get("content_item_kinds") if isinstance(metadata, dict) else None
    return list(map(str, labels)) if isinstance(labels, list) else []


def _typed_by_user(item: Json) -> bool:
    return any(label.startswith("user.") for label in _labels(item))
