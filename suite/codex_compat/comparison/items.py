"""Items with their equivalent spellings made one."""

import contextlib
import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from codex_compat.comparison.alignment import align
from codex_compat.comparison.text import Joined
from codex_compat.recording.sse import Json

_TEXT_PARTS = ("input_text", "output_text")


def as_input(item: Json) -> Json:
    """As a provider reads it: a string is one text part, and an item without a type is a message."""
    plain = _plain({"type": "message", **item})
    plain.pop("tools", None)
    for key in ("content", "output"):
        if plain["type"] != "reasoning" and isinstance(given := plain.get(key), str | list):
            parts = [{"type": "input_text", "text": given}] if isinstance(given, str) else given
            plain[key] = _joined(parts, _TEXT_PARTS, "text")
    return plain


def as_output(item: Json) -> Json:
    """As Codex reads it, which is in one spelling only. A gateway may wrap a seal."""
    plain = _plain(item)
    if plain.get("type") == "message" and isinstance(plain.get("content"), list):
        plain["content"] = _joined(plain["content"], ("output_text",), "output_text")
    if plain.get("encrypted_content") and isinstance(plain["encrypted_content"], str):
        plain["encrypted_content"] = "(sealed)"
    return plain


def with_call_ids_of(sent: Sequence[Json], arrived: Sequence[Json]) -> list[Json]:
    """What arrived, with the call ids that a gateway has renamed put back. Only a mix-up then differs."""
    ids = [[item.get("call_id") for item in side] for side in (sent, arrived)]
    if list(filter(None, ids[0])) == list(filter(None, ids[1])):
        return list(arrived)
    originals: dict[str, Any] = {}
    for index, partner in sorted(align(sent, arrived).partners.items()):
        original, renamed = ids[0][index], ids[1][partner]
        if original and renamed and original not in originals.values():
            originals.setdefault(str(renamed), original)
    # An id that stayed as it was, where its call's did not, now names no call.
    originals = {str(stale): f"{stale} (of no call)" for stale in originals.values()} | originals
    return [
        item | {"call_id": originals[str(renamed)]} if str(renamed) in originals else item
        for item, renamed in zip(arrived, ids[1], strict=True)
    ]


def _plain(item: Json) -> Json:
    plain = dict(item)
    if isinstance(arguments := plain.get("arguments"), str):
        # The standard library keeps integers of any size.
        with contextlib.suppress(ValueError, RecursionError):
            plain["arguments"] = json.dumps(json.loads(arguments), sort_keys=True, ensure_ascii=False)
    return plain


def _joined(parts: list[Any], text_types: Sequence[str], as_type: str) -> list[Any]:
    def is_text(part: Any) -> bool:
        return isinstance(part, dict) and part.get("type") in text_types and isinstance(part.get("text"), str)

    plain: list[Any] = []
    for textual, run in groupby(parts, is_text):
        if not textual:
            plain += run
        elif pieces := [part["text"] for part in run if part["text"]]:
            plain.append({"type": as_type, "text": Joined.of(pieces) if pieces[1:] else pieces[0]})
    return plain
