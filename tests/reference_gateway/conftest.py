import socket
from contextlib import AsyncExitStack
from dataclasses import dataclass

import aiohttp
import orjson
import pytest
from aiohttp.test_utils import RawTestServer

from codex_compat_reference.gateway.config import parse_config
from codex_compat_reference.gateway.server import serving
from codex_compat_upstream import server
from codex_compat_upstream.provider import Provider

TOKEN = "control-token-of-the-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return orjson.loads(self.body)

    @property
    def events(self):
        return [orjson.loads(line[5:]) for line in self.body.splitlines() if line.startswith(b"data:")]

    @property
    def output(self):
        return [event["item"] for event in self.events if event["type"] == "response.output_item.done"]

    @property
    def code(self):
        return self.json["error"]["code"]


class Bench:
    """Two providers, a gateway in this process, and a client."""

    def __init__(self, folder, official, relay, session):
        self.folder, self.official, self.relay, self.session = folder, official, relay, session
        self.home = folder / "codex"
        self.home.mkdir()
        self.port = free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.running, self.helpers = AsyncExitStack(), AsyncExitStack()

    def settings(self, **changes):
        return {
            "port": self.port,
            "state": "state",
            "codex_home": "codex",
            "codex_command": "",
            "control_token": TOKEN,
            "providers": {p.name: {"url": p.url, "key": p.key} for p in (self.official, self.relay)},
            **changes,
        }

    async def restart(self, **changes):
        await self.running.aclose()
        config = parse_config(self.settings(**changes), self.folder)
        self.gateway = await self.running.enter_async_context(serving(config))

    async def provider(self, name, **options):
        """A further synthetic provider."""
        provider = Provider(name, f"key-of-{name}", **options)
        await self.helpers.enter_async_context(
            server.serving(provider, socket.create_server(("127.0.0.1", 0)))
        )
        return provider

    async def stub(self, handler, **settings):
        """Put the gateway before one provider that answers as `handler` does, for what no real one would send."""
        url = (await self.helpers.enter_async_context(RawTestServer(handler))).make_url("/v1")
        await self.restart(providers={"stub": {"url": str(url), **settings}})

    async def call(self, method, path, **options):
        async with self.session.request(method, self.origin + path, **options) as reply:
            return Answer(reply.status, reply.headers, await reply.read())

    async def control(self, path, body=None):
        method, headers = "GET" if body is None else "POST", {"Authorization": f"Bearer {TOKEN}"}
        return await self.call(method, f"/control/{path}", json=body, headers=headers)

    async def switch(self, name):
        assert (await self.control("switch", {"provider": name})).status == 200

    def body(self, *items, thread="thread-1", **fields):
        given = [self.user(item) if isinstance(item, str) else item for item in items]
        common = {"model": "gpt-6.1-sol", "stream": True, "store": False}
        return {**common, "input": given, "client_metadata": {"thread_id": thread}, **fields}

    @staticmethod
    def user(text, role="user"):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    async def ask(self, *items, headers=None, **fields):
        return await self.call("POST", "/v1/responses", json=self.body(*items, **fields), headers=headers)

    async def compact(self, *items, **fields):
        (seal,) = (await self.ask(*items, {"type": "compaction_trigger"}, **fields)).output
        return seal

    def socket(self, **options):
        return self.session.ws_connect(f"{self.origin}/v1/responses", max_msg_size=0, **options)

    async def frame(self, socket, *items, **fields):
        """Send one request on a socket, and return the event that ends its answer."""
        await socket.send_json({"type": "response.create", **self.body(*items, **fields)})
        return await self.until(
            socket, "response.completed", "response.incomplete", "response.failed", "error"
        )

    @staticmethod
    async def until(socket, *kinds):
        while (event := await socket.receive_json(timeout=20))["type"] not in kinds:
            pass
        return event


@pytest.fixture
async def bench(tmp_path):
    async with AsyncExitStack() as stack:
        providers = [Provider(name, f"key-of-{name}") for name in ("official", "relay")]
        for provider in providers:
            await stack.enter_async_context(server.serving(provider, socket.create_server(("127.0.0.1", 0))))
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True), timeout=aiohttp.ClientTimeout(60)
        )
        bench = Bench(tmp_path, *providers, await stack.enter_async_context(session))
        await stack.enter_async_context(bench.helpers)
        await stack.enter_async_context(bench.running)
        await bench.restart()
        yield bench
