"""Reading server-sent events as Codex does: by the standard, and skipping data that is no JSON event."""

import re
from typing import Any

import orjson

Json = dict[str, Any]

_LINE_END = re.compile(rb"\r\n|\r|\n")


def parse_event(data: bytes | str) -> Json | None:
    try:
        event = orjson.loads(data)
    except orjson.JSONDecodeError:
        return None
    return event if isinstance(event, dict) and isinstance(event.get("type"), str) else None


class SseReader:
    """Takes a stream in chunks split anywhere. An event that no blank line has ended is never returned."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._after_carriage_return = False

    def feed(self, chunk: bytes) -> list[Json]:
        if not chunk:
            return []
        skip = self._after_carriage_return and chunk.startswith(b"\n")
        self._after_carriage_return = chunk.endswith(b"\r")
        *ended, rest = _LINE_END.split(chunk[1:] if skip else chunk)
        events = []
        for piece in ended:
            line = bytes(self._line) + piece
            self._line.clear()
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line and self._data:
                events.append(parse_event(b"\n".join(self._data)))
                self._data.clear()
        self._line += rest
        return [event for event in events if event]
