"""Stands where a synthetic provider would, and passes requests on to a real one.

Only this process holds a real credential: Codex and the gateway stay in their sandboxes with synthetic keys.
"""

import asyncio
import contextlib
import socket
import ssl
import time
import urllib.request
from collections.abc import AsyncIterator, Mapping

import aiohttp
import orjson
from aiohttp import web

from codex_compat.clients.wire import object_in
from codex_compat.live.accounts import ACCOUNT_HEADER, Account, is_loopback
from codex_compat.live.forwarded import ForwardedRequest, holds_seal
from codex_compat.recording.calls import json_object
from codex_compat.recording.compression import decoded
from codex_compat.recording.sse import Json, SseReader, parse_event
from codex_compat_upstream.ids import ID_SIGNATURE
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.responses.items import CALLS
from codex_compat_upstream.settings import MAX_REQUEST_BYTES

# For each provider in one run, so that a gateway in a loop cannot spend the user's quota.
MAX_REQUESTS = 60
MAX_LINE_BYTES = 2**23
ROUTES = {("POST", "/responses"), ("POST", "/responses/compact"), ("GET", "/responses"), ("GET", "/models")}
ONE_HOP = {"host", "connection", "keep-alive", "upgrade", "te", "transfer-encoding", "content-length"}
NOT_SENT = {
    *ONE_HOP,
    "authorization",
    "proxy-authorization",
    "x-api-key",
    "api-key",
    "cookie",
    ACCOUNT_HEADER,
}
NOT_RETURNED = {*ONE_HOP, "content-encoding", "set-cookie"}


class CutOff(Exception):
    pass


class Forwarder:
    def __init__(self, stand_in: Provider, account: Account, forwarded: list[ForwardedRequest]) -> None:
        self._stand_in = stand_in
        self._account = account
        self._forwarded = forwarded
        self._requests = 0
        self.met_synthetic = False
        # Why the forwarder itself ended an exchange, which leaves the case unjudged.
        self.objection: str | None = None

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
        host, port = listener.getsockname()[:2]
        self._stand_in.origin = self._stand_in.origin or f"{'https' if tls else 'http'}://{host}:{port}"
        async with self._session() as session:
            server = web.Server(
                lambda request: self._handle(request, session),
                handler_cancellation=True,
                access_log=None,
                auto_decompress=False,
            )
            runner = web.ServerRunner(server, shutdown_timeout=0.01)
            await runner.setup()
            try:
                await web.SockSite(runner, listener, ssl_context=tls).start()
                yield
            finally:
                await runner.cleanup()

    def _session(self) -> aiohttp.ClientSession:
        url = self._account.url

        async def never_elsewhere(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            response = await send(request)
            if 300 <= response.status < 400 and "Location" in response.headers:
                response.close()
                raise aiohttp.ClientError("it redirects, and a redirect is never followed")
            return response

        unproxied = is_loopback(url) or urllib.request.proxy_bypass(url.host or "")
        return aiohttp.ClientSession(
            proxy=None if unproxied else urllib.request.getproxies().get("https"),
            middlewares=[never_elsewhere],
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            read_bufsize=MAX_LINE_BYTES,
        )

    async def _handle(self, request: web.BaseRequest, session: aiohttp.ClientSession) -> web.StreamResponse:
        path = request.path.removeprefix(self._stand_in.path)
        if (request.method, path) not in ROUTES or path == request.path:
            return _refusal(404, f"Invalid URL ({request.method} {request.path}).")
        if request.headers.get("Authorization") != f"Bearer {self._stand_in.key}":
            return _refusal(401, f"The key is not that of provider '{self._stand_in.name}'.")
        url = (self._account.url / path[1:]).with_query(request.query)
        unsent = NOT_SENT | {"accept-encoding"}
        headers = {
            name.lower(): value
            for name, value in request.headers.items()
            if name.lower() not in unsent and not name.lower().startswith("sec-websocket-")
        } | self._account.headers
        upgrade = (request.method, path) == ("GET", "/responses")
        noted = ForwardedRequest(self._stand_in.name, "websocket" if upgrade else "http", path)
        try:
            self._admit(noted)
            if upgrade:
                async with session.ws_connect(url, headers=headers, max_msg_size=MAX_LINE_BYTES) as provider:
                    return await self._converse(request, provider, noted)
            raw = await request.clone(client_max_size=MAX_REQUEST_BYTES).read()
            _note_request(noted, json_object(decoded(raw, headers)))
            async with session.request(request.method, url, headers=headers, data=raw or None) as answer:
                return await self._pass_answer(request, answer, noted)
        except aiohttp.WSServerHandshakeError as refused:
            noted.status, noted.error = refused.status, "The WebSocket upgrade was refused."
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = getattr(error, "os_error", error)
            noted.status, noted.error = 502, self._hidden(f"{url.host} could not be used: {cause}")
        except CutOff as objection:
            noted.status, noted.error = 400, str(objection)
        noted.ended_at = time.monotonic()
        return _refusal(noted.status, noted.error)

    def _admit(self, noted: ForwardedRequest) -> None:
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            self._object(f"The run reached its limit of {MAX_REQUESTS} requests to '{noted.provider}'.")
        self._forwarded.append(noted)

    def _object(self, cause: str) -> None:
        self.objection = cause
        raise CutOff(cause)

    async def _pass_answer(
        self, request: web.BaseRequest, answer: aiohttp.ClientResponse, noted: ForwardedRequest
    ) -> web.StreamResponse:
        noted.status, headers = answer.status, self._returned(answer.headers)
        if answer.status != 200 or answer.content_type == "application/json":
            text = self._hidden(await answer.text(errors="replace"))
            noted.error = "" if answer.status == 200 else text[:600]
            kind = "response.completed" if answer.status == 200 else "error"
            # A stream may be mislabelled as JSON.
            events = SseReader().feed(text.encode()) or [{"type": kind, "response": json_object(text)}]
            self._inspect(events, text, noted)
            return web.Response(status=answer.status, headers=headers, body=text.encode())
        response, reader = web.StreamResponse(headers=headers), SseReader()
        await response.prepare(request)
        with contextlib.suppress(CutOff, ConnectionError):
            try:
                # Whole lines, so that no credential is split between two pieces.
                async for line in answer.content:
                    text = self._hidden(line.decode(errors="replace"))
                    self._inspect(reader.feed(text.encode()), text, noted)
                    await response.write(text.encode())
            except aiohttp.ClientPayloadError:
                noted.status, noted.error = 502, "The stream broke off."
        return response

    async def _converse(
        self, request: web.BaseRequest, provider: aiohttp.ClientWebSocketResponse, upgrade: ForwardedRequest
    ) -> web.WebSocketResponse:
        upgrade.status, upgrade.ended_at = 101, time.monotonic()
        gateway = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES, timeout=1)
        await gateway.prepare(request)
        current = upgrade

        async def outward() -> None:
            nonlocal current
            async for frame in gateway:
                if frame.type is not aiohttp.WSMsgType.TEXT:
                    return
                if (body := json_object(frame.data)).get("type") == "response.create":
                    current = ForwardedRequest(upgrade.provider, "websocket", upgrade.path)
                    self._admit(current)
                    _note_request(current, body)
                await provider.send_str(frame.data)

        async def inward() -> None:
            async for frame in provider:
                if frame.type is not aiohttp.WSMsgType.TEXT:
                    return
                text = self._hidden(frame.data)
                self._inspect([event] if (event := parse_event(text)) else [], text, current)
                await gateway.send_str(text)

        directions = [asyncio.create_task(outward()), asyncio.create_task(inward())]
        try:
            await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for direction in directions:
                direction.cancel()
            await asyncio.gather(*directions, return_exceptions=True)
        await gateway.close()
        return gateway

    def _inspect(self, events: list[Json], text: str, noted: ForwardedRequest) -> None:
        self.met_synthetic |= ID_SIGNATURE in text
        for event in events:
            output = object_in(event, "response").get("output")
            items = [object_in(event, "item"), *(output if isinstance(output, list) else ())]
            # A tool could read the user's files, and the provider would get what it read.
            if any(isinstance(item, dict) and str(item.get("type")) in CALLS for item in items):
                self._object(f"The model of '{noted.provider}' called a tool, which a live run never allows.")
            noted.note(event)

    def _hidden(self, text: str) -> str:
        """Providers quote the key in their errors."""
        for secret, name in self._account.secrets(self._stand_in.name).items():
            text = text.replace(secret, f"[{name}]")
        return text

    def _returned(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {name: self._hidden(it) for name, it in headers.items() if name.lower() not in NOT_RETURNED}


def _note_request(noted: ForwardedRequest, body: Json) -> None:
    noted.request, noted.sealed = orjson.dumps(body.get("input", "")).decode(), holds_seal(body)


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)
