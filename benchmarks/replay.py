"""`replay` and `drift`, each beside the same work at a tenth of the size.

For `replay` the figures are the CPU time and the peak memory of the suite's own process, without the gateway. The
rollouts are made up: turns with reasoning and a 64 KB tool result, and a compaction after every twentieth. `drift`
mostly waits for Codex, so its figure is wall time. It compares the bundled Codex with itself, over copies of its
first story.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, medians, timed
from tests.replay.made_up import long_rollout, saved

TURNS = (1000, 100)
RESULT_BYTES = 64_000
STORIES = (10, 1)
DRIFT = """
import asyncio, sys
from codex_compat.drift.run import drift
from codex_compat.drift.stories import tools_and_compaction
from codex_compat.scenario.options import RunOptions
stories = dict.fromkeys(map(str, range(int(sys.argv[1]))), tools_and_compaction)
assert not asyncio.run(drift(RunOptions(), RunOptions(), print, stories)).not_compared
"""


def cost(folder, *arguments):
    """Seconds of CPU, and megabytes."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def rows():
    with tempfile.TemporaryDirectory() as folder:
        files = [
            saved(Path(folder), long_rollout(turns, RESULT_BYTES, 20), f"{turns}.jsonl") for turns in TURNS
        ]
        large, small = (cost(folder, "-m", "codex_compat", "replay", file, "--out", "out") for file in files)
        sizes = "{:.0f} MB, beside {:.0f} MB".format(*(file.stat().st_size / 2**20 for file in files))
        yield Row(f"`replay` of {sizes}", large[0], small[0], "s", 12)
        yield Row("The same, peak memory", large[1], small[1], "MB", 12)
        large, small = medians(1, *(timed(partial(cost, folder, "-c", DRIFT, count)) for count in STORIES))
        yield Row("`drift` over ten stories, beside one", large, small, "s", 12)
