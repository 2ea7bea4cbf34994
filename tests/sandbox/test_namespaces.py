import asyncio
import os
import subprocess
import sys
from pathlib import Path

import codex_cli_bin
import pytest

from codex_compat.errors import HarnessError
from codex_compat.sandbox.core import check_isolation, open_machine
from codex_compat.sandbox.namespaces import namespaces, remedy
from codex_compat.sandbox.process import LOG_BYTES
from codex_compat.sandbox.variables import scrubbed_environment
from tests.running import COMMAND
from tests.sandbox.seam import *  # noqa: F403
from tests.sandbox.seam import PATH, sandbox_in

HOLD_A_SANDBOX = """
import asyncio, pathlib, sys
from codex_compat.sandbox.core import open_sandbox
from codex_compat.sandbox.namespaces import namespaces

async def main(folder):
    async with open_sandbox(namespaces, folder, "held") as sandbox:
        await sandbox.spawn(["/bin/sh", "-c", "exec /bin/sleep 600 > alive"], env={}, cwd=folder)
        await asyncio.sleep(600)

asyncio.run(main(pathlib.Path(sys.argv[1])))
"""


@pytest.fixture
def backend():
    return namespaces


async def test_the_isolation_check_can_fail(tmp_path, monkeypatch):
    async with open_machine(tmp_path) as machine:
        ask = machine.ask
        for routes, cause in ((["eth0"], "routes through eth0"), ([], "reached a listener outside")):
            monkeypatch.setattr(
                machine, "ask", lambda request, found=routes: ask(request) | {"interfaces": found}
            )
            with pytest.raises(HarnessError, match=cause):
                await check_isolation(machine)


async def test_a_flooded_log_keeps_only_its_end(tmp_path):
    async with sandbox_in(namespaces, tmp_path) as sandbox:
        script = "yes | head -c 20000000; echo the end"
        process = await sandbox.spawn(["/bin/sh", "-c", script], env=PATH, cwd=tmp_path)
        await asyncio.gather(process.wait(), process.log.ended.wait())
        await process.stop()

    assert len(process.log.text()) == LOG_BYTES
    assert process.log.text().endswith("the end\n")


async def test_a_python_that_needs_its_library_path_gets_it(tmp_path, monkeypatch):
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\ntest "$LD_LIBRARY_PATH" && exec "{sys.executable}" "$@"'
    )
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH") or str(tmp_path))

    async with sandbox_in(namespaces, tmp_path) as sandbox:
        environment = scrubbed_environment(tmp_path, tmp_path)
        assert await sandbox.run([str(python), "-c", "print(1)"], env=environment, cwd=tmp_path) == (
            0,
            "1\n",
            "",
        )


def test_nothing_outlives_a_killed_harness(tmp_path):
    os.mkfifo(alive := tmp_path / "alive")
    with subprocess.Popen([sys.executable, "-c", HOLD_A_SANDBOX, tmp_path]) as harness, alive.open() as pipe:
        harness.kill()
        # The pipe ends when the sandboxed process that holds it does.
        assert subprocess.run(["cat"], stdin=pipe, timeout=60).returncode == 0


def test_without_namespaces_a_run_stops_and_names_the_remedy(tmp_path):
    bwrap = codex_cli_bin.bundled_package_dir() / "codex-resources" / "bwrap"
    forbidding = [bwrap, "--unshare-user", "--disable-userns", "--unshare-net", "--dev-bind", "/", "/"]

    run = subprocess.run(
        [*forbidding, *COMMAND, "verify", "-k", "WIRE.turn:scripted:http"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert run.returncode == 2, run.stdout + run.stderr
    assert "Cannot make the sandbox" in run.stdout
    assert "--isolation docker" in run.stdout
    assert "PASS" not in run.stdout


def test_ubuntus_restriction_is_named(tmp_path):
    Path(tmp_path, "kernel").mkdir()
    Path(tmp_path, "kernel", "apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in remedy(tmp_path)
