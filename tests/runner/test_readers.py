"""The readers of the client's hop, and of `-k`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wsproto.connection import Connection, ConnectionType
from wsproto.events import TextMessage
from wsproto.extensions import PerMessageDeflate

from codex_compat.errors import HarnessError
from codex_compat.recording.calls import read_calls
from codex_compat.recording.recorder import Recording
from codex_compat.recording.sse import SseReader
from codex_compat.scenario.wording import steady
from codex_compat.verify.selection import matcher
from codex_compat_upstream.delivery import encode_sse
from codex_compat_upstream.replies import Framing

EVENTS = st.lists(st.fixed_dictionaries({"type": st.just("a.b"), "delta": st.text(max_size=20)}), max_size=5)
FRAMINGS = st.builds(
    Framing, st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans(), st.booleans(), st.booleans()
)
STEPS = st.integers(1, 200)
POST = b"POST /v1/responses HTTP/1.1\r\nHost: x\r\nContent-Length: 7\r\n\r\n" + b'{"a":1}'
UPGRADE = b"GET /v1/responses HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
SWITCHED = (
    b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
)


def pieces(data, step):
    return [data[start : start + step] for start in range(0, len(data), step)]


def recorded(*turns, step=1000):
    """`turns` are what the client sent and what it received, by turns."""
    recording, clock = Recording(), 0
    for number, data in enumerate(turns):
        stream = recording.received if number % 2 else recording.sent
        for piece in pieces(data, step):
            stream.data += piece
            stream.arrivals.append((len(stream.data), clock := clock + 1))
    return [recording]


def chunked_answer(body):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces(body, 9))
    return b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\n\r\n"


def framer(role):
    deflate = PerMessageDeflate()
    deflate.finalize("permessage-deflate")
    connection = Connection(role, [deflate])
    return lambda *values: b"".join(connection.send(TextMessage(json.dumps(value))) for value in values)


@given(EVENTS, FRAMINGS, STEPS)
def test_sse_is_read_however_it_is_framed_and_split(events, framing, step):
    reader = SseReader()

    assert [
        event for piece in pieces(encode_sse(events, framing), step) for event in reader.feed(piece)
    ] == events


def test_an_event_without_its_blank_line_does_not_count():
    assert SseReader().feed(b'data: {"type":"response.completed"}\n') == []


@given(EVENTS, EVENTS, STEPS)
def test_calls_on_one_connection_get_their_own_answers(first, second, step):
    answers = [chunked_answer(encode_sse(events, Framing())) for events in (first, second)]

    calls = read_calls(recorded(POST, answers[0], POST, answers[1], step=step))

    assert [(call.body, call.status, call.events) for call in calls] == [
        ({"a": 1}, 200, first),
        ({"a": 1}, 200, second),
    ]


@given(EVENTS, EVENTS, STEPS)
def test_compressed_frames_get_their_own_answers(first, second, step):
    client, server, create = (
        framer(ConnectionType.CLIENT),
        framer(ConnectionType.SERVER),
        {"type": "response.create"},
    )

    turns = (UPGRADE, SWITCHED, client(create), server(*first), client(create), server(*second))

    assert [call.events for call in read_calls(recorded(*turns, step=step))] == [[], first, second]


@given(st.sampled_from(["http", "websocket"]), st.integers(0, 250), st.binary(max_size=30), st.booleans())
def test_a_damaged_answer_never_stops_the_reader(transport, at, garbage, cut):
    event = {"type": "response.completed"}
    if transport == "http":
        sent, answer = POST, chunked_answer(encode_sse([event], Framing()))
    else:
        sent, answer = UPGRADE, SWITCHED + framer(ConnectionType.SERVER)(event, event)

    [call] = read_calls(recorded(sent, answer[:at] + garbage + (b"" if cut else answer[at:])))

    assert call.path == "/v1/responses"


@pytest.mark.parametrize(
    ("expression", "chosen"),
    [
        ("native-compaction", True),
        ("tr05 and not websocket", True),
        ("TR05.native-compaction:codex:http", True),
        ("(WIRE or scripted) and http", False),
        ("not(codex)", False),
        ("__import__", False),
    ],
)
def test_selection(expression, chosen):
    assert matcher(expression)("TR05.native-compaction:codex:http") is chosen


@pytest.mark.parametrize("expression", ["a b", "a and", "(a", "()", "not " * 5000 + "a"])
def test_a_bad_selection_is_explained(expression):
    with pytest.raises(HarnessError, match="Cannot read -k"):
        matcher(expression)


def test_a_way_of_failing_is_the_same_in_every_run():
    def failure(port, item, seconds):
        return steady(f"503 for msg_{item} at http://127.0.0.1:{port}/v1 after {seconds} s: TOOL-1 lost")

    assert failure(20002, "a1" * 12, 0.5) == failure(20004, "7f" * 12, 12)
    assert "503" in failure(1, "x", 1) and "TOOL-1" in failure(1, "x", 1)
