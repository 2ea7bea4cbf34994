"""Reading a recorded connection into the calls that a client made."""

import bisect
import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import h11
from wsproto.connection import Connection, ConnectionType
from wsproto.events import TextMessage
from wsproto.extensions import Extension, PerMessageDeflate

from codex_compat.recording.compression import decoded
from codex_compat.recording.events import Answered, json_object
from codex_compat.recording.recorder import MAX_ANSWER_BYTES, MAX_RECORDED_BYTES, Recording, Stream
from codex_compat.recording.sse import Json, SseReader, parse_event
from codex_compat.results.model import Transport
from codex_compat_upstream.reading import object_in

_MAX_HEAD_BYTES = 2**20
_FRAME_STEP = 2**14


@dataclass
class Call(Answered):
    """An HTTP request or a WebSocket frame, with its answer. A status of 0 means that none came."""

    transport: Transport
    at: float
    method: str
    path: str
    headers: dict[str, str]
    body: Json = field(default_factory=dict)
    status: int = 0
    answer_headers: dict[str, str] = field(default_factory=dict)
    events: list[Json] = field(default_factory=list)
    text: str = ""
    answered_at: float = 0
    # On a socket: whether it is the first call that generates, and the client's other frames until the next.
    opens_socket: bool = False
    frames: list[Json] = field(default_factory=list)
    # For the last call on a connection: when the first side hung up, and which.
    closed: tuple[float, str] | None = None

    @property
    def thread(self) -> str:
        named = object_in(self.body, "client_metadata").get("thread_id")
        return str(named or self.headers.get("thread-id", ""))

    @property
    def asks_model(self) -> bool:
        posted = self.method == "POST" and "/responses" in self.path
        return bool(posted or (self.transport == "websocket" and self.body.get("generate") is not False))

    @property
    def asks_for_turn(self) -> bool:
        """A gateway may make a compaction by itself, but never an answer."""
        given = self.body.get("input")
        last = object_in(given[-1]) if isinstance(given, list) and given else {}
        compacts = self.path.endswith("/compact") or last.get("type") == "compaction_trigger"
        return self.asks_model and not compacts

    @property
    def outcome(self) -> str:
        """How it ended, in words that stay the same from run to run."""
        statuses = [event.get("status") for event in self.events if event["type"] == "error"]
        if refusals := [
            status for status in (self.status, *statuses) if isinstance(status, int) and status > 200
        ]:
            return f"status {refusals[0]}"
        return self.ending.get("type") or ("a cut stream" if self.events else "no answer")


def read_calls(recordings: Iterable[Recording]) -> list[Call]:
    calls: list[Call] = []
    for recording in recordings:
        if own := _read_connection(recording):
            own[-1].closed = recording.closed
            calls += own
    return sorted(calls, key=lambda call: call.at)


def _read_connection(recording: Recording) -> list[Call]:
    """Reads as far as the bytes make sense; a connection may end anywhere."""
    calls: list[Call] = []
    sent_at = received_at = 0
    while request := _read_message(h11.Connection(h11.SERVER, _MAX_HEAD_BYTES), recording.sent, sent_at):
        head, body, end = request
        headers = _headers(head)
        call = Call(
            "http", _time_at(recording.sent, sent_at), head.method.decode(), _text(head.target), headers
        )
        call.body = json_object(decoded(body, headers))
        calls.append(call)
        sent_at = end
        reader = h11.Connection(h11.CLIENT, _MAX_HEAD_BYTES)
        reader.send(head)
        if not (answer := _read_message(reader, recording.received, received_at)):
            break
        head, body, received_at = answer
        call.status, call.answer_headers = head.status_code, _headers(head)
        call.answered_at = _time_at(recording.received, received_at - 1)
        if call.status == 101:
            return calls + _read_frames(call, recording, sent_at, received_at)
        body = decoded(body, call.answer_headers)
        call.events = SseReader().feed(body) if call.status == 200 else []
        call.text = "" if call.events else _text(body)
    return calls


def _read_message(reader: h11.Connection, stream: Stream, start: int) -> tuple[Any, bytes, int] | None:
    """The head, the body so far, and the offset of what follows."""
    head, body, fed = None, bytearray(), start
    with contextlib.suppress(h11.ProtocolError):
        while not isinstance(event := reader.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA and fed < len(stream.data):
                reader.receive_data(bytes(stream.data[fed : fed + 2**16]))
                fed = min(fed + 2**16, len(stream.data))
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.Request | h11.Response | h11.InformationalResponse):
                head = event
                if getattr(event, "status_code", 0) == 101:
                    break
            else:
                return (head, bytes(body), len(stream.data)) if head else None
        return head, bytes(body), fed - len(reader.trailing_data[0])
    return (head, bytes(body), len(stream.data)) if head else None


def _read_frames(upgrade: Call, recording: Recording, sent_at: int, received_at: int) -> list[Call]:
    deflate = upgrade.answer_headers.get("sec-websocket-extensions", "")
    calls: list[Call] = []
    for at, text in _messages(ConnectionType.SERVER, deflate, recording.sent, sent_at, MAX_RECORDED_BYTES):
        if (frame := json_object(text)).get("type") == "response.create":
            calls.append(
                replace(
                    upgrade, transport="websocket", at=at, body=frame, events=[], frames=[], answered_at=0
                )
            )
        elif calls:
            calls[-1].frames.append(frame)
    if first := next((call for call in calls if call.asks_model), None):
        first.opens_socket = True
    starts = [call.at for call in calls]
    for at, text in _messages(
        ConnectionType.CLIENT, deflate, recording.received, received_at, MAX_ANSWER_BYTES
    ):
        if event := parse_event(text):
            call = ([upgrade, *calls])[bisect.bisect_left(starts, at)]
            call.events.append(event)
            call.answered_at = at
    return calls


def _messages(
    role: ConnectionType, deflate: str, stream: Stream, start: int, limit: int
) -> Iterator[tuple[float, str]]:
    extensions: list[Extension] = []
    if deflate.startswith("permessage-deflate"):
        extensions.append(PerMessageDeflate())
        with contextlib.suppress(ValueError):
            extensions[0].finalize(deflate)
    reader, parts = Connection(role, extensions), []
    for end, at in stream.arrivals:
        # Small steps bound what one highly compressed chunk can unfold to.
        for offset in range(start, end, _FRAME_STEP):
            reader.receive_data(bytes(stream.data[offset : min(offset + _FRAME_STEP, end)]))
            for event in reader.events():
                if isinstance(event, TextMessage):
                    parts.append(event.data)
                    limit -= len(event.data)
                    if event.message_finished:
                        yield at, "".join(parts)
                        parts.clear()
            if limit < 0 or reader.state.name != "OPEN":
                return
        start = max(start, end)


def _time_at(stream: Stream, offset: int) -> float:
    return stream.arrivals[bisect.bisect_right(stream.arrivals, offset, key=lambda arrival: arrival[0])][1]


def _headers(head: Any) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in head.headers:
        key = name.decode()
        joined[key] = f"{joined[key]}, {_text(value)}" if key in joined else _text(value)
    return joined


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
