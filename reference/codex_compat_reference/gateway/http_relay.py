"""`POST /responses` and `/responses/compact`."""

import aiohttp
import msgspec
from aiohttp import web

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.headers import to_client
from codex_compat_reference.gateway.sse import EventBuffer, event_data
from codex_compat_reference.gateway.turn import Turn
from codex_compat_reference.gateway.upstream import BROKEN, read_body
from codex_compat_reference.gateway.wire import Event, Response, parse_reply


async def relay_post(gateway: Gateway, request: web.BaseRequest, route: str) -> web.StreamResponse:
    limit = gateway.config.limits.message_bytes
    turn = Turn(gateway, "http", request.headers, await request_body(request, limit))
    body = await turn.outgoing()
    # Leaving this block early closes the connection, which is what stops the provider's work.
    async with await gateway.upstream.request(turn.provider, route, request.headers, body) as reply:
        turn.record.status = reply.status
        # Codex does not need a stream to name its content type.
        unnamed = "Content-Type" not in reply.headers and turn.request.stream
        if reply.status == 200 and (reply.content_type == "text/event-stream" or unnamed):
            return await _stream(request, reply, turn, limit)
        content, answer = await gateway.upstream.whole_answer(reply)
    await turn.saw_ending(parse_reply(content, Response), content)
    return answer


async def request_body(request: web.BaseRequest, limit: int) -> bytes:
    try:
        body = None if (request.content_length or 0) > limit else await read_body(request.content, limit)
    except web.RequestPayloadError:
        raise Refusal("invalid_encoding", "The request's body does not match its Content-Encoding.") from None
    if body is None:
        raise Refusal("request_too_large", f"The request is over the gateway's limit of {limit} bytes.")
    return body


async def _stream(
    request: web.BaseRequest, reply: aiohttp.ClientResponse, turn: Turn, limit: int
) -> web.StreamResponse:
    answer = web.StreamResponse(headers=to_client(reply.headers))
    answer.headers.setdefault("Content-Type", "text/event-stream")
    buffer = EventBuffer(limit)
    try:
        await answer.prepare(request)
        while chunk := await reply.content.readany():
            await _pass_on(buffer.feed(chunk), turn, answer)
        await _pass_on(bytes(buffer.unfinished), turn, answer)
    except Refusal as refusal:
        turn.record.refusal = refusal.error
        failed = {"type": "response.failed", "response": {"status": "failed", "error": refusal.error}}
        await answer.write(b"event: response.failed\ndata: %b\n\n" % msgspec.json.encode(failed))
    except BROKEN:
        # With no closing chunk, the client sees the stream break as the gateway did.
        if request.transport:
            request.transport.close()
    return answer


async def _pass_on(events: bytes, turn: Turn, answer: web.StreamResponse) -> None:
    for data in event_data(events):
        await turn.saw_event(parse_reply(data, Event), data)
    if events:
        await answer.write(events)
