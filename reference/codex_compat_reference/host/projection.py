"""Saved history as text for a fresh native thread."""

from typing import Any

import msgspec
from msgspec.structs import replace

from codex_compat_reference.host.records import Entry, size_of

QUOTED = ("summary", "branch summary", "user", "assistant")
CUT = "[cut to fit]"


def quotable(entries: list[Entry], *, with_tools: bool) -> list[Entry]:
    kinds = (*QUOTED, "tool call", "tool result") if with_tools else QUOTED
    return [entry for entry in entries if entry.kind in kinds]


def bounded_history(entries: list[Entry], max_bytes: int) -> list[Entry]:
    """The summaries, and the most recent whole turns. Each of the two has this much room."""
    summaries = [entry for entry in entries if entry.kind.endswith("summary")]
    share = max_bytes // max(len(summaries), 1)
    fitting = (replace(it, text=it.text.encode()[:share].decode(errors="ignore")) for it in summaries)
    return [*fitting, *whole_turns([entry for entry in entries if entry not in summaries], max_bytes)]


def whole_turns(entries: list[Entry], max_bytes: int) -> list[Entry]:
    """The most recent turns that fit, none of them in part."""
    start, used = len(entries), 0
    for index in reversed(range(len(entries))):
        used += size_of([entries[index]])
        if used > max_bytes:
            break
        if entries[index].kind == "user":
            start = index
    return entries[start:]


def quote(entries: list[Entry], max_characters: int, *, with_tools: bool) -> str:
    """Summaries may fill half of the room or more; of the rest, the oldest is cut first."""
    shown = quotable(entries, with_tools=with_tools)
    summaries = "\n".join(_line(entry) for entry in shown if entry.kind.endswith("summary"))
    turns = "\n".join(_line(entry) for entry in shown if not entry.kind.endswith("summary"))
    room = max(max_characters // 2, max_characters - len(turns) - 1)
    if len(summaries) > room:
        summaries = summaries[: room - len(CUT)] + CUT
    room = max_characters - len(summaries) - 1
    if len(turns) > room:
        turns = CUT + turns[len(CUT) - room :]
    return "\n".join(filter(None, (summaries, turns)))


def with_context(quoted: str, request: str) -> str:
    if not quoted:
        return request
    # Saved text must not be able to end the quotation.
    quoted = quoted.replace("</earlier>", "<\\/earlier>")
    return f"For reference only:\n<earlier>\n{quoted}\n</earlier>\n\nThe current request:\n{request}"


def _line(entry: Entry) -> str:
    label = " ".join(filter(None, (entry.kind, entry.tool, entry.call_id)))
    if entry.kind == "tool call":
        return f"[{label}] {msgspec.json.encode(shape_of(msgspec.json.decode(entry.text))).decode()}"
    return f"[{label}] {entry.text}"


def shape_of(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: shape_of(part) for key, part in value.items()}
    if isinstance(value, list):
        return [shape_of(part) for part in value]
    return f"<{type(value).__name__}>"
