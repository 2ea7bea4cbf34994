"""What a gateway adds to one streamed turn: the reference, with Trace off and on, beside opencodex and LiteLLM.

Each gateway runs from its built-in profile, in its own sandbox, in front of the synthetic provider over plain
HTTP. A sample is the time to the end of the stream through the gateway, less that of the same request sent
straight to the provider just before, both on kept-alive connections. The gateways take turns, and a figure is
the median of 100 samples after 10 to warm up. The small request has one message; the large one has 1 MB in
250 messages. The yardstick is the faster of the two other gateways.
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
# Name: (target, variant, the goal as a share of the yardstick).
GATEWAYS = {
    "Trace off": ("reference", None, 0.25),
    "Trace on": ("reference", None, 0.5),
    "opencodex": ("opencodex", "native", None),
    "LiteLLM": ("litellm", "plain-upstream", None),
}


def rows():
    for size, added in asyncio.run(measure()).items():
        peer = min(("opencodex", "LiteLLM"), key=added.get)
        for name, (_, _, goal) in GATEWAYS.items():
            if goal:
                work = f"Reference gateway's added latency, {size}, {name}, beside {peer}"
                yield Row(work, added[name], added[peer], "ms", goal)


async def measure():
    async with AsyncExitStack() as stack:
        running = {}
        for name, (target, variant, _) in GATEWAYS.items():
            environment = await stack.enter_async_context(open_environment(RunOptions(target, variant)))
            await environment.prepare()
            running[name] = (
                environment.subject,
                await stack.enter_async_context(environment.subject.sandbox.http()),
            )
        url, token = "http://127.0.0.1:${port}/control/trace", {"Authorization": "Bearer ${token}"}
        await running["Trace off"][0].perform(
            [Http(method="POST", url=url, headers=token, json={"enabled": False})]
        )
        return {size: await medians(running, items) for size, items in INPUTS.items()}


async def medians(running, items):
    samples = {name: [] for name in running}
    for _ in range(WARM_UP + SAMPLES):
        for name, (subject, session) in running.items():
            route, provider = route_of(subject), subject.current
            body = orjson.dumps(request_body(route.model, "00000000-0000-4000-8000-000000000000", items))
            direct = await turn(session, provider.url, {"Authorization": f"Bearer {provider.key}"}, body)
            samples[name].append(
                await turn(session, route.base_url, headers_like_codex(route), body) - direct
            )
            provider.journal.clear()
    return {name: 1000 * statistics.median(taken[WARM_UP:]) for name, taken in samples.items()}


async def turn(session, base_url, headers, body):
    headers = {**headers, "Content-Type": "application/json"}
    started = time.perf_counter()
    async with session.post(f"{base_url}/responses", data=body, headers=headers) as reply:
        stream = await reply.read()
    elapsed = time.perf_counter() - started
    assert b"response.completed" in stream, stream[:300]
    return elapsed
