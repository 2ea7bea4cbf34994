"""Running the command as a user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "codex_compat"]


@dataclass
class Finished:
    status: int
    output: str
    out: Path

    @property
    def report(self):
        assert (self.out / "report.json").exists(), self.output
        return json.loads((self.out / "report.json").read_text())

    @property
    def results(self):
        return self.report["results"]

    def having(self, verdict):
        return [result for result in self.results if result["verdict"] == verdict]


def compat(folder, *arguments, env=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    return Finished(done.returncode, done.stdout, Path(folder, "out"))


def plain_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
    )


def verify(folder, *arguments, env=None):
    """`codex-compat verify` in this folder, reporting to `out` inside it. A later `--silence` overrides this one."""
    return compat(folder, "verify", "--out", "out", "--silence", 0.2, *arguments, env=env)
