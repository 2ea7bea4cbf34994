"""However a run ends, it leaves no process, and claims nothing about what did not run."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.replay import made_up
from tests.running import COMMAND, Finished, compat

SELECTION = "WIRE and codex"


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until_gone(pids):
    end = time.monotonic() + 30
    while any(map(alive, pids)) and time.monotonic() < end:
        time.sleep(0.05)
    return [Path(f"/proc/{pid}/cmdline").read_text() for pid in pids if alive(pid)]


def disturbed_run(folder, jobs, disturb, selection=SELECTION):
    """Start a run, and call `disturb` with its process id once two cases have passed."""
    (scratch := folder / "tmp").mkdir()
    command = [*COMMAND, "verify", "--out", "out", "-n", str(jobs), "-k", selection]
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # As for a shell's background job.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    ) as process:
        output = "".join(itertools.islice((line for line in process.stdout if not line.startswith("...")), 2))
        assert output.count("PASS") == 2, output
        started = descendants(process.pid)
        disturb(process.pid)
        output += process.stdout.read()
    assert len(started) >= 3
    assert wait_until_gone(started) == []
    return Finished(process.returncode, output, folder / "out")


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    "disturb",
    [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)],
    ids=["ctrl-c", "sigterm"],
)
def test_an_interrupted_run_reports_what_did_not_run(tmp_path, jobs, disturb):
    run = disturbed_run(tmp_path, jobs, disturb)

    assert run.status == 2, run.output
    assert run.report["interrupted"]
    assert {result["verdict"] for result in run.results} == {"pass", "not-run"}, run.output
    assert any(result["message"] == "The run ended first." for result in run.having("not-run"))
    assert "Traceback" not in run.output
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize("jobs", [1, 2])
def test_sigkill_leaves_no_process_and_no_report(tmp_path, jobs):
    run = disturbed_run(tmp_path, jobs, lambda pid: os.kill(pid, signal.SIGKILL))

    assert not (run.out / "report.json").exists()


def test_a_killed_worker_costs_one_case(tmp_path):
    def kill_a_worker(pid):
        os.kill(descendants(pid)[0], signal.SIGKILL)

    run = disturbed_run(tmp_path, 2, kill_a_worker, selection="recognised or recovers:codex")

    assert run.status == 2, run.output
    assert [result["message"] for result in run.having("error")] == ["The worker that ran this case died."]
    assert all(result["message"] != "The run ended first." for result in run.having("not-run"))


def test_sigkill_ends_an_installer_too(tmp_path):
    script = "from codex_compat.cache import run_installer; run_installer(['sleep', '600'], '.')"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        while not any(Path(f"/proc/{pid}/comm").read_text() == "sleep\n" for pid in descendants(process.pid)):
            assert process.poll() is None
            time.sleep(0.01)
        installer = descendants(process.pid)
        process.kill()

    assert wait_until_gone(installer) == []


def test_two_runs_at_once_keep_apart(tmp_path):
    quick = ("verify", "-k", "WIRE.turn:scripted")
    others = []

    def run_others(pid):
        os.kill(pid, signal.SIGSTOP)
        try:
            (tmp_path / "reports/runs").mkdir(parents=True)
            (tmp_path / "reports/runs/reference").symlink_to(tmp_path / "out")
            others.extend([compat(tmp_path, *quick), compat(tmp_path, *quick, "--out", "out")])
        finally:
            os.kill(pid, signal.SIGCONT)

    first = disturbed_run(tmp_path, 1, run_others, selection="WIRE.turn: or tool-runs-once")

    assert [run.status for run in (first, *others)] == [0, 0, 2]
    assert len(first.having("pass")) == 8
    assert (tmp_path / "reports/runs/reference-2/report.json").exists()
    assert "Another run is writing to out" in others[1].output


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize("command", ["explore", "replay rollout.jsonl", "drift bundled bundled"])
def test_the_other_commands_leave_nothing_behind_either(tmp_path, command, stop):
    (scratch := tmp_path / "tmp").mkdir()
    made_up.saved(tmp_path, made_up.long_rollout(500, 20))
    with subprocess.Popen(
        [*COMMAND, *command.split()],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        # Two sandboxes of three processes each, and something in them.
        while len(started := descendants(process.pid)) < 8:
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.02)
        os.killpg(process.pid, stop)
        output = process.stdout.read()

    assert wait_until_gone(started) == []
    assert "Traceback" not in output
    if stop == signal.SIGINT:
        assert (process.returncode, list(scratch.iterdir())) == (2, []), output
