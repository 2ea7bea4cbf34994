"""Choosing a run's output folder, so that no run spoils another."""

import itertools
import os
import re
from pathlib import Path

from codex_compat.errors import HarnessError
from codex_compat.reporting.documents import read_json
from codex_compat.reporting.run_folder import REPORT
from codex_compat.results.model import Report
from codex_compat.verify.selection import names_one_case

DEFAULT_PARENT = Path("reports", "runs")


def claim_given(out: Path) -> Path:
    if not _claim(out):
        raise HarnessError(f"Another run is writing to {out}. Wait for it, or choose another --out.")
    return out


def claim_default(subject: str, selection: str | None = None, *, partial: bool = False) -> Path:
    """A partial run leaves a full one where it is, and the rerun of one case leaves any wider run."""
    name = re.sub(r"\W+", "-", subject)
    rerun = names_one_case(selection)

    def must_stay(folder: Path) -> bool:
        try:
            earlier = read_json(folder / REPORT, Report)
        except HarnessError:
            return False
        if rerun:
            return not names_one_case(earlier.selection)
        return partial and not (earlier.selection or earlier.shard or earlier.snapshots_updated)

    if must_stay(DEFAULT_PARENT / name):
        name += "-rerun" if rerun else "-partial"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(it for it in map(DEFAULT_PARENT.joinpath, names) if not must_stay(it) and _claim(it))


def rerun_folder(out: Path, selection: str | None) -> Path | None:
    """The --out of this run's `rerun` lines, where the default could be the run's own folder."""
    by_default = out.resolve().parent == DEFAULT_PARENT.resolve() and not out.name.endswith("-again")
    return out.with_name(f"{out.name}-again") if by_default and names_one_case(selection) else None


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
