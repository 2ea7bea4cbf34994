"""The environment variables of a process in a sandbox."""

import os
from collections.abc import Sequence
from pathlib import Path


def library_path() -> dict[str, str]:
    """Some builds of Python, such as those on CI runners, do not start without it."""
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


def scrubbed_environment(home: Path, temporary: Path, programs: Sequence[str] = ()) -> dict[str, str]:
    """Of the caller's environment only the paths to programs and libraries go in."""
    return {
        "PATH": os.pathsep.join([*programs, os.environ.get("PATH", os.defpath)]),
        **library_path(),
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "PYTHONUNBUFFERED": "1",
    }
