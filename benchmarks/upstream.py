"""`codex-compat upstream` beside aimock 1.44, in the server's own CPU time per turn. aimock needs Node.

Both run in one sandbox with their default validation and journal, and answer with 12 pieces of text, not
compressed. Eight connections load one server at a time. After a warm-up they take five turns each, and a
figure is the median. The 1 MB body holds 501 messages. Memory is the resident size when idle, and after 10,000
and 110,000 tiny turns. A long thread is a chain of marked turns on one socket of a new server, and then `/journal`.
"""

import asyncio
import io
import json
import statistics
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import orjson

from benchmarks.measure import Row
from codex_compat.cache import installed, run_npm_install
from codex_compat.clients.scripted import message
from codex_compat.sandbox.core import open_sandbox
from codex_compat.sandbox.namespaces import namespaces
from codex_compat.sandbox.variables import scrubbed_environment

PIECES, CONNECTIONS, ROUNDS = 12, 8, 5
PIECE = "sixteen letters "
HEADERS = {
    "Authorization": "Bearer key",
    "Content-Type": "application/json",
    "Accept-Encoding": "identity",
    "anthropic-version": "2023-06-01",
}
PATHS = {"responses": "/v1/responses", "chat": "/v1/chat/completions", "anthropic": "/v1/messages"}
# Name: (messages, whether it goes over WebSocket, turns per connection, the goal).
LOADS = {
    "tiny body": (1, False, 200, 1 / 1.5),
    "1 MB": (501, False, 8, 1 / 4),
    "WebSocket": (1, True, 200, 1 / 2),
}


def body(protocol, messages):
    talk = [(("user", "assistant")[n % 2], f"{n} " + "some words " * 180) for n in range(messages - 1)]
    talk.append(("user", "Hello."))
    common = {"model": "gpt-6.1-sol", "stream": True}
    if protocol == "responses":
        return {**common, "store": False, "input": [message(*said) for said in talk]}
    return {
        **common,
        "max_tokens": 1000,
        "messages": [{"role": role, "content": text} for role, text in talk],
    }


def ours(protocol):
    options = ["--key", "key", "--reply", PIECE * PIECES, "--protocol", protocol]
    return [sys.executable, "-m", "codex_compat", "upstream", *options]


def aimock(folder):
    install = installed(
        "aimock-1.44.0", "aimock 1.44.0", lambda to: run_npm_install(["@copilotkit/aimock@1.44.0"], to)
    )
    fixture = {"fixtures": [{"match": {"userMessage": "Hello."}, "response": {"content": PIECE * PIECES}}]}
    (folder / "fixture.json").write_text(json.dumps(fixture))
    options = ["-f", "fixture.json", "-c", str(len(PIECE)), "--log-level", "silent"]
    return [str(install / "node_modules/.bin/llmock"), *options]


async def turn_on(socket, request):
    await socket.send_str(orjson.dumps({"type": "response.create", **request}).decode())
    while '"response.completed"' not in (frame := await socket.receive_str()):
        assert not frame.startswith('{"type":"error"'), frame
    return frame


class Server:
    def __init__(self, sandbox, session, process, port):
        self.sandbox, self.session, self.process, self.port = sandbox, session, process, port
        self.origin = f"http://127.0.0.1:{port}"

    async def proc(self, pattern):
        command = ["/bin/sh", "-c", f"cat /proc/{self.process.pid}/{pattern}"]
        return (await self.sandbox.run(command, env={"PATH": "/usr/bin:/bin"}, cwd=Path("/")))[1]

    async def cpu_ms(self):
        return sum(int(line.split()[0]) for line in (await self.proc("task/*/schedstat")).splitlines()) / 1e6

    async def memory_mb(self, figure="VmRSS"):
        return int((await self.proc("status")).partition(f"{figure}:")[2].split()[0]) / 1024

    async def wait_until_ready(self):
        while self.process.running:
            try:
                return (await self.sandbox.connect(self.port)).close()
            except OSError:
                await asyncio.sleep(0.05)
        raise RuntimeError(self.process.log.text())

    async def cpu_per_turn(self, protocol, messages, websocket, turns):
        url, request = self.origin + PATHS[protocol], body(protocol, messages)
        data = orjson.dumps(request)

        async def over_http():
            for _ in range(turns):
                async with self.session.post(url, data=io.BytesIO(data), headers=HEADERS) as reply:
                    assert (await reply.read()).count(f'"{PIECE}"'.encode()) == PIECES

        async def over_websocket():
            async with self.session.ws_connect(url, headers=HEADERS) as socket:
                for _ in range(turns):
                    await turn_on(socket, request)

        before = await self.cpu_ms()
        await asyncio.gather(*((over_websocket if websocket else over_http)() for _ in range(CONNECTIONS)))
        return (await self.cpu_ms() - before) / (turns * CONNECTIONS)

    async def cpu_of_long_thread(self, turns):
        before, anchor = await self.cpu_ms(), None
        async with self.session.ws_connect(self.origin + PATHS["responses"], headers=HEADERS) as socket:
            for number in range(1, turns + 1):
                asking = {"input": [message("user", f"ASK-{number}")], "previous_response_id": anchor}
                anchor = orjson.loads(await turn_on(socket, body("responses", 1) | asking))["response"]["id"]
        async with self.session.get(f"{self.origin}/journal", headers=HEADERS) as reply:
            assert len((await reply.json())[-1]["context"]) == turns
        return await self.cpu_ms() - before


async def memory(started, folder):
    async with started(ours("responses")) as server:
        yield Row("Upstream's idle memory, beside its limit", await server.memory_mb(), 60, "MB", 1)
        await server.cpu_per_turn("responses", 1, False, 10_000 // CONNECTIONS)
        early = await server.memory_mb()
        await server.cpu_per_turn("responses", 1, False, 100_000 // CONNECTIONS)
        yield Row(
            "Its memory after 100,000 more turns, beside before", await server.memory_mb(), early, "MB", 1.05
        )


async def long_thread(started, folder):
    cpu = {2000: [], 200: []}
    for turns in sorted(cpu) * 3:
        async with started(ours("responses")) as server:
            cpu[turns].append(await server.cpu_of_long_thread(turns))
            peak = await server.memory_mb("VmHWM")
    yield Row(
        "Upstream's CPU for a thread of 2,000 turns, beside 200",
        *map(statistics.median, cpu.values()),
        "ms",
        12,
    )
    yield Row("Its peak memory then, beside its limit", peak, 100, "MB", 1)


async def cpu_per_turn(started, folder):
    for protocol in PATHS:
        async with started(ours(protocol)) as first, started(aimock(folder)) as second:
            for name, (messages, websocket, turns, goal) in LOADS.items():
                if websocket and protocol != "responses":
                    continue
                load = (protocol, messages, websocket, turns)
                samples = [
                    [await each.cpu_per_turn(*load) for each in (first, second)] for _ in range(ROUNDS + 1)
                ]
                cpu = map(statistics.median, zip(*samples[1:], strict=True))
                yield Row(f"Upstream's CPU per turn, {protocol}, {name}, beside aimock", *cpu, "ms", goal)


async def measure(folder, parts):
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(open_sandbox(namespaces, folder, "bench"))
        session = await stack.enter_async_context(sandbox.http())

        @asynccontextmanager
        async def started(command):
            port, environment = sandbox.reserve_port(), scrubbed_environment(folder, folder)
            process = await sandbox.spawn([*command, "--port", str(port)], env=environment, cwd=folder)
            try:
                server = Server(sandbox, session, process, port)
                await server.wait_until_ready()
                yield server
            finally:
                await process.stop(0)

        return [row for part in parts async for row in part(started, folder)]


def rows(parts=(memory, long_thread, cpu_per_turn)):
    with tempfile.TemporaryDirectory() as folder:
        yield from asyncio.run(measure(Path(folder).resolve(), parts))
