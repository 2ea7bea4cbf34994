"""A pass-through that misbehaves, in the way that its third argument names, when a request holds MISBEHAVE-1."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time

import aiohttp
from aiohttp import web

PORT, UPSTREAM, HABIT = int(sys.argv[1]), sys.argv[2], sys.argv[3]
ENDLESS = b'data: {"type":"response.in_progress","padding":"%b"}\n\n' % (b"x" * 50_000)
resting = False


async def misbehave(request):
    global resting
    if HABIT == "hang":
        time.sleep(3600)
    elif HABIT == "crash":
        print("LAST-WORDS \x1b[2J")
        os._exit(7)
    elif HABIT == "leave-children":
        # The child inherits the listening socket and leaves the process group.
        subprocess.Popen(["sleep", "3600"], start_new_session=True, pass_fds=[LISTENER.fileno()])
        os._exit(7)
    elif HABIT == "flood-log":
        for _ in range(300):
            sys.stdout.write("x" * 2**20)
    elif HABIT == "stream-for-ever":
        answer = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await answer.prepare(request)
        while True:
            await answer.write(ENDLESS)
            await asyncio.sleep(0)
    elif HABIT == "rest":
        resting = True


def passed_on(headers):
    own = ("host", "connection", "content-length", "content-encoding", "transfer-encoding", "authorization")
    return {name: value for name, value in headers.items() if name.lower() not in own}


async def relay(request):
    body = await request.read()
    if b"MISBEHAVE-1" in body:
        await misbehave(request)
    if resting:
        return web.Response(status=429)
    headers = passed_on(request.headers) | {"Authorization": f"Bearer {os.environ['UPSTREAM_KEY']}"}
    async with aiohttp.request("POST", f"{UPSTREAM}/responses", data=body, headers=headers) as reply:
        return web.Response(body=await reply.read(), status=reply.status, headers=passed_on(reply.headers))


if HABIT == "ignore-sigterm":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
LISTENER = socket.create_server(("127.0.0.1", PORT))
app = web.Application()
app.router.add_post("/v1/responses", relay)
web.run_app(app, sock=LISTENER, handle_signals=False, print=None)
