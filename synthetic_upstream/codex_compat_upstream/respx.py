"""A provider behind respx, for the unit tests of a gateway that uses httpx. It needs the extra `respx`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from typing import Any

import httpx
import respx

from codex_compat_upstream.codings import decode
from codex_compat_upstream.delivery import Delivery, Outlet, undecodable
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.settings import MAX_REQUEST_BYTES


def mount(router: respx.Router, provider: Provider, base_url: str) -> respx.Route:
    """Let the provider answer every request under `base_url`, which stands for `provider.url`."""
    base = httpx.URL(base_url)
    prefix = base.path.rstrip("/")

    async def answer(request: httpx.Request) -> httpx.Response:
        path = provider.path + request.url.path.removeprefix(prefix)
        line = (request.method, path, request.headers, request.url.query.decode())
        exchange = provider.begin("http", *line, next(provider.connection_numbers))
        pipe = _Pipe(request)
        return await pipe.open(asyncio.create_task(Delivery(provider, exchange, pipe).respond()))

    async def answer_whole(request: httpx.Request) -> httpx.Response:
        response = await answer(request)
        assert isinstance(response.stream, _Pipe)
        await response.stream.sending
        return response

    def side_effect(request: httpx.Request) -> httpx.Response | Awaitable[httpx.Response]:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return asyncio.run(answer_whole(request))
        return answer(request)

    route = router.route(url__startswith=str(base.copy_with(path=f"{prefix}/")))
    return route.mock(side_effect=side_effect)


class _Pipe(Outlet, httpx.AsyncByteStream, httpx.SyncByteStream):
    """The provider writes at one end, in a task of its own, and httpx reads at the other."""

    sending: asyncio.Task[None]

    def __init__(self, request: httpx.Request) -> None:
        self._request = request
        self._unread = request.content
        self._head = asyncio.Future[httpx.Response]()
        self._pieces = asyncio.Queue[bytes | None]()
        self._was_reset = False

    async def open(self, sending: asyncio.Task[None]) -> httpx.Response:
        self.sending = sending
        sending.add_done_callback(lambda _: self._pieces.put_nowait(None))
        limit = self._request.extensions.get("timeout", {}).get("read")
        try:
            either: list[asyncio.Future[Any]] = [self._head, sending]
            await asyncio.wait(either, timeout=limit, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not self._head.done():
                sending.cancel()
        if self._head.done():
            return self._head.result()
        if sending.done():
            sending.result()
        raise httpx.ReadTimeout("The provider did not answer in time.", request=self._request)

    async def read(self) -> bytes:
        data, self._unread = self._unread, b""
        body = data and decode(data, self._request.headers.get("content-encoding"), MAX_REQUEST_BYTES + 1)
        if body is None:
            raise undecodable()
        return body

    def send(self, status: int, headers: Mapping[str, str], body: bytes, *, chunked: bool = False) -> None:
        self._head.set_result(httpx.Response(status, headers=headers, stream=self))
        self._pieces.put_nowait(body)

    async def start(self, headers: Mapping[str, str], *, chunked: bool) -> None:
        self._head.set_result(httpx.Response(200, headers=headers, stream=self))

    async def write(self, data: bytes) -> None:
        self._pieces.put_nowait(data)

    def reset(self) -> None:
        self._was_reset = True

    async def __aiter__(self) -> AsyncIterator[bytes]:
        limit = self._request.extensions.get("timeout", {}).get("read")
        try:
            while (piece := await asyncio.wait_for(self._pieces.get(), limit)) is not None:
                yield piece
        except TimeoutError:
            raise httpx.ReadTimeout("The provider fell silent.", request=self._request) from None
        self._end()

    def __iter__(self) -> Iterator[bytes]:
        while not self._pieces.empty() and (piece := self._pieces.get_nowait()) is not None:
            yield piece
        self._end()

    def _end(self) -> None:
        self.sending.result()
        if self._was_reset:
            raise httpx.ReadError("Connection reset by peer", request=self._request)

    async def aclose(self) -> None:
        self.sending.cancel()
