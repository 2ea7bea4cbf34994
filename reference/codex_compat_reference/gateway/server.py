"""The listener: who may call, and where each call goes."""

import asyncio
import hmac
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from codex_compat_reference.gateway.client_records import OWN_ETAG
from codex_compat_reference.gateway.config import Config
from codex_compat_reference.gateway.control import control, json_answer
from codex_compat_reference.gateway.errors import ConfigError, Refusal
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.http_relay import relay_post
from codex_compat_reference.gateway.socket_relay import relay_socket

# Any port, since a tunnel or a port bridge may stand in front.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_BASE_PATH = re.compile(r"^(/v1|/backend-api/codex)")


@asynccontextmanager
async def serving(config: Config, provider: str | None = None) -> AsyncIterator[Gateway]:
    gateway = Gateway(config)
    # Cancellation is how a client's leaving reaches the provider.
    server = web.Server(partial(_handle, gateway), handler_cancellation=True, access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    try:
        if provider:
            await gateway.switch(provider)
        try:
            await web.TCPSite(runner, "127.0.0.1", config.port, backlog=1024).start()
        except OSError as error:
            raise ConfigError(f"Cannot listen on port {config.port}: {error.strerror}.") from None
        following = asyncio.create_task(gateway.follow_client_records())
        try:
            yield gateway
        finally:
            following.cancel()
    finally:
        await runner.cleanup()
        await gateway.close()


async def _handle(gateway: Gateway, request: web.BaseRequest) -> web.StreamResponse:
    try:
        _check_caller(request)
        return await _route(gateway, request)
    except Refusal as refusal:
        return json_answer({"error": refusal.error}, refusal.status)
    except ConnectionError:
        raise asyncio.CancelledError from None


async def _route(gateway: Gateway, request: web.BaseRequest) -> web.StreamResponse:
    if request.path.startswith("/control/"):
        _check_bearer(request, gateway.token, "control token")
        return await control(gateway, request)
    if gateway.config.client_key:
        _check_bearer(request, gateway.config.client_key, "client key")
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    path = _BASE_PATH.sub("", request.path)
    query = request.rel_url.raw_query_string
    route = f"{path}?{query}" if query else path
    match request.method, path:
        case "POST", "/responses" | "/responses/compact":
            return await relay_post(gateway, request, route)
        case "GET", "/responses":
            return await relay_socket(gateway, request, route)
        case "GET", "/models" if "client_version" in request.query:
            gateway.publisher.route = route
            answer = json_answer({"models": await gateway.catalog()})
            answer.headers["ETag"] = OWN_ETAG
            return answer
        case "GET", "/models":
            async with await gateway.upstream.request(gateway.provider, route, request.headers) as reply:
                return (await gateway.upstream.whole_answer(reply))[1]
    raise Refusal("not_found", f"The gateway does not serve {request.method} {request.path}.", 404)


def _check_caller(request: web.BaseRequest) -> None:
    """A web page can reach loopback too, directly or under a rebound name. Codex sends no Origin."""
    host = request.headers.get("Host", "")
    if not _LOOPBACK_HOST.fullmatch(host):
        raise Refusal("foreign_host", "The gateway answers only under a loopback host name.", 403)
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise Refusal("foreign_origin", "The gateway does not answer web pages.", 403)


def _check_bearer(request: web.BaseRequest, secret: str, name: str) -> None:
    given = request.headers.get("Authorization", "").encode(errors="replace")
    if not hmac.compare_digest(given, f"Bearer {secret}".encode()):
        raise Refusal("invalid_api_key", f"Send the gateway's {name} as a bearer token.", 401)
