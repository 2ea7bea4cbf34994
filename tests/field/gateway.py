"""A small pass-through gateway. It is correct until FAULTS names some of the faults in this folder."""

import asyncio
import contextlib
import json
import os
import re
import sys

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from tests.field import second_faults, third_faults  # noqa: F401
from tests.field.faults import FAULTS, Call, Cut

PORT, UPSTREAM = int(sys.argv[1]), sys.argv[2]
ACTIVE = [FAULTS[name]() for name in os.environ["FAULTS"].split(",") if name]
NOT_FORWARDED = re.compile(
    r"host|connection|keep-alive|upgrade|transfer-encoding|content-length|(content|accept)-encoding|sec-websocket-.*",
    re.IGNORECASE,
)
SESSION = web.AppKey("session", aiohttp.ClientSession)
EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


def apply(hook, call, *args):
    for fault in ACTIVE:
        getattr(fault, hook)(call, *args)


def forwarded(headers):
    return CIMultiDict((name, value) for name, value in headers.items() if not NOT_FORWARDED.fullmatch(name))


def edited(hook, call, data):
    """The JSON in `data` after the faults' edits; the same bytes if they made none."""
    try:
        value = json.loads(data)
    except ValueError:
        return data
    if not isinstance(value, dict):
        return data
    apply(hook, call, value)
    return data if value == json.loads(data) else json.dumps(value).encode()


def edited_block(call, block):
    lines = block.splitlines()
    data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:"))
    after = edited("event", call, data)
    if after == data:
        return block
    return b"\n".join([*(line for line in lines if not line.startswith(b"data:")), b"data: " + after, b"\n"])


async def relay_stream(call, upstream, write):
    pending = b""
    async for chunk in upstream.content.iter_any():
        searched = max(len(pending) - 3, 0)
        pending += chunk
        while end := EVENT_END.search(pending, searched):
            block, pending, searched = pending[: end.end()], pending[end.end() :], 0
            await write(edited_block(call, block))
    await write(pending)
    apply("ended", call)


async def relay_http(request, call):
    body = await request.read()
    call.size = request.content_length or len(body)
    apply("request", call)
    async with request.app[SESSION].request(
        request.method,
        call.url,
        headers=call.headers,
        data=edited("body", call, body) or None,
        allow_redirects=False,
    ) as upstream:
        call.status, call.reply_headers = upstream.status, forwarded(upstream.headers)
        apply("reply", call)
        if upstream.status >= 400:
            error = edited("error", call, await upstream.read())
            return web.Response(status=call.status, headers=call.reply_headers, body=error)
        response = web.StreamResponse(status=call.status, headers=call.reply_headers)

        async def withhold(block):
            call.withheld.append(block)

        if not call.held:
            await response.prepare(request)
        with contextlib.suppress(Cut):
            try:
                await relay_stream(call, upstream, withhold if call.held else response.write)
            except aiohttp.ClientError:
                apply("broken", call)
                request.transport.close()
                return response
        if call.held:
            await response.prepare(request)
            await response.write(b"".join(call.withheld))
        return response


async def pump(source, sink, hook, call):
    async for message in source:
        if message.type is aiohttp.WSMsgType.TEXT:
            await sink.send_str(edited(hook, call, message.data.encode()).decode())
        elif message.type is aiohttp.WSMsgType.BINARY:
            await sink.send_bytes(message.data)
        if call.last_frame:
            return


async def relay_socket(request, call):
    apply("request", call)
    try:
        upstream = await request.app[SESSION].ws_connect(call.url, headers=call.headers, max_msg_size=0)
    except aiohttp.WSServerHandshakeError:
        # aiohttp discards the body of a refusal, so ask again as plain HTTP to read it.
        handshake = {name: value for name, value in request.headers.items() if NOT_FORWARDED.fullmatch(name)}
        call.headers.update({name: value for name, value in handshake.items() if name.lower() != "host"})
        return await relay_http(request, call)
    client = web.WebSocketResponse(max_msg_size=0)
    client.headers.extend(forwarded(upstream._response.headers))
    async with upstream:
        await client.prepare(request)
        pumps = [
            asyncio.create_task(pump(client, upstream, "body", call)),
            asyncio.create_task(pump(upstream, client, "event", call)),
        ]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in pumps:
                task.cancel()
        if call.lingers and not client.closed:
            call.notes["provider gone"] = True
            await asyncio.wait(pumps)
            async for message in client:
                edited("body", call, message.data.encode())
        await client.close(code=1000 if upstream.close_code in (None, 1000) else 1011)
    return client


async def handle(request):
    headers = forwarded(request.headers)
    headers["Authorization"] = f"Bearer {os.environ['UPSTREAM_KEY']}"
    socket = request.headers.get("Upgrade", "").lower() == "websocket"
    call = Call(request.path, UPSTREAM + request.raw_path.removeprefix("/v1"), headers, socket)
    try:
        return await (relay_socket if socket else relay_http)(request, call)
    except aiohttp.ClientError as error:
        return web.json_response(
            {"error": {"type": "server_error", "message": type(error).__name__}}, status=502
        )
    finally:
        apply("over", call)


async def session(app):
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as app[SESSION]:
        yield


app = web.Application(client_max_size=2**30, handler_args={"max_field_size": 2**17})
app.cleanup_ctx.append(session)
app.router.add_route("*", "/{path:.*}", handle)
web.run_app(app, host="127.0.0.1", port=PORT, handler_cancellation=True, shutdown_timeout=0.1, print=None)
