"""The connection to providers. It never retries and never follows a redirect: Codex decides both."""

from collections.abc import Mapping
from typing import Literal

import aiohttp
from aiohttp import web

from codex_compat_reference.gateway.config import Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.headers import to_client, to_provider
from codex_compat_reference.gateway.trace import without_secrets

CONNECT_SECONDS = 30
BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError)
Socket = aiohttp.ClientWebSocketResponse[Literal[False]]


class UpgradeRefused(Exception):
    def __init__(self, answer: web.Response) -> None:
        self.answer = answer


class Upstream:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # A model may think for many minutes; the client's own timeout ends a stalled turn.
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            middlewares=[self._keep_refused_upgrade],
            max_field_size=2**16,
        )

    async def close(self) -> None:
        await self._session.close()

    async def request(
        self, provider: Provider, route: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> aiohttp.ClientResponse:
        sent = to_provider(headers, provider)
        if body is not None:
            sent.setdefault("Content-Type", "application/json")
        try:
            return await self._session.request(
                "GET" if body is None else "POST",
                provider.url + route,
                headers=sent,
                data=body,
                allow_redirects=False,
                proxy=provider.proxy,
            )
        except BROKEN as error:
            raise unreachable(provider, error) from None

    async def open_socket(
        self, provider: Provider, route: str, headers: Mapping[str, str]
    ) -> tuple[Socket, Mapping[str, str]]:
        """The socket, and the headers of the provider's handshake."""
        try:
            socket = await self._session.ws_connect(
                provider.url + route,
                headers=to_provider(headers, provider),
                max_msg_size=self._limit,
                decode_text=False,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
                proxy=provider.proxy,
            )
        except BROKEN as error:
            raise unreachable(provider, error) from None
        # aiohttp has no public way to these headers, and Codex acts on several of them.
        return socket, socket._response.headers

    async def whole_answer(self, reply: aiohttp.ClientResponse) -> tuple[bytes, web.Response]:
        """The body of a reply that is not a stream, and the reply as the client is to get it."""
        try:
            body = await read_body(reply.content, self._limit)
        except BROKEN as error:
            raise Refusal("provider_unreachable", f"The provider's reply broke off: {error}", 502) from None
        if body is None:
            raise Refusal("reply_too_large", f"The provider's reply is over {self._limit} bytes.", 502)
        if reply.status >= 400:
            key = reply.request_info.headers.get("Authorization", "").removeprefix("Bearer ")
            body = without_secrets(body, [key])
        return body, web.Response(status=reply.status, headers=to_client(reply.headers), body=body)

    async def _keep_refused_upgrade(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """aiohttp would discard the body of the refusal, and follow a redirect."""
        reply = await send(request)
        if "Upgrade" in request.headers and reply.status != 101:
            async with reply:
                raise UpgradeRefused((await self.whole_answer(reply))[1])
        return reply


async def read_body(stream: aiohttp.StreamReader, limit: int) -> bytes | None:
    """None past the limit. aiohttp decompresses a piece at a time, so a compression bomb stops here too."""
    chunks, size = [], 0
    while chunk := await stream.readany():
        size += len(chunk)
        if size > limit:
            return None
        chunks.append(chunk)
    return b"".join(chunks)


def unreachable(provider: Provider, error: Exception) -> Refusal:
    cause = str(error) or type(error).__name__
    return Refusal("provider_unreachable", f"Provider '{provider.name}' did not answer: {cause}", 502)
