"""Stands where a synthetic provider would, and passes requests on to a real one.

Only this process holds a real credential: Codex and the gateway stay in their sandboxes with synthetic keys.
"""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Mapping

import aiohttp
from aiohttp import web
from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

from codex_compat.errors import HarnessError
from codex_compat.live.accounts import ACCOUNT_HEADER, Account
from codex_compat.live.forwarded import note_event, note_failure, note_request
from codex_compat.live.proxies import proxy_for, session_options
from codex_compat.recording.compression import decoded
from codex_compat.recording.events import json_object
from codex_compat.recording.sse import Json, SseReader, parse_event
from codex_compat_upstream.ids import ID_SIGNATURE
from codex_compat_upstream.journal import Exchange, Transport
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.reading import object_in, objects_in
from codex_compat_upstream.replies import Rejection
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

UNREACHABLE = (aiohttp.ClientError, TimeoutError, ProxyError, ProxyConnectionError, ProxyTimeoutError)
UNBOUND = (None, "NO_CONSTRAINT")


class CutOff(Exception):
    pass


class Forwarder:
    _stand_in: Provider

    def __init__(self, account: Account) -> None:
        self._account = account
        self._proxy = proxy_for(account.url)
        self._requests = 0
        self._objection: str | None = None
        self.met_synthetic = False

    def take_objection(self) -> str | None:
        """Why the forwarder itself ended an exchange since the last call, which leaves the case unjudged."""
        objection, self._objection = self._objection, None
        return objection

    async def check_region(self) -> None:
        """Codex sends a regional workspace's requests elsewhere. If the check is not answered, the first turn tells."""
        account, workspaces = self._account, []
        with contextlib.suppress(*UNREACHABLE):
            async with (
                asyncio.timeout(30),
                self._session() as session,
                session.get(account.url.parent / "wham/accounts/check", headers=account.headers) as answer,
            ):
                workspaces = objects_in(json_object(await answer.read()).get("accounts"))
        for workspace in (each for each in workspaces if each.get("id") == account.account_id):
            origin = workspace.get("workspace_backend_origin")
            moved = origin not in (*UNBOUND, str(account.url.with_scheme("https").origin()))
            if moved or workspace.get("account_routing_override") not in UNBOUND:
                raise HarnessError(
                    "This login's workspace is bound to a region, and `live` cannot route to one. No conversation "
                    "was sent. Sign Codex in to a personal workspace, or use --official-key-env."
                )

    @contextlib.asynccontextmanager
    async def serving(
        self, stand_in: Provider, listener: socket.socket, tls: ssl.SSLContext | None
    ) -> AsyncIterator[None]:
        self._stand_in = stand_in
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
        async def never_elsewhere(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            response = await send(request)
            if 300 <= response.status < 400 and "Location" in response.headers:
                response.close()
                raise aiohttp.ClientError("it redirects, and a redirect is never followed")
            return response

        return aiohttp.ClientSession(
            **session_options(self._proxy),
            middlewares=[never_elsewhere],
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            read_bufsize=MAX_LINE_BYTES,
        )

    async def _handle(self, request: web.BaseRequest, session: aiohttp.ClientSession) -> web.StreamResponse:
        path = request.path.removeprefix(self._stand_in.path)
        if (request.method, path) not in ROUTES or path == request.path:
            return _refusal(404, f"Invalid URL ({request.method} {request.path}).")
        stand_in, key = self._stand_in, request.headers.get("Authorization", "").removeprefix("Bearer ")
        if stand_in.login and key in stand_in.login.access_tokens:
            # The real account id is added below, which must not hide that a gateway lost the synthetic one.
            try:
                stand_in.login.check(key, request.headers)
            except Rejection as rejection:
                return _refusal(rejection.status, rejection.message)
        elif key not in (account.key for account in stand_in.accounts):
            return _refusal(401, f"The key is not that of provider '{stand_in.name}'.")
        url = (self._account.url / path[1:]).with_query(request.query)
        unsent = NOT_SENT | {"accept-encoding"}
        headers = {
            name.lower(): value
            for name, value in request.headers.items()
            if name.lower() not in unsent and not name.lower().startswith("sec-websocket-")
        } | self._account.headers
        exchange = self._begin(request, "http")
        try:
            self._admit(exchange)
            if exchange.purpose == "upgrade":
                async with session.ws_connect(url, headers=headers, max_msg_size=MAX_LINE_BYTES) as provider:
                    return await self._converse(request, provider, exchange)
            raw = await request.clone(client_max_size=MAX_REQUEST_BYTES).read()
            if exchange.asks_model:
                note_request(self._stand_in, exchange, json_object(decoded(raw, headers)))
            async with session.request(request.method, url, headers=headers, data=raw or None) as answer:
                return await self._pass_answer(request, answer, exchange)
        except aiohttp.WSServerHandshakeError as refused:
            status, message = refused.status, "The WebSocket upgrade was refused."
        except UNREACHABLE as error:
            cause = getattr(error, "os_error", error)
            status, message = 502, self._hidden(f"{url.host} could not be used: {cause}")
        except CutOff as objection:
            status, message = 400, str(objection)
        note_failure(exchange, status, message)
        return _refusal(status, message)

    def _begin(self, request: web.BaseRequest, transport: Transport) -> Exchange:
        return self._stand_in.begin(
            transport, request.method, request.path, request.headers, request.query_string
        )

    def _admit(self, exchange: Exchange) -> None:
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            self._object(f"The run reached its limit of {MAX_REQUESTS} requests to '{exchange.provider}'.")
        self._stand_in.journal.add(exchange)

    def _object(self, cause: str) -> None:
        self._objection = cause
        raise CutOff(cause)

    async def _pass_answer(
        self, request: web.BaseRequest, answer: aiohttp.ClientResponse, exchange: Exchange
    ) -> web.StreamResponse:
        headers = self._returned(answer.headers)
        exchange.status, exchange.answer_headers = (
            answer.status,
            {name.lower(): it for name, it in headers.items()},
        )
        if answer.status != 200 or answer.content_type == "application/json":
            text = self._hidden(await answer.text(errors="replace"))
            # A stream may be mislabelled as JSON.
            if events := SseReader().feed(text.encode()):
                self._inspect(events, text, exchange)
            else:
                exchange.answer_body = json_object(text)
                self._refuse_tool_calls({"response": exchange.answer_body})
            self.met_synthetic |= ID_SIGNATURE in text
            if answer.status != 200:
                note_failure(exchange, answer.status, text)
            exchange.settle()
            return web.Response(status=answer.status, headers=headers, body=text.encode())
        response, reader = web.StreamResponse(headers=headers), SseReader()
        await response.prepare(request)
        with contextlib.suppress(CutOff, ConnectionError):
            try:
                # Whole lines, so that no credential is split between two pieces.
                async for line in answer.content:
                    text = self._hidden(line.decode(errors="replace"))
                    self._inspect(reader.feed(text.encode()), text, exchange)
                    await response.write(text.encode())
            except aiohttp.ClientPayloadError:
                note_failure(exchange, 502, "The stream broke off.")
        return response

    async def _converse(
        self, request: web.BaseRequest, provider: aiohttp.ClientWebSocketResponse, upgrade: Exchange
    ) -> web.WebSocketResponse:
        upgrade.status = 101
        upgrade.settle()
        gateway = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES, timeout=1)
        await gateway.prepare(request)
        current = upgrade

        async def outward() -> None:
            nonlocal current
            async for frame in gateway:
                if frame.type is not aiohttp.WSMsgType.TEXT:
                    return
                if (body := json_object(frame.data)).get("type") == "response.create":
                    self._admit(current := self._begin(request, "websocket"))
                    note_request(self._stand_in, current, body)
                    current.status = 101
                else:
                    current.frames.append(body)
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

    def _inspect(self, events: list[Json], text: str, exchange: Exchange) -> None:
        self.met_synthetic |= ID_SIGNATURE in text
        for event in events:
            self._refuse_tool_calls(event)
            note_event(exchange, event)

    def _refuse_tool_calls(self, event: Json) -> None:
        """A tool could read the user's files, and the provider would get what it read."""
        output = object_in(event, "response").get("output")
        items = [object_in(event, "item"), *(output if isinstance(output, list) else ())]
        if any(str(object_in(item).get("type")) in CALLS for item in items):
            self._object(
                f"The model of '{self._stand_in.name}' called a tool, which a live run never allows."
            )

    def _hidden(self, text: str) -> str:
        """Providers quote the key in their errors."""
        for secret, name in self._account.secrets(self._stand_in.name).items():
            text = text.replace(secret, f"[{name}]")
        return text

    def _returned(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {name: self._hidden(it) for name, it in headers.items() if name.lower() not in NOT_RETURNED}


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)
