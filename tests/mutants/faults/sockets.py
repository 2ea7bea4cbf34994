"""Faults in the life of a WebSocket, and in chaining requests."""

import asyncio
import json

from aiohttp import web

from tests.mutants.edges import around_client, around_dialling, on_error, on_request
from tests.mutants.model import mutant


@mutant(
    on_request,
    {
        "WIRE.warm-up": "never saw .*RULES-1",
        "WIRE.chaining": "never saw 2 of 3",
        "WIRE.unknown-anchor-is-refused": "history nobody has",
    },
)
def drops_previous_response_id(request):
    request.body.pop("previous_response_id", None)


@mutant(
    on_error,
    {"WIRE.lost-anchor-recovers": "Upstream error", "WIRE.expired-socket-recovers": "Upstream error"},
    cases="websocket",
)
def hides_the_code_of_socket_errors(reply):
    reply.error = {"message": "Upstream error.", "code": "upstream_error"}


@mutant(on_request, {"WIRE.own-lost-anchor-recovers": "previous_response_id"})
def chains_http_requests_itself_with_no_recovery(request):
    if len(request.items) > 2:
        request.body["previous_response_id"] = "resp_1"
        request.items = request.items[-1:]


class Redialling:
    """A socket that hides its end from the gateway, and sends the next frame on a new one."""

    def __init__(self, socket, dial):
        self._socket = socket
        self._dial = dial
        self._successors = asyncio.Queue()

    async def __aiter__(self):
        socket = self._socket
        while True:
            async for message in socket:
                yield message
            socket = await self._successors.get()

    async def send_frame(self, frame, opcode):
        # The provider drops the socket just before ASK-2, and its close may still be on the way.
        if self._socket.closed or b"ASK-2" in frame:
            await self._socket.close()
            self._socket = await self._dial()
            self._successors.put_nowait(self._socket)
            body = json.loads(frame)
            body.pop("previous_response_id", None)
            frame = json.dumps(body).encode()
        await self._socket.send_frame(frame, opcode)

    def __getattr__(self, name):
        return getattr(self._socket, name)


@mutant(around_dialling, {"WIRE.dropped-socket-recovers": "never saw 2 of 3"})
async def reconnects_quietly_and_sends_only_the_delta(dial):
    return Redialling(await dial(), dial)


@mutant(around_client, {"WIRE.http-only-provider": "No socket"})
async def accepts_an_upgrade_that_the_provider_refused(request, handle):
    answer = await handle(request)
    if "Upgrade" not in request.headers or answer.status == 101:
        return answer
    client = web.WebSocketResponse()
    await client.prepare(request)
    async for _ in client:
        await client.send_json({"type": "error", "status": 400, "error": {"message": "No socket."}})
    return client


@mutant(around_client, {"WIRE.turn": "gave up on WebSocket|upgrade was refused"}, cases="websocket")
async def refuses_every_upgrade(request, handle):
    return web.Response(status=426) if "Upgrade" in request.headers else await handle(request)
