"""Choosing a run's output folder, so that two runs at once never write into the same one."""

import itertools
import os
import re
from pathlib import Path

from codex_compat.errors import HarnessError

DEFAULT_PARENT = Path("reports", "runs")


def claim_given(out: Path) -> Path:
    if not _claim(out):
        raise HarnessError(f"Another run is writing to {out}. Wait for it, or choose another --out.")
    return out


def claim_default(subject: str) -> Path:
    name = re.sub(r"\W+", "-", subject)
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(folder for folder in map(DEFAULT_PARENT.joinpath, names) if _claim(folder))


def _claim(folder: Path) -> bool:
    """The lock lasts as long as this process, however that ends."""
    import fcntl

    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    return True
