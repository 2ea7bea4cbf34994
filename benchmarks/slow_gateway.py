"""A verdict on a gateway that takes 5 s to start and buffers its streams, beside the same one sound and instant.

Both have the smallest profile, so each switch is a restart. The time is the wall time of `verify -k "not silence"`.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Row, timed

GATEWAY = Path(__file__).with_name("_plain_gateway.py")
PROFILE = """name = "plain"
command = ["${python}", "gateway.py", "${port}", "${provider.url}", "%s"]
base_url = "http://127.0.0.1:${port}/v1"
env.UPSTREAM_KEY = "${provider.key}"
"""


def rows():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(GATEWAY, Path(folder, "gateway.py"))

        def seconds(mode, status):
            Path(folder, "plain.toml").write_text(PROFILE % mode)
            command = [
                sys.executable,
                "-m",
                "codex_compat",
                "verify",
                "--target",
                "plain.toml",
                "-k",
                "not silence",
            ]

            def work():
                done = subprocess.run(command, cwd=folder, capture_output=True)
                assert done.returncode == status, done.stdout.decode()

            return timed(work)()

        yield Row(
            "A slow, buffering gateway, beside the same one sound",
            seconds("slow", 1),
            seconds("sound", 0),
            "s",
            2,
        )
