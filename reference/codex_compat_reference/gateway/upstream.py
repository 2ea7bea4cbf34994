"""The connection to providers. It never retries and never follows a redirect: Codex decides both."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from codex_compat_reference.gateway.config import Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.headers import bearer, to_client, to_provider
from codex_compat_reference.gateway.redaction import Secrets, without_secrets

CONNECT_SECONDS = 30
BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError)
Socket = aiohttp.ClientWebSocketResponse[Literal[False]]
_USERINFO_OR_QUERY = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]+")
_handshake = ContextVar[CIMultiDict[str]]("handshake")


@dataclass
class Reply:
    """A provider's reply. Its headers and body hold no secret; the chunks of a stream still may."""

    status: int
    headers: CIMultiDict[str]
    body: bytes = b""
    chunks: AsyncIterator[bytes] | None = None

    def answer(self) -> web.Response:
        return web.Response(status=self.status, headers=self.headers, body=self.body)


class UpgradeRefused(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class Upstream:
    def __init__(self, limit: int, secrets: Secrets) -> None:
        self._limit = limit
        self._secrets = secrets
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # A model may think for many minutes; the client's own timeout ends a stalled turn.
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            middlewares=[self._keep_upgrade_answer],
            skip_auto_headers=["Accept", "Content-Type", "User-Agent"],
            max_field_size=2**16,
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def request(
        self,
        provider: Provider,
        method: str,
        route: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        *,
        stream: bool = False,
    ) -> AsyncIterator[Reply]:
        """Leaving the block early closes the connection, which is what stops the provider's work."""
        try:
            reply = await self._session.request(
                method,
                address(provider, route),
                headers=to_provider(headers, provider),
                data=body or None,
                allow_redirects=False,
                proxy=provider.proxy,
            )
        except BROKEN as error:
            raise self._unreachable(f"Provider '{provider.name}' did not answer", error) from None
        async with reply:
            # Codex does not need a stream to name its content type.
            unnamed = stream and "Content-Type" not in reply.headers
            if reply.status == 200 and (reply.content_type == "text/event-stream" or unnamed):
                yield Reply(200, self._headers(reply), chunks=reply.content.iter_any())
            else:
                yield await self.whole_answer(reply)

    async def open_socket(
        self, provider: Provider, route: str, headers: Mapping[str, str]
    ) -> tuple[Socket, CIMultiDict[str]]:
        """The socket, and the headers of the provider's handshake."""
        try:
            socket = await self._session.ws_connect(
                address(provider, route),
                headers=to_provider(headers, provider),
                protocols=re.findall(r"[^\s,]+", headers.get("Sec-WebSocket-Protocol", "")),
                max_msg_size=self._limit,
                decode_text=False,
                autoping=False,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
                proxy=provider.proxy,
            )
        except BROKEN as error:
            raise self._unreachable(f"Provider '{provider.name}' did not answer", error) from None
        return socket, _handshake.get()

    async def whole_answer(self, reply: aiohttp.ClientResponse) -> Reply:
        try:
            body = await read_body(reply.content, self._limit)
        except BROKEN as error:
            raise self._unreachable("The provider's reply broke off", error) from None
        if body is None:
            raise Refusal("reply_too_large", f"The provider's reply is over {self._limit} bytes.", 502)
        if reply.status < 400:
            return Reply(reply.status, self._headers(reply), self._secrets.hide(body))
        # Codex writes an error into its history file, where its own token does not belong either.
        body = without_secrets(self._secrets.hide_in_error(body), [bearer(reply.request_info.headers)])
        return Reply(reply.status, self._headers(reply), body)

    def _headers(self, reply: aiohttp.ClientResponse) -> CIMultiDict[str]:
        return CIMultiDict(
            (name, self._secrets.hide_in_text(value, error=reply.status >= 400))
            for name, value in to_client(reply.headers).items()
        )

    def _unreachable(self, what: str, error: Exception) -> Refusal:
        cause = self._secrets.hide_in_text(_USERINFO_OR_QUERY.sub("", str(error))) or type(error).__name__
        return Refusal("provider_unreachable", f"{what}: {cause}", 502)

    async def _keep_upgrade_answer(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """`ws_connect` would hide the handshake's headers and a refusal's body, and follow a redirect."""
        reply = await send(request)
        if reply.status == 101:
            _handshake.set(self._headers(reply))
        elif "Upgrade" in request.headers:
            async with reply:
                raise UpgradeRefused(await self.whole_answer(reply))
        return reply


def address(provider: Provider, route: str) -> URL:
    """The route's path and query go out as the client spelled them."""
    base = URL(provider.url).with_user(None)
    path, _, query = route.partition("?")
    return URL.build(
        scheme=base.scheme,
        authority=base.raw_authority,
        path=base.raw_path.rstrip("/") + path,
        query_string="&".join(filter(None, (base.raw_query_string, query))),
        encoded=True,
    )


async def read_body(stream: aiohttp.StreamReader, limit: int) -> bytes | None:
    """None past the limit. aiohttp decompresses a piece at a time, so a compression bomb stops here too."""
    chunks, size = [], 0
    while chunk := await stream.readany():
        size += len(chunk)
        if size > limit:
            return None
        chunks.append(chunk)
    return b"".join(chunks)
