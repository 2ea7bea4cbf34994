"""Faults in the life of a WebSocket, and in chaining requests."""

import asyncio
import json

from aiohttp import WSMsgType, web

from tests.mutants.edges import around_client, around_dialling, on_error, on_event, on_request
from tests.mutants.model import PUBLIC_API, memory, mutant


@mutant(
    on_request,
    dict.fromkeys(
        ("WIRE.warm-up", "WIRE.chaining", "WIRE.unknown-anchor-is-refused"),
        "^history-lost the history behind previous_response_id:",
    ),
)
def drops_previous_response_id(request):
    request.body.pop("previous_response_id", None)


@mutant(
    on_error,
    {
        "WIRE.lost-anchor-recovers": "^refused-by-provider previous_response_not_found previous_response_id:",
        "WIRE.expired-socket-recovers": "^refused-by-provider websocket_connection_limit_reached:",
    },
    cases="websocket",
)
def hides_the_code_of_socket_errors(reply):
    reply.error = {"message": "Upstream error.", "code": "upstream_error"}


def remember_the_response(event):
    if event.kind == "response.completed":
        memory["last response"] = event.response["id"]


@mutant(
    on_request,
    dict.fromkeys(
        ("WIRE.own-lost-anchor-recovers", "WIRE.lost-anchor-recovers"),
        "^refused-by-provider previous_response_not_found",
    ),
    also=[on_event(remember_the_response)],
    cases="http",
    # Only the public API stores responses, so this chain works until the provider forgets it.
    profile=PUBLIC_API,
)
def chains_http_requests_itself_with_no_recovery(request):
    request.body["store"] = True
    if any(item.get("role") == "assistant" for item in request.items):
        request.body["previous_response_id"] = memory["last response"]
        request.items = request.items[-1:]


def without_anchor(frame):
    body = json.loads(frame)
    body.pop("previous_response_id", None)
    return json.dumps(body).encode()


class StandIn:
    """What the gateway takes for its socket to a provider."""

    def __init__(self, socket, dial):
        self._socket = socket
        self._dial = dial

    def __getattr__(self, name):
        return getattr(self._socket, name)


class Redialling(StandIn):
    """Hides the socket's end, and sends the next frame on a new one."""

    def __init__(self, socket, dial):
        super().__init__(socket, dial)
        self._read, self._successors = socket, asyncio.Queue()

    async def receive(self):
        while (message := await self._read.receive()).type is not WSMsgType.TEXT:
            self._read = await self._successors.get()
        return message

    async def send_frame(self, frame, opcode):
        # The provider drops the socket just before ASK-2, and its close may still be on the way.
        if self._socket.closed or b"ASK-2" in frame:
            await self._socket.close()
            self._socket = await self._dial()
            self._successors.put_nowait(self._socket)
            frame = without_anchor(frame)
        await self._socket.send_frame(frame, opcode)


@mutant(
    around_dialling,
    {"WIRE.dropped-socket-recovers": "^history-lost the history behind previous_response_id:"},
)
async def reconnects_quietly_and_sends_only_the_delta(dial):
    return Redialling(await dial(), dial)


class Retrying(StandIn):
    """When the socket breaks, sends its last frame again on a new one."""

    async def receive(self):
        if (message := await self._socket.receive()).type is WSMsgType.TEXT:
            return message
        self._socket = await self._dial()
        await self._socket.send_frame(without_anchor(self._last_frame), WSMsgType.TEXT)
        return await self._socket.receive()

    async def send_frame(self, frame, opcode):
        self._last_frame = frame
        await self._socket.send_frame(frame, opcode)


@mutant(
    around_dialling, {"WIRE.retry-never-duplicates-output": "^wrong-answer two attempts:"}, cases="websocket"
)
async def retries_a_frame_after_output_has_gone_out(dial):
    return Retrying(await dial(), dial)


@mutant(
    around_client,
    {"WIRE.http-only-provider": "^request-failed a turn gets status 400 before the provider is asked:"},
)
async def accepts_an_upgrade_that_the_provider_refused(request, handle):
    answer = await handle(request)
    if "Upgrade" not in request.headers or answer.status == 101:
        return answer
    client = web.WebSocketResponse()
    await client.prepare(request)
    async for _ in client:
        await client.send_json({"type": "error", "status": 400, "error": {"message": "No socket."}})
    return client


@mutant(
    around_client, {"WIRE.turn": "^(premise )?(request-failed|websocket-abandoned) .* 426"}, cases="websocket"
)
async def refuses_every_upgrade(request, handle):
    return web.Response(status=426) if "Upgrade" in request.headers else await handle(request)


@mutant(around_client, {"WIRE.socketless-provider-costs-no-retry": r"^changed error\[426\]:"})
async def reports_a_refused_upgrade_as_a_bad_gateway(request, handle):
    answer = await handle(request)
    return web.Response(status=502) if answer.status == 426 else answer
