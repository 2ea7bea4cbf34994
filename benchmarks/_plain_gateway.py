"""An HTTP pass-through: PORT UPSTREAM_URL sound|slow. The slow one starts late and buffers each answer."""

import os
import sys
import time

import aiohttp
from aiohttp import web

PORT, UPSTREAM, SLOW = int(sys.argv[1]), sys.argv[2], sys.argv[3] == "slow"
PER_HOP = ("host", "connection", "content-length", "content-encoding", "transfer-encoding", "accept-encoding")
SESSION = web.AppKey("session", aiohttp.ClientSession)


def passed_on(headers):
    return {name.lower(): value for name, value in headers.items() if name.lower() not in PER_HOP}


async def forward(request):
    headers = passed_on(request.headers) | {"authorization": f"Bearer {os.environ['UPSTREAM_KEY']}"}
    url, body = UPSTREAM + request.path_qs.removeprefix("/v1"), await request.read()
    async with request.app[SESSION].request(request.method, url, data=body or None, headers=headers) as reply:
        if SLOW:
            return web.Response(
                status=reply.status, headers=passed_on(reply.headers), body=await reply.read()
            )
        answer = web.StreamResponse(status=reply.status, headers=passed_on(reply.headers))
        await answer.prepare(request)
        async for chunk in reply.content.iter_any():
            await answer.write(chunk)
        return answer


async def application():
    app = web.Application(client_max_size=2**26)
    app[SESSION] = aiohttp.ClientSession()
    app.router.add_route("*", "/{route:.*}", forward)
    return app


time.sleep(5 * SLOW)
web.run_app(application(), host="127.0.0.1", port=PORT, handler_cancellation=True, shutdown_timeout=0.1)
