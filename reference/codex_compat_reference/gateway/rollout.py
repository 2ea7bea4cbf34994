"""The conversation behind a seal, from the history that Codex itself wrote."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.config import Limits
from codex_compat_reference.gateway.errors import Refusal, cannot_restore, context_too_large
from codex_compat_reference.gateway.history import absent_from, compaction_seal, is_history, is_question
from codex_compat_reference.gateway.rollout_files import (
    DAMAGED_ARCHIVE,
    Line,
    RolloutReader,
    incomplete,
    prefix_missing,
)
from codex_compat_reference.gateway.wire import UNREADABLE, Json

# Codex may still be appending the last lines about the very turn that is being served.
READ_ATTEMPTS = 3


class _Compacted(Struct, frozen=True):
    replacement_history: list[Json]


class _Event(Struct, frozen=True, gc=False):
    type: str = ""
    num_turns: int = 0


_decode_item = msgspec.json.Decoder(Json).decode
_decode_event = msgspec.json.Decoder(_Event).decode


def native_source(home: Path, thread: str, seal: str, limits: Limits) -> list[Json]:
    for _ in range(READ_ATTEMPTS):
        reader = RolloutReader(home, thread, limits.history_bytes)
        try:
            source = _read(reader, seal, limits.context_bytes)
        except Refusal:
            if not reader.changed():
                raise
        else:
            if not reader.changed():
                return source
    raise Refusal(
        "history_changing",
        "Codex's history file changed while the gateway read it. Nothing was sent. Retry in a moment.",
    )


def _read(reader: RolloutReader, seal: str, limit: int) -> list[Json]:
    try:
        with closing(reader.lines()) as lines:
            return _history_before(seal, lines, limit)
    except (*UNREADABLE, *DAMAGED_ARCHIVE):
        raise incomplete() from None
    except (OSError, ValueError) as error:
        raise cannot_restore("history_unreadable", f"Codex's files cannot be read ({error})") from None


def _history_before(seal: str, lines: Iterable[Line], limit: int) -> list[Json]:
    items: list[Json] = []
    size = 0
    for line in lines:
        if line.type == "response_item":
            # Past the limit nothing is kept, but a local compaction may yet replace it all.
            if size <= limit and is_history(item := _decode_item(line.payload)):
                items.append(item)
                size += len(line.payload)
        elif line.type == "event_msg":
            if (event := _decode_event(line.payload)).type == "thread_rolled_back":
                items = _rolled_back(items, event.num_turns)
        elif line.type == "compacted":
            kept = msgspec.json.decode(line.payload, type=_Compacted).replacement_history
            seals = [found for item in kept if (found := compaction_seal(item))]
            inherited = not items and seal not in seals
            if not seals or inherited:
                # After a local compaction the model saw only its summary. An inherited seal is restored next.
                items, size = [item for item in kept if is_history(item)], len(line.payload)
            elif size <= limit:
                _check_nothing_is_missing(items, kept)
            if seal in seals:
                if size > limit:
                    raise context_too_large(limit)
                return items
    raise cannot_restore("compaction_unmatched", "no compaction in the thread's history matches it")


def _check_nothing_is_missing(items: list[Json], kept: list[Json]) -> None:
    """Legacy history has no ordinals, but the questions that a compaction kept must have come before it."""
    if not items or absent_from(items, filter(is_question, kept)):
        raise prefix_missing()


def _rolled_back(items: list[Json], turns: int) -> list[Json]:
    starts = [at for at, item in enumerate(items) if is_question(item)]
    return items[: starts[-min(turns, len(starts))]] if starts and turns > 0 else items
