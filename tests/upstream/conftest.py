import socket
from contextlib import AsyncExitStack

import aiohttp
import pytest

from codex_compat.clients import wire
from codex_compat.sandbox.network import Network
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.server import serving


class Line:
    """A client of one provider, on one transport."""

    def __init__(self, provider, session, transport):
        self.provider, self.session, self.transport = provider, session, transport
        self.headers = {"Authorization": f"Bearer {provider.key}", "originator": "tests"}
        self.socket = None

    async def send(self, *items, path="/responses", compress=False, **fields):
        body = {"model": "m", "stream": True, "store": False, "input": list(items), **fields}
        body = {name: value for name, value in body.items() if value is not None}
        url = self.provider.url + path
        if self.transport == "http":
            return await wire.request(Network(), url, self.headers, body, compress=compress)
        self.socket = self.socket or await wire.connect(self.session, url, self.headers)
        return (
            self.socket
            if isinstance(self.socket, wire.Answer)
            else await wire.exchange_frames(self.socket, body)
        )


@pytest.fixture
async def connect():
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession())

        async def connect(transport="http", name="official", **options):
            provider = Provider(name, f"key-{name}", **options)
            await stack.enter_async_context(serving(provider, socket.create_server(("127.0.0.1", 0))))
            return Line(provider, session, transport)

        yield connect


@pytest.fixture(params=["http", "websocket"])
async def line(request, connect):
    return await connect(request.param)
