"""One translated request and its answer."""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import msgspec
from multidict import CIMultiDict

from codex_compat_reference.gateway.bridge import anthropic_request, chat_request
from codex_compat_reference.gateway.bridge.answer import Answer
from codex_compat_reference.gateway.bridge.anthropic_stream import AnthropicStream
from codex_compat_reference.gateway.bridge.chat_stream import ChatStream
from codex_compat_reference.gateway.bridge.prompt import Concessions, Prompt
from codex_compat_reference.gateway.bridge.refusals import OVERFLOW, translate_refusal
from codex_compat_reference.gateway.bridge.request import Body, read_prompt
from codex_compat_reference.gateway.bridge.seals import pack
from codex_compat_reference.gateway.config import Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.history import is_question
from codex_compat_reference.gateway.redaction import Secrets
from codex_compat_reference.gateway.sse import EventBuffer, event_data
from codex_compat_reference.gateway.upstream import BROKEN, Reply, Upstream
from codex_compat_reference.gateway.wire import UNREADABLE, Json, Request, parse_request

# Codex gives up after 300 seconds without an event, and a long call is held back until it is whole.
HEARTBEAT_SECONDS = 30
# A stream spends far more bytes on framing than on text.
_STREAM_TO_MESSAGE = 4
_ATTEMPTS = 6
_THREADS_REMEMBERED = 1000
_PROTOCOLS = {"chat": chat_request, "anthropic": anthropic_request}
_ROUTES = {"chat": "/chat/completions", "anthropic": "/messages"}

Stream = ChatStream | AnthropicStream


class Bridge:
    def __init__(self, upstream: Upstream, secrets: Secrets, limit: int) -> None:
        self._upstream = upstream
        self._secrets = secrets
        self._limit = limit
        self._conceded: dict[tuple[str, str, str], Concessions] = {}

    @asynccontextmanager
    async def post(
        self,
        provider: Provider,
        route: str,
        headers: Mapping[str, str],
        raw: bytes,
        *,
        stream: bool,
        on_send: Callable[[bytes], None],
    ) -> AsyncIterator[Reply]:
        """The reply that a Responses provider would give. A refusal of something optional is sent again without it."""
        protocol, body = _PROTOCOLS[provider.protocol], parse_request(raw, Body)
        compact_route = route.startswith("/responses/compact")
        streamed = stream and not compact_route
        prompt = read_prompt(body, protocol.VALID_ID, compact_route=compact_route)
        thread = str((body.client_metadata or {}).get("thread_id") or Request().thread_id(headers))
        conceded = self._concessions((provider.name, body.model, thread)) if thread else {}
        sent_headers = CIMultiDict(headers)
        sent_headers.update({"Content-Type": "application/json", "Accept": "text/event-stream"})
        for attempt in range(1, _ATTEMPTS + 1):
            answer = Answer(prompt, partial(pack, secrets=self._secrets))
            request, reader = _translate(provider, prompt, conceded, answer)
            on_send(sent := msgspec.json.encode(request))
            async with self._upstream.request(
                provider, "POST", _ROUTES[provider.protocol], sent_headers, sent, stream=True
            ) as reply:
                if reply.chunks:
                    events = self._events(reply.chunks, reader, answer)
                    if streamed:
                        yield Reply(200, reply.headers, chunks=events)
                    else:
                        whole = await _whole(reply, events, answer, body.items if compact_route else None)
                        yield replace(whole, body=self._secrets.hide(whole.body))
                    return
            refusal = _refusal(provider, reply)
            if refusal.code == OVERFLOW and streamed:
                # Codex 0.162.1 compacts only after an overflow that comes in a stream.
                answer.fail(refusal)
                reply.headers["Content-Type"] = "text/event-stream"
                yield Reply(200, reply.headers, chunks=_at_once(answer))
                return
            mendable = refusal.status in (400, 422) and refusal.code != OVERFLOW and attempt < _ATTEMPTS
            more = protocol.concessions(str(refusal), request) if mendable else {}
            if more.items() <= conceded.items():
                yield _json_reply(reply, refusal.status, {"error": refusal.error})
                return
            conceded |= more

    def _concessions(self, key: tuple[str, str, str]) -> Concessions:
        """By thread, so that one odd refusal does not cost every later thread a setting."""
        self._conceded[key] = conceded = self._conceded.pop(key, {})
        if len(self._conceded) > _THREADS_REMEMBERED:
            del self._conceded[next(iter(self._conceded))]
        return conceded

    async def _events(
        self, chunks: AsyncIterator[bytes], reader: Stream, answer: Answer
    ) -> AsyncIterator[bytes]:
        buffer, size, spoke = EventBuffer(self._limit), 0, time.monotonic()
        yield _drained(answer)
        async for chunk in chunks:
            size += len(chunk)
            if size > _STREAM_TO_MESSAGE * self._limit:
                raise Refusal("reply_too_large", "The provider's answer is over the gateway's limit.", 502)
            # What follows the end is still read, so that the connection can serve again.
            if not answer.ended:
                _read(buffer.feed(chunk), reader, answer)
                if not answer.events and time.monotonic() - spoke > HEARTBEAT_SECONDS:
                    answer.still_working()
            if answer.events:
                spoke = time.monotonic()
                yield _drained(answer)
        _read(bytes(buffer.unfinished), reader, answer)
        if not answer.ended:
            reader.end()
        yield _drained(answer)


def _translate(
    provider: Provider, prompt: Prompt, conceded: Concessions, answer: Answer
) -> tuple[Json, Stream]:
    if provider.protocol == "chat":
        return chat_request.write(prompt, conceded), ChatStream(answer)
    prefix = anthropic_request.Prefix()
    request = anthropic_request.write(prompt, conceded, prefix)
    return request, AnthropicStream(answer, prefix.checksum)


def _read(events: bytes, reader: Stream, answer: Answer) -> None:
    try:
        for data in event_data(events):
            if data.strip() and not answer.ended:
                reader.read(data)
    except Refusal as refusal:
        answer.fail(refusal)
    except UNREADABLE as error:
        # To skip it would leave a hole in an answer that then counts as complete.
        answer.fail(Refusal("server_error", f"The provider sent an event that cannot be read: {error}.", 502))


async def _at_once(answer: Answer) -> AsyncIterator[bytes]:
    yield _drained(answer)


def _drained(answer: Answer) -> bytes:
    events, answer.events = answer.events, []
    return b"".join(b"event: %b\ndata: %b\n\n" % (e["type"].encode(), msgspec.json.encode(e)) for e in events)


def _refusal(provider: Provider, reply: Reply) -> Refusal:
    if reply.status >= 400:
        return translate_refusal(reply.body, reply.status)
    start = reply.body[:200].decode(errors="replace")
    message = f"Provider '{provider.name}' answered {reply.status} and no stream: {start!r}."
    return Refusal("provider_error", message, 502)


async def _whole(
    reply: Reply, events: AsyncIterator[bytes], answer: Answer, compacted: list[Json] | None
) -> Reply:
    try:
        async for _ in events:
            pass
    except BROKEN:
        raise Refusal("provider_unreachable", "The provider's reply broke off.", 502) from None
    response = answer.response
    if error := response.get("error"):
        refusal = translate_refusal(msgspec.json.encode({"error": error}))
        return _json_reply(reply, refusal.status, {"error": refusal.error})
    if compacted is not None:
        if response["status"] != "completed":
            raise Refusal("server_error", "The model did not finish its summary.", 502)
        kept = [*filter(is_question, compacted), *response["output"]]
        response = {**response, "object": "response.compaction", "output": kept}
    return _json_reply(reply, 200, response)


def _json_reply(reply: Reply, status: int, body: Json) -> Reply:
    reply.headers["Content-Type"] = "application/json"
    return Reply(status, reply.headers, msgspec.json.encode(body))
