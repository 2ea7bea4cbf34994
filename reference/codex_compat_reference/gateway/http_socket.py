"""What a provider's socket would do, for a provider that is reached over HTTP only."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import msgspec
from aiohttp import WSCloseCode, WSMessage, WSMsgType

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.failures import read_failure
from codex_compat_reference.gateway.sse import EventBuffer, event_data
from codex_compat_reference.gateway.upstream import BROKEN, Reply
from codex_compat_reference.gateway.wire import ENDINGS, Event, Json, object_at, parse_reply, parse_request

_CLOSED = WSMessage(WSMsgType.CLOSED, None, None)
# On a socket, Codex sends as metadata what it would send as headers over HTTP.
_HEADER_IN_METADATA = "ws_request_header_"
_STATE = "x-codex-turn-state"
_OF_THE_BODY = ("content-type", "date", "server")

Post = Callable[[dict[str, str], bytes], AbstractAsyncContextManager[Reply]]


class HttpSocket:
    """It keeps no chain: the relay replays one in place of its id."""

    protocol = None

    def __init__(self, post: Post, limit: int) -> None:
        self._post = post
        self._limit = limit
        self._requests: asyncio.Queue[Json] = asyncio.Queue()
        # One place only, so that a slow client slows the provider down.
        self._messages: asyncio.Queue[WSMessage] = asyncio.Queue(1)
        self._answering: asyncio.Task[bool] | None = None
        self._running: str | None = None
        self._worker = asyncio.create_task(self._work())

    async def receive(self) -> WSMessage:
        return await self._messages.get()

    async def send_frame(self, raw: bytes, kind: WSMsgType) -> None:
        """Other frames have no counterpart in HTTP."""
        frame = parse_request(raw, Json) if kind is WSMsgType.TEXT else {}
        if frame.get("type") == "response.create":
            self._requests.put_nowait(frame)
        elif frame.get("type") == "response.interrupt" and self._answering and self._runs(frame):
            self._answering.cancel()

    async def close(self, *, code: int = WSCloseCode.OK, message: bytes = b"") -> None:
        self._worker.cancel()
        if self._answering:
            self._answering.cancel()
        with suppress(asyncio.QueueFull):
            self._messages.put_nowait(_CLOSED)

    def _runs(self, interrupt: Json) -> bool:
        return self._running is not None and interrupt.get("response_id") in (None, self._running)

    async def _work(self) -> None:
        while True:
            frame = await self._requests.get()
            self._answering = asyncio.create_task(self._answer(frame))
            await asyncio.wait([self._answering])
            if self._answering.cancelled():
                await self._say(frame, "response.interrupt.accepted", response_id=self._running)
                details = {"status": "incomplete", "incomplete_details": {"reason": "interrupted"}}
                await self._say(frame, "response.incomplete", response=_response(self._running) | details)
            elif self._answering.exception() or not self._answering.result():
                await self._messages.put(_CLOSED)
            self._running = None

    async def _answer(self, frame: Json) -> bool:
        """False if the stream broke off."""
        try:
            if frame.get("previous_response_id"):
                raise Refusal("previous_response_not_found", "The previous response is not on this socket.")
            if frame.get("generate") is False:
                response = _response(f"resp_{secrets.token_hex(24)}")
                await self._say(frame, "response.created", response=response | {"status": "in_progress"})
                await self._say(frame, "response.completed", response=response | {"status": "completed"})
                return True
            body = {name: it for name, it in frame.items() if name not in ("type", "generate", "stream_id")}
            async with self._post(_headers(frame), msgspec.json.encode(body | {"stream": True})) as reply:
                return await self._relay(frame, reply)
        except Refusal as refusal:
            await self._say(frame, "error", status=refusal.status, error=refusal.error)
            return True
        except BROKEN:
            return False

    async def _relay(self, frame: Json, reply: Reply) -> bool:
        headers = {n.lower(): value for n, value in reply.headers.items() if n.lower() not in _OF_THE_BODY}
        if not reply.chunks:
            status = reply.status if reply.status >= 400 else 502
            await self._say(
                frame, "error", status=status, error=read_failure(reply.body).error, headers=headers
            )
            return True
        buffer = EventBuffer(self._limit)
        async for chunk in reply.chunks:
            for data in event_data(buffer.feed(chunk)):
                event = parse_reply(data, Event)
                if event.type in ENDINGS:
                    self._running = None
                elif event.response:
                    self._running = event.response.id
                if "stream_id" in frame:
                    data = msgspec.json.encode(parse_reply(data, dict) | {"stream_id": frame["stream_id"]})
                await self._messages.put(WSMessage(WSMsgType.TEXT, data, None))
                if event.type in ENDINGS:
                    return True
                if event.type == "response.created" and headers:
                    await self._say(frame, "codex.response.metadata", headers=headers)
        return False

    async def _say(self, frame: Json, kind: str, **fields: object) -> None:
        lane = {"stream_id": frame["stream_id"]} if "stream_id" in frame else {}
        text = msgspec.json.encode({"type": kind, **fields, **lane})
        await self._messages.put(WSMessage(WSMsgType.TEXT, text, None))


def _headers(frame: Json) -> dict[str, str]:
    stated = object_at(frame, "client_metadata").items()
    return {
        name.removeprefix(_HEADER_IN_METADATA).replace("_", "-"): value
        for name, value in stated
        if (name.startswith(_HEADER_IN_METADATA) or name == _STATE) and isinstance(value, str)
    }


def _response(response_id: str | None) -> Json:
    return {"id": response_id, "object": "response", "output": []}
