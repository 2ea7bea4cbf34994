"""Server-sent events, from chunks that may end at any byte."""

from collections.abc import Iterator

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.wire import Frame, parse_reply

_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r")


class EventBuffer:
    """Holds back only an unfinished event, which no client could use yet."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.unfinished = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        """The events that this chunk completes, byte for byte as they came."""
        start = max(len(self.unfinished) - 2, 0)
        self.unfinished += chunk
        ends = [at + len(blank) for blank in _BLANK_LINES if (at := self.unfinished.rfind(blank, start)) >= 0]
        end = max(ends, default=0)
        whole = bytes(self.unfinished[:end])
        del self.unfinished[:end]
        if len(self.unfinished) > self._limit:
            raise Refusal("reply_too_large", f"The provider sent an event of over {self._limit} bytes.", 502)
        return whole


def event_text(data: bytes) -> bytes:
    kind = parse_reply(data, Frame).type
    named = [f"event: {kind}".encode()] if isinstance(kind, str) and kind.isprintable() else []
    return b"\n".join([*named, *(b"data: " + line for line in data.splitlines()), b"", b""])


def event_data(events: bytes) -> Iterator[bytes]:
    data: list[bytes] = []
    for line in [*events.splitlines(), b""]:
        if line.startswith(b"data:"):
            data.append(line[5:].removeprefix(b" "))
        elif data and not line:
            yield b"\n".join(data)
            data = []
