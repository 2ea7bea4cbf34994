"""Restoring from a 60 MB rollout, through the reference gateway as a real process.

The rollout has about 60,000 lines in Codex's form, of which 5 MB are conversation and the rest display events.
The time is that of a whole request, up to the end of the provider's answer. The yardstick reads the file and
parses each line with orjson. Both are medians of five turns each. Memory is the rise in the gateway's peak
resident size over its size before the first request. Meanwhile another thread asks for one small turn after
another; the last row sets the slowest of those beside the restore, which it would equal if it had to wait.
"""

import asyncio
import re
import statistics
import time
from pathlib import Path

import orjson

from benchmarks.measure import Row
from codex_compat.clients.scripted import headers_like_codex, message, request_body
from codex_compat.gateways.routes import route_of
from codex_compat.profiles.steps import Run
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions
from tests.reference_gateway.codex_files import CodexThread

ROLLOUT_BYTES = 60 * 10**6
ROUNDS = 5
# Run in the sandbox, where the gateway is the only process with this in its command line.
READ_STATUS = "cat $(dirname $(grep -las 'codex_compat_referenc[e].gateway' /proc/[0-9]*/cmdline))/status"


def rows():
    yield from asyncio.run(measure())


def write_rollout(home):
    thread = CodexThread(home).begin()
    event = {
        "type": "item_completed",
        "item": {"type": "CommandExecution", "output": "line of output\n" * 56},
    }
    while thread.path.stat().st_size < ROLLOUT_BYTES:
        thread.turn(f"Question {thread.ordinal}.", "Some answer. " * 80, "line of output\n" * 250)
        for _ in range(55):
            thread.write("event_msg", event)
    return thread, thread.compact()


def parse_each_line(path: Path):
    started = time.perf_counter()
    with path.open("rb") as file:
        for line in file:
            orjson.loads(line)
    return time.perf_counter() - started


async def megabytes(subject, field):
    status = await subject.perform([Run(command=["sh", "-c", READ_STATUS])])
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) / 1024


async def measure():
    async with open_environment(RunOptions()) as environment, environment.subject.sandbox.http() as session:
        await environment.prepare()
        subject, relay = environment.subject, environment.subject.providers["relay"]
        await subject.switch_to(relay)
        route = route_of(subject)
        thread, kept = write_rollout(subject.codex_home)

        async def turn(thread_id, *items):
            body = orjson.dumps(request_body(route.model, thread_id, [*items, message("user", "Go on.")]))
            started = time.perf_counter()
            async with session.post(
                f"{route.base_url}/responses", data=body, headers=headers_like_codex(route)
            ) as reply:
                assert b"response.completed" in await reply.read()
            return time.perf_counter() - started

        idle = await megabytes(subject, "VmRSS")
        restores, parses = [await turn(thread.id, *kept)], [parse_each_line(thread.path)]
        extra = await megabytes(subject, "VmHWM") - idle
        assert len(relay.last_request.items) == len(thread.history) + 1
        for _ in range(ROUNDS - 1):
            restores.append(await turn(thread.id, *kept))
            parses.append(parse_each_line(thread.path))

        restoring, others = asyncio.create_task(turn(thread.id, *kept)), []
        while not restoring.done():
            others.append(await turn("another"))

    restore, parse = statistics.median(restores), statistics.median(parses)
    return [
        Row("Restoring from a 60 MB rollout, beside parsing each line", restore, parse, "s", 3),
        Row("Extra memory for it, beside 64 MB", extra, 64, "MB", 1),
        Row("Slowest other turn meanwhile, beside the restore", max(others), restoring.result(), "s", 0.5),
    ]
