"""`codex-compat upstream` beside aimock 1.44, in the server's own CPU time per turn. aimock needs Node.

Both run in one sandbox with their default validation and journal, and answer with 20 events. Eight
connections load one server at a time. After a warm-up they take five turns each, and a figure is the median.
The 40 KB and 1 MB bodies hold 20 and 501 messages. Memory is the resident size when idle, and after 10,000
and 110,000 tiny turns.
"""

import asyncio
import io
import json
import statistics
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import orjson

from benchmarks.measure import Row
from codex_compat.cache import installed, run_npm_install
from codex_compat.clients.scripted import message
from codex_compat.sandbox.core import open_sandbox
from codex_compat.sandbox.namespaces import namespaces
from codex_compat.sandbox.variables import scrubbed_environment

EVENTS, CONNECTIONS, ROUNDS = 20, 8, 5
REPLY = "sixteen letters " * 12
HEADERS = {"Authorization": "Bearer key", "Content-Type": "application/json"}


def body(messages):
    talk = [message(("user", "assistant")[n % 2], f"{n} " + "some words " * 180) for n in range(messages - 1)]
    return {
        "model": "gpt-6.1-sol",
        "stream": True,
        "store": False,
        "input": [*talk, message("user", "Hello.")],
    }


# Name: (the request, whether it goes over WebSocket, turns per connection, the goal).
LOADS = {
    "tiny body": (body(1), False, 400, 1 / 1.5),
    "40 KB": (body(20), False, 200, 1 / 2),
    "1 MB": (body(501), False, 15, 1 / 2),
    "WebSocket": ({"type": "response.create", **body(1)}, True, 400, 1 / 2),
}


class Server:
    def __init__(self, sandbox, session, process, port):
        self.sandbox, self.session, self.process, self.port = sandbox, session, process, port

    async def proc(self, pattern):
        command = ["/bin/sh", "-c", f"cat /proc/{self.process.pid}/{pattern}"]
        return (await self.sandbox.run(command, env={"PATH": "/usr/bin:/bin"}, cwd=Path("/")))[1]

    async def cpu_ms(self):
        return sum(int(line.split()[0]) for line in (await self.proc("task/*/schedstat")).splitlines()) / 1e6

    async def resident_mb(self):
        return int((await self.proc("status")).partition("VmRSS:")[2].split()[0]) / 1024

    async def wait_until_ready(self):
        while self.process.running:
            try:
                return (await self.sandbox.connect(self.port)).close()
            except OSError:
                await asyncio.sleep(0.05)
        raise RuntimeError(self.process.log.text())

    async def cpu_per_turn(self, request, websocket, turns):
        url, data = f"http://127.0.0.1:{self.port}/v1/responses", orjson.dumps(request)

        async def over_http():
            for _ in range(turns):
                async with self.session.post(url, data=io.BytesIO(data), headers=HEADERS) as reply:
                    assert (await reply.read()).count(b"event: ") == EVENTS

        async def over_websocket():
            async with self.session.ws_connect(url, headers=HEADERS) as socket:
                for _ in range(turns):
                    await socket.send_str(data.decode())
                    frames = [await socket.receive_str() for _ in range(EVENTS)]
                    assert '"response.completed"' in frames[-1]

        before = await self.cpu_ms()
        await asyncio.gather(*((over_websocket if websocket else over_http)() for _ in range(CONNECTIONS)))
        return (await self.cpu_ms() - before) / (turns * CONNECTIONS)


async def measure(folder):
    aimock = installed(
        "aimock-1.44.0", "aimock 1.44.0", lambda to: run_npm_install(["@copilotkit/aimock@1.44.0"], to)
    )
    fixture = {"fixtures": [{"match": {"userMessage": "Hello."}, "response": {"content": REPLY}}]}
    (folder / "fixture.json").write_text(json.dumps(fixture))
    commands = {
        8001: [sys.executable, "-m", "codex_compat", "upstream", "--key", "key", "--reply", REPLY],
        8002: [
            str(aimock / "node_modules/.bin/llmock"),
            "-f",
            "fixture.json",
            "-c",
            "16",
            "--log-level",
            "silent",
        ],
    }
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(open_sandbox(namespaces, folder, "bench"))
        session, servers = await stack.enter_async_context(sandbox.http()), []
        for port, command in commands.items():
            environment = scrubbed_environment(folder, folder)
            process = await sandbox.spawn([*command, "--port", str(port)], env=environment, cwd=folder)
            stack.push_async_callback(process.stop, 0)
            servers.append(Server(sandbox, session, process, port))
            await servers[-1].wait_until_ready()
        ours, tiny = servers[0], LOADS["tiny body"][:2]
        found = [Row("Upstream's idle memory, beside its limit", await ours.resident_mb(), 60, "MB", 1)]
        await ours.cpu_per_turn(*tiny, 10_000 // CONNECTIONS)
        early = await ours.resident_mb()
        await ours.cpu_per_turn(*tiny, 100_000 // CONNECTIONS)
        found.append(
            Row(
                "Its memory after 100,000 more turns, beside before",
                await ours.resident_mb(),
                early,
                "MB",
                1.05,
            )
        )
        for name, (*load, goal) in LOADS.items():
            samples = [[await server.cpu_per_turn(*load) for server in servers] for _ in range(ROUNDS + 1)][
                1:
            ]
            cpu = [statistics.median(column) for column in zip(*samples, strict=True)]
            found.append(Row(f"Upstream's CPU per turn, {name}, beside aimock", *cpu, "ms", goal))
        return found


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from asyncio.run(measure(Path(folder).resolve()))
