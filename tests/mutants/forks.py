"""Playing cases as `codex-compat verify` does, in a fork of a process that has loaded the suite.

Loading it, finding the contracts and writing the report take longer than most mutants' cases.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import msgspec

from codex_compat.results.model import Report
from tests.mutants.model import SILENCE_SECONDS

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.mutants.loaded_suite"])


def verify(profile, selection, variant=None):
    """The run's `Report`. The evidence is in `out`, beside the profile."""
    with ProcessPoolExecutor(1, _FORKS) as fork:
        return msgspec.json.decode(fork.submit(_run, profile, selection, variant).result(), type=Report)


def _run(profile, selection, variant):
    from codex_compat.scenario.options import RunOptions
    from codex_compat.verify.run import Plan, Run

    os.chdir(profile.parent)
    options = RunOptions(str(profile), variant, out=str(profile.with_name("out")), silence=SILENCE_SECONDS)
    return msgspec.json.encode(Run(Plan(options, selection, jobs=1), lambda result: None).execute())
