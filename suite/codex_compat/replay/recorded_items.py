"""From an item as a rollout holds it to one that a synthetic provider can give and take."""

import itertools
from typing import Any

import msgspec
from msgspec import Struct

from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.replies import Json
from codex_compat_upstream.responses.items import CALLS, COMPACTIONS, RESULTS
from codex_compat_upstream.responses.rules import ID_PREFIXES, MAX_ID_LENGTH

SEAL = "encrypted_content"
NOWHERE = "https://stand-in.invalid/file"
MAX_DEPTH = 64
_ADDRESSES = ("image_url", "file_url", "audio_url", "server_url")
_HOSTED_CALLS = ("web_search_call", "image_generation_call")
_CIPHERTEXT_START = "gAAAA"


class _Item(Struct, kw_only=True):
    id: str | None = None
    call_id: str | None = None
    namespace: str | None = None
    encrypted_content: str | None = None


class _Text(Struct):
    type: str
    text: str


class _Message(_Item):
    role: str
    content: list[Json]


class _Said(_Item):
    content: list[_Text]


class _Reasoning(_Item):
    summary: list[_Text]


class _FunctionCall(_Item):
    name: str
    arguments: str


class _CustomCall(_Item):
    name: str
    input: str


class _Output(_Item):
    output: str | list[Json]


class _Tools(_Item):
    tools: list[Json]


# The types that Codex sends, each with what must be in it.
FORMS: dict[str, type[_Item]] = {
    "message": _Message,
    "reasoning": _Reasoning,
    "function_call": _FunctionCall,
    "custom_tool_call": _CustomCall,
    **dict.fromkeys(("function_call_output", "custom_tool_call_output"), _Output),
    **dict.fromkeys(("additional_tools", "tool_search_output"), _Tools),
    **dict.fromkeys(("agent_message", "configuration_update", "local_shell_call", "tool_search_call"), _Item),
    **dict.fromkeys((*_HOSTED_CALLS, *COMPACTIONS), _Item),
}
_ROLES = ("user", "assistant", "developer", "system")


def is_models(item: Json) -> bool:
    """The provider wrote it, and not Codex."""
    hosted = item["type"] in _HOSTED_CALLS or item.get("execution") == "server"
    return hosted or item["type"] in (*CALLS, "reasoning") or item.get("role") == "assistant"


class RecordedItems:
    """Reads the items of one history, in order."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._call_ids: dict[str, str] = {}
        self._numbers = itertools.count(1)

    def read(self, recorded: object) -> Json | None:
        """None for one that is not known, or not in a known form."""
        if not isinstance(recorded, dict) or not _is_well_formed(recorded):
            return None
        if (item := harmless(recorded)) is None:
            return None
        if item["type"] in COMPACTIONS or (item["type"] == "reasoning" and recorded.get(SEAL)):
            item[SEAL] = len(recorded.get(SEAL) or "")
        if item["type"] == "reasoning" and item.get("content"):
            # OpenAI takes back no reasoning in clear, as other providers give it.
            item["summary"], item["content"] = item["summary"] or _as_summary(item["content"]), None
        self._mend_ids(item)
        return item

    def _mend_ids(self, item: Json) -> None:
        """Other providers and gateways give ids that OpenAI refuses, or give one twice."""
        kind, item_id, call_id = item["type"], item.get("id"), item.get("call_id")
        unstored = kind == "reasoning" and not item.get(SEAL)
        if item_id is not None:
            fits = item_id.startswith(ID_PREFIXES.get(kind, "")) and 0 < len(item_id) <= MAX_ID_LENGTH
            if item_id in self._ids or unstored or not fits:
                del item["id"]
            self._ids.add(item_id)
        if kind in CALLS:
            fits = bool(call_id) and len(str(call_id)) <= MAX_ID_LENGTH and call_id not in self._call_ids
            if fits or item.get("execution") != "server":
                item["call_id"] = call_id if fits else f"call_replayed{next(self._numbers)}"
                self._call_ids[str(call_id)] = item["call_id"]
        elif kind in RESULTS and call_id in self._call_ids:
            item["call_id"] = self._call_ids[str(call_id)]


def _is_well_formed(item: Json) -> bool:
    if not isinstance(kind := item.get("type"), str) or kind not in FORMS:
        return False
    try:
        msgspec.convert(item, _Said if item.get("role") == "assistant" else FORMS[kind])
        parts = (*objects_in(item.get("content")), *objects_in(item.get("output")))
        msgspec.convert([part for part in parts if part.get("type") == "input_text"], list[_Text])
    except msgspec.ValidationError:
        return False
    return item.get("role") in (_ROLES if kind == "message" else (None, "developer"))


def _harmless(value: Any, depth: int, key: str = "") -> Any:
    """A copy in which ciphertext is only its length, and with no address that a gateway might fetch."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {name: _harmless(part, depth + 1, name) for name, part in value.items()}
    if isinstance(value, list):
        return [_harmless(part, depth + 1, key) for part in value]
    if key == SEAL and isinstance(value, str | int) and not isinstance(value, bool):
        return len(str(value)) if str(value).startswith(_CIPHERTEXT_START) else str(value)
    if key in (*_ADDRESSES, "url") and isinstance(value, str) and not value.startswith("data:"):
        return NOWHERE
    return value


def harmless(value: Json) -> Json | None:
    """None where it is nested deeper than any request may be."""
    try:
        copy: Json = _harmless(value, 0)
    except RecursionError:
        return None
    return copy


def _as_summary(content: object) -> list[Json]:
    texts = (part.get("text") for part in objects_in(content))
    return [{"type": "summary_text", "text": text} for text in texts if isinstance(text, str)]
