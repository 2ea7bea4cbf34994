"""Sending one request as Codex would, over HTTP or an open WebSocket, and reading the answer."""

import contextlib
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import orjson

from codex_compat.recording.compression import compress_like_codex
from codex_compat.recording.events import ENDINGS, Answered
from codex_compat.recording.recorder import MAX_ANSWER_BYTES
from codex_compat.recording.sse import Json, SseReader, parse_event
from codex_compat.sandbox.network import Network
from codex_compat_upstream.reading import object_in

MAX_EVENTS = 100_000

Socket = aiohttp.ClientWebSocketResponse[Any]
Watcher = Callable[[Json], None]


@dataclass
class Answer(Answered):
    """What came back for one request. An error frame counts as its status; 0 means no answer."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    events: list[Json] = field(default_factory=list)
    text: str = ""


async def request(
    network: Network,
    url: str,
    headers: Mapping[str, str],
    body: Json | None = None,
    *,
    compress: bool = False,
    watch: Watcher | None = None,
) -> Answer:
    """A POST of the body, or a GET without one.

    Each has its own connection, since a kept one could be one that the subject is just closing.
    """
    method, data = ("GET", b"") if body is None else ("POST", orjson.dumps(body))
    headers = {"Content-Type": "application/json", **headers}
    if body and body.get("stream"):
        headers["Accept"] = "text/event-stream"
    if compress:
        data, headers["Content-Encoding"] = compress_like_codex(data), "zstd"
    answer, reader, received = Answer(), SseReader(), bytearray()
    try:
        async with (
            # Codex asks for no compressed answers.
            network.http(skip_auto_headers=["Accept-Encoding"]) as session,
            session.request(method, url, data=io.BytesIO(data), headers=headers) as response,
        ):
            answer.status, answer.headers = response.status, _lowered(response.headers)
            async for chunk in response.content.iter_any():
                received += chunk
                if response.status == 200 and any(
                    _take(answer, event, watch) for event in reader.feed(chunk)
                ):
                    break
    except (aiohttp.ClientError, ConnectionError) as error:
        answer.text = f"the connection broke ({type(error).__name__})"
    if received and not answer.events:
        answer.text = received.decode(errors="replace")
    return answer


async def connect(session: aiohttp.ClientSession, url: str, headers: Mapping[str, str]) -> Socket | Answer:
    """An open socket, or the answer that refused it."""
    headers = {"OpenAI-Beta": "responses_websockets=2026-02-06", **headers}
    limits = aiohttp.ClientWSTimeout(ws_close=0.2)
    try:
        return await session.ws_connect(url, headers=headers, max_msg_size=MAX_ANSWER_BYTES, timeout=limits)
    except aiohttp.WSServerHandshakeError as refusal:
        return Answer(refusal.status, _lowered(refusal.headers or {}), text="the upgrade was refused")
    except (aiohttp.ClientError, ConnectionError) as error:
        return Answer(text=f"the connection broke ({type(error).__name__})")


async def exchange_frames(socket: Socket, body: Json, watch: Watcher | None = None) -> Answer:
    answer = Answer()
    with contextlib.suppress(aiohttp.ClientError, ConnectionError):
        await socket.send_frame(orjson.dumps({"type": "response.create", **body}), aiohttp.WSMsgType.TEXT)
        async for message in socket:
            # Codex treats a binary frame as an error.
            if message.type is not aiohttp.WSMsgType.TEXT:
                break
            if event := parse_event(message.data):
                answer.status = 200
                ended = _take(answer, event, watch)
                status = event.get("status", event.get("status_code"))
                # Codex keeps waiting after an error frame that has no status.
                if event["type"] == "error" and isinstance(status, int):
                    answer.status, answer.headers = status, _lowered(object_in(event, "headers"))
                    return answer
                if ended:
                    return answer
    answer.text = f"the socket closed (code {socket.close_code})"
    return answer


async def interrupt(socket: Socket, response_id: str) -> None:
    frame = {"type": "response.interrupt", "response_id": response_id, "mode": "discard_partial_items"}
    with contextlib.suppress(aiohttp.ClientError, ConnectionError):
        await socket.send_json(frame)


def _take(answer: Answer, event: Json, watch: Watcher | None) -> bool:
    """Whether the answer is over."""
    answer.events.append(event)
    if watch:
        watch(event)
    return event["type"] in ENDINGS or len(answer.events) >= MAX_EVENTS


def _lowered(headers: Mapping[str, Any]) -> dict[str, str]:
    return {name.lower(): str(value) for name, value in headers.items()}
