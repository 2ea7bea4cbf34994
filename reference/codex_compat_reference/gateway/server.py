"""The listener: where each call goes."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import unquote

from aiohttp import web
from multidict import CIMultiDict

from codex_compat_reference.gateway.callers import check_bearer, check_caller, check_same_user
from codex_compat_reference.gateway.config import Config
from codex_compat_reference.gateway.control import control, json_answer
from codex_compat_reference.gateway.errors import ConfigError, Refusal
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.headers import gets_login
from codex_compat_reference.gateway.http_relay import relay_other, relay_post
from codex_compat_reference.gateway.socket_relay import relay_socket

_BASE_PATH = re.compile(r"^(/v1|/backend-api/codex)(?=/)")
_WITHOUT_BASE = ("/responses", "/responses/compact", "/models")
_LEAVES_BASE = re.compile(r"[/\\]\.\.([/\\;]|$)")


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
        check_caller(request)
        return await _route(gateway, request)
    except Refusal as refusal:
        answer = json_answer({"error": refusal.error}, refusal.status)
        answer.headers.update(refusal.headers)
        return answer
    except ConnectionError:
        raise asyncio.CancelledError from None


async def _route(gateway: Gateway, request: web.BaseRequest) -> web.StreamResponse:
    if request.path.startswith("/control/"):
        check_bearer(request, gateway.token, "control token")
        return await control(gateway, request)
    if gateway.config.client_key:
        check_bearer(request, gateway.config.client_key, "client key")
    else:
        await check_same_user(request)
    path, based = _BASE_PATH.subn("", request.rel_url.raw_path)
    if not (based or path in _WITHOUT_BASE) or _LEAVES_BASE.search(unquote(path)):
        raise Refusal("not_found", f"The gateway does not serve {request.method} {request.path}.", 404)
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    query = request.rel_url.raw_query_string
    route = f"{path}?{query}" if query else path
    match request.method, path:
        case "POST", "/responses" | "/responses/compact":
            return await relay_post(gateway, request, route)
        case "GET", _ if request.headers.get("Upgrade", "").lower() == "websocket":
            return await relay_socket(gateway, request, route)
        case "GET", "/models" if "client_version" in request.query:
            return await _serve_catalog(gateway, request, route)
    return await relay_other(gateway, request, route)


async def _serve_catalog(gateway: Gateway, request: web.BaseRequest, route: str) -> web.Response:
    provider, publisher = gateway.provider, gateway.publisher
    publisher.route = route
    # A condition names the gateway's tag, which means nothing to the service.
    sent = CIMultiDict(pair for pair in request.headers.items() if not pair[0].lower().startswith("if-"))
    reply = await publisher.ask_service(provider, sent)
    if reply and reply.status == 401 and gets_login(request.headers, provider):
        return reply.answer()
    try:
        answer = json_answer({"models": await gateway.publish(provider)})
    except Refusal as refusal:
        if reply and refusal.code == "no_client_records":
            return reply.answer()
        raise
    if reply and reply.status == 200:
        answer.headers.extend(pair for pair in reply.headers.items() if pair[0] not in answer.headers)
        await gateway.retag(answer.headers)
    answer.headers["ETag"] = publisher.tags[provider.name]
    return answer
