"""A provider on a port."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from weakref import WeakKeyDictionary

from aiohttp import web

from codex_compat_upstream import tcp
from codex_compat_upstream.delivery import Delivery, Outlet, undecodable
from codex_compat_upstream.login import Login
from codex_compat_upstream.protocol import parse_json
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import Rejection
from codex_compat_upstream.sockets import converse

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


@asynccontextmanager
async def serving(
    provider: Provider, listener: socket.socket, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve a provider on a bound socket. The first one that it is served on becomes its origin."""
    async with _listening(Routes(provider).handle, listener, tls) as origin:
        provider.origin = provider.origin or origin
        try:
            yield
        finally:
            provider.drop_sockets()


@asynccontextmanager
async def serving_login(login: Login, listener: socket.socket) -> AsyncIterator[None]:
    """Serve the account check and the token refresh. On the provider's own port, Codex would move to TLS."""

    async def handle(request: web.BaseRequest) -> web.Response:
        try:
            body = parse_json(await request.read() or b"{}")
            return web.json_response(login.answer(request.method, request.path, request.headers, body))
        except Rejection as rejection:
            return web.json_response({"error": rejection.error}, status=rejection.status)

    async with _listening(handle, listener, None) as login.origin:
        yield


@asynccontextmanager
async def _listening(
    handle: Handler, listener: socket.socket, tls: ssl.SSLContext | None
) -> AsyncIterator[str]:
    host, port = listener.getsockname()[:2]
    # Cancellation is how a held reply learns that its client has left.
    server = web.Server(handle, handler_cancellation=True, access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()
        yield f"{'https' if tls else 'http'}://{host}:{port}"
    finally:
        await runner.cleanup()


class Routes:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        # aiohttp has one task for each connection.
        self._connections: WeakKeyDictionary[asyncio.Task[None], int] = WeakKeyDictionary()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        provider = self._provider
        if (connection := self._connections.get(request.task)) is None:
            connection = self._connections[request.task] = next(provider.connection_numbers)
        line = (request.method, request.path, request.headers, request.query_string)
        exchange = provider.begin("http", *line, connection)
        outlet = _Connection(request)
        delivery = Delivery(provider, exchange, outlet)
        try:
            if exchange.purpose == "upgrade":
                return await converse(provider, request, exchange)
            await delivery.respond()
        except Rejection as rejection:
            delivery.refuse(rejection)
        except ConnectionError:
            raise asyncio.CancelledError from None
        return outlet.finish()


class _Connection(Outlet):
    _response: web.StreamResponse
    # aiohttp cannot send a body that only the end of the connection delimits, so that one goes around it.
    _bare: asyncio.Transport | None = None

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request

    async def read(self) -> bytes:
        try:
            return await self._request.content.readany()
        except web.RequestPayloadError:
            raise undecodable() from None

    def send(self, status: int, headers: Mapping[str, str], body: bytes, *, chunked: bool = False) -> None:
        self._response = web.Response(body=body, status=status, headers=headers)
        if chunked:
            self._response.enable_chunked_encoding()

    async def start(self, headers: Mapping[str, str], *, chunked: bool) -> None:
        self._response = web.StreamResponse(headers=headers)
        if chunked or not self._request.transport:
            await self._response.prepare(self._request)
        else:
            self._bare = self._request.transport
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            await self.write(f"HTTP/1.1 200 OK\r\n{lines}connection: close\r\n\r\n".encode())

    async def write(self, data: bytes) -> None:
        if self._bare is None:
            await self._response.write(data)
        elif self._bare.is_closing():
            raise ConnectionResetError
        else:
            self._bare.write(data)

    def reset(self) -> None:
        tcp.reset(self._request)

    def finish(self) -> web.StreamResponse:
        if self._bare:
            self._bare.close()
        return self._response
