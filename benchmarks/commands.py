"""The commands that users wait for, in wall time.

A bare story is real Codex straight on a provider, in an open sandbox: two starts, three turns and a
compaction. The whole `verify` is divided by its cases that use real Codex, so the scripted cases, start-up
and reports count against it. An empty pytest run collects an empty folder with the same plugins installed.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import Row, medians, timed
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import prepared


def rows():
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments, status=0):
            def work():
                done = subprocess.run([sys.executable, "-m", *arguments], cwd=folder, capture_output=True)
                assert done.returncode == status, done.stdout.decode()

            return timed(work)

        story, whole = medians(
            3,
            lambda: asyncio.run(bare_story()),
            run("codex_compat", "verify", "--out", "out", "-k", "not silence"),
        )
        results = json.loads(Path(folder, "out/report.json").read_text())["results"]
        cases = sum(result["client"] == "codex" for result in results)
        work = (
            f"Quick `verify` ({whole:.0f} s, {len(results)} cases), per Codex case ({cases}), beside a story"
        )
        yield Row(work, whole / cases, story, "s", 0.4)
        with_silence = run("codex_compat", "verify", "--out", "out")()
        yield Row(
            "Default `verify`, beside the longer of that and 70 s", with_silence, max(whole, 70), "s", 1.2
        )

        empty, one, usage, listing = medians(
            9,
            run("pytest", "-q", "-p", "no:cacheprovider", status=5),
            run("codex_compat", "verify", "--out", "out", "-k", "WIRE.turn:scripted"),
            run("codex_compat", "--help"),
            run("codex_compat", "list"),
        )
    yield Row("One scripted contract, beside an empty pytest run", one, empty, "s", 3)
    yield Row("`--help`, beside the same", usage, empty, "s", 1)
    yield Row("`list`, beside the same", listing, empty, "s", 2)


async def bare_story():
    samples = []
    async with open_environment(RunOptions()) as environment:
        for _ in range(7):
            async with prepared(environment, Case("BENCH.story")) as playing:
                started = time.perf_counter()
                thread = await playing.scenario.codex.start_thread(via=playing.scenario.official)
                await thread.turn("ASK-1")
                await thread.turn("ASK-2")
                await thread.compact()
                await thread.resume()
                await thread.turn("ASK-3")
                samples.append(time.perf_counter() - started)
    return statistics.median(samples)
