"""What a gateway adds to one streamed turn: the reference beside opencodex, forwarding and translating.

Each gateway runs from its built-in profile, in its own sandbox, in front of the synthetic provider over plain
HTTP. A sample is the time to the end of the stream through the gateway, less that of the request that the
provider got, sent straight to it just after; both on kept-alive connections. The two gateways take turns, and
a figure is the median of 100 samples after 10 to warm up. The small request has one message; the large one has
1 MB in 250 messages. Trace is off, as by default, unless a row says otherwise.
"""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack

import orjson

from benchmarks.measure import Row
from codex_compat.clients.scripted import headers_like_codex, message, request_body
from codex_compat.gateways.routes import route_of
from codex_compat.profiles.steps import Http
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions

WARM_UP, SAMPLES = 10, 100
INPUTS = {
    "small": [message("user", "Hello.")],
    "1 MB": [message(("assistant", "user")[n % 2], f"{n} " + "some words " * 372) for n in range(250)],
}
# Work: (our variant, our Trace, opencodex's variant, the goal for each input as a share of opencodex's time).
WORK = {
    "forwarding": (None, False, "native", {"small": 0.25, "1 MB": 0.1}),
    "forwarding with Trace": (None, True, "native", {"1 MB": 0.5}),
    "translating to Chat": ("chat", False, "chat", {"1 MB": 0.25}),
    "translating to Anthropic": ("anthropic", False, "anthropic", {"1 MB": 0.25}),
}
NOT_REPLAYED = ("host", "content-length", "content-encoding", "transfer-encoding")


def rows():
    for work, (ours, trace, theirs, goals) in WORK.items():
        options = (RunOptions("reference", ours), RunOptions("opencodex", theirs))
        for size, added in asyncio.run(measure(options, trace, goals)).items():
            name = f"Reference gateway's added latency, {work}, {size}, beside opencodex"
            yield Row(name, *added, "ms", goals[size])


async def measure(options, trace, sizes):
    async with AsyncExitStack() as stack:
        running = []
        for each in options:
            environment = await stack.enter_async_context(open_environment(each))
            await environment.prepare()
            subject = environment.subject
            running.append((subject, await stack.enter_async_context(subject.sandbox.http())))
        url, token = "http://127.0.0.1:${port}/control/trace", {"Authorization": "Bearer ${token}"}
        await running[0][0].perform([Http(method="POST", url=url, headers=token, json={"enabled": trace})])
        return {size: await medians(running, INPUTS[size]) for size in sizes}


async def medians(running, items):
    rounds = [[await added(*each, items) for each in running] for _ in range(WARM_UP + SAMPLES)]
    return [1000 * statistics.median(samples) for samples in zip(*rounds[WARM_UP:], strict=True)]


async def added(subject, session, items):
    route, provider = route_of(subject), subject.current
    body = request_body(route.model, "00000000-0000-4000-8000-000000000000", items)
    headers = {**headers_like_codex(route), "Content-Type": "application/json"}
    through, stream = await post(session, f"{route.base_url}/responses", headers, body)
    assert b"response.completed" in stream, stream[:300]
    got = provider.last_request
    headers = {name: value for name, value in got.headers.items() if name.lower() not in NOT_REPLAYED}
    direct, _ = await post(session, provider.origin + got.path, headers, got.body)
    provider.journal.clear()
    return through - direct


async def post(session, url, headers, body):
    data = orjson.dumps(body)
    started = time.perf_counter()
    async with session.post(url, data=data, headers=headers, raise_for_status=True) as reply:
        stream = await reply.read()
    return time.perf_counter() - started, stream
