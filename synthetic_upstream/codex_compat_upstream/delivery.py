"""Writing an answer to the wire, with its scripted pauses and faults."""

import socket
import struct
from contextlib import suppress

import orjson
from aiohttp import WSMsgType, web

from codex_compat_upstream.events import position_after
from codex_compat_upstream.replies import Framing, Json, Rejection, Reply

_TCP_CORK = getattr(socket, "TCP_CORK", None)


def json_response(body: object, status: int = 200, reply: Reply | None = None) -> web.Response:
    headers = reply.headers if reply else None
    return web.Response(
        body=orjson.dumps(body), status=status, headers=headers, content_type="application/json"
    )


def refusal_response(rejection: Rejection, reply: Reply | None = None) -> web.Response:
    body = {"detail": rejection.message} if rejection.detail else {"error": rejection.error}
    return json_response(body, rejection.status, reply)


def refusal_frame(rejection: Rejection, reply: Reply) -> Json:
    frame = {"type": "error", "status": rejection.status, "error": rejection.error}
    return {**frame, "headers": dict(reply.headers)} if reply.headers else frame


def encode_sse(events: list[Json], framing: Framing) -> bytes:
    end = framing.newline
    space = b" " if framing.space else b""
    before = b": keep-alive" + end + end if framing.comments else b""
    data = b"data:" + space + b"%s" + end + end
    if not framing.event_lines:
        return b"".join([(before + data) % orjson.dumps(event) for event in events])
    named = before + b"event:" + space + b"%s" + end + data
    return b"".join([named % (event["type"].encode(), orjson.dumps(event)) for event in events])


async def send_sse(request: web.BaseRequest, events: list[Json], reply: Reply) -> web.StreamResponse:
    framing, gate = reply.framing, reply.gate
    body = encode_sse(events, framing)
    if framing.done:
        body += b"data: [DONE]" + framing.newline * 2
    headers = {"Content-Type": "text/event-stream; charset=utf-8", **reply.headers}
    if reply.ending == "completed" and not gate and not framing.chunk_bytes and framing.chunked:
        whole = web.Response(body=body, headers=headers)
        whole.enable_chunked_encoding()
        return whole

    response = web.StreamResponse(headers=headers)
    if not framing.chunked:
        response.force_close()
        # aiohttp has no public switch for a body that only the end of the connection delimits.
        response._length_check = False
    await response.prepare(request)
    held_at = 0
    if gate and gate.after:
        early = events[: position_after(events, gate.after, gate.count)]
        held_at = len(encode_sse(early, framing))
        if gate.inside:
            held_at = body.index(gate.inside.encode(), held_at) + 1
        await _write(response, body[:held_at], framing)
        await gate.hold(lambda: response.write(encode_sse(early[-1:], framing)))
    await _write(response, body[held_at:], framing)
    if reply.ending == "reset":
        reset_connection(request)
    return response


async def _write(response: web.StreamResponse, data: bytes, framing: Framing) -> None:
    step = framing.chunk_bytes or len(data) or 1
    for start in range(0, len(data), step):
        await response.write(data[start : start + step])


async def send_frames(
    request: web.BaseRequest, websocket: web.WebSocketResponse, events: list[Json], reply: Reply
) -> None:
    gate = reply.gate
    held_at = position_after(events, gate.after, gate.count) if gate and gate.after else 0
    if gate:
        await _send_together(request, websocket, events[:held_at])
        await gate.hold(lambda: _send_together(request, websocket, events[:held_at][-1:]))
    await _send_together(request, websocket, events[held_at:])
    if reply.ending == "reset":
        reset_connection(request)
    elif reply.ending == "cut" and request.transport:
        request.transport.close()


async def _send_together(
    request: web.BaseRequest, websocket: web.WebSocketResponse, events: list[Json]
) -> None:
    # Corked, a turn's frames leave as one segment, which saves most of its CPU time.
    _set_option(request, socket.IPPROTO_TCP, _TCP_CORK, 1)
    for event in events:
        await websocket.send_frame(orjson.dumps(event), WSMsgType.TEXT)
    _set_option(request, socket.IPPROTO_TCP, _TCP_CORK, 0)


def reset_connection(request: web.BaseRequest) -> None:
    _set_option(request, socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    if request.transport:
        request.transport.abort()


def _set_option(request: web.BaseRequest, level: int, option: int | None, value: int | bytes) -> None:
    if option is not None and (connection := request.get_extra_info("socket")):
        with suppress(OSError):  # the peer has gone
            connection.setsockopt(level, option, value)
