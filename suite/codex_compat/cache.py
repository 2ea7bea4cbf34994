"""The per-user cache of installed subjects and Codex versions. Installing happens outside the sandbox."""

import ctypes
import glob
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from codex_compat.errors import HarnessError

_FINISHED = ".codex-compat-installed"
_PR_SET_PDEATHSIG = 1


def cache_folder() -> Path:
    if chosen := os.environ.get("CODEX_COMPAT_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "codex-compat"


def installed(name: str, title: str, install: Callable[[Path], None]) -> Path:
    """The folder `name` in the cache, filled by `install` on first use.

    A folder counts only once it is marked, so an interrupted install is done again.
    """
    folder = cache_folder() / name
    if (folder / _FINISHED).exists():
        return folder
    from filelock import FileLock, Timeout

    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{folder}.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another run to install {title}", file=sys.stderr, flush=True)
        held = lock.acquire()
    with held:
        if not (folder / _FINISHED).exists():
            print(f"Installing {title} into {folder} (first use only)", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / _FINISHED).touch()
    return folder


def run_installer(command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None) -> str:
    """Returns what it printed."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            preexec_fn=_end_with_parent,
        )
    except FileNotFoundError:
        raise HarnessError(f"This install needs the program '{command[0]}', which is not on PATH.") from None
    if done.returncode:
        output = "\n".join(done.stdout.splitlines()[-15:])
        raise HarnessError(f"`{' '.join(map(str, command))}` failed:\n{output}")
    return done.stdout


def _end_with_parent() -> None:
    """An installer that outlived a killed run would write into the folder of the next attempt."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def run_uv(arguments: Sequence[str | Path], folder: Path) -> str:
    import uv

    # pyenv's shims hide every Python but the chosen one, and a subject may need another.
    # Unlike Path.glob, this passes over a folder that the user may not read.
    pyenv = glob.glob(f"{os.environ.get('PYENV_ROOT') or Path.home() / '.pyenv'}/versions/3.*/bin")  # noqa: PTH207
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), *pyenv])
    return run_installer([uv.find_uv_bin(), *arguments], folder, {"PATH": path})


def run_npm_install(packages: Sequence[str], folder: Path) -> None:
    run_installer(["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder, *packages], folder)
