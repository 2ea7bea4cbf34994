"""Running `codex-compat verify` in a fork of a process that has loaded the suite and found the contracts.

Those two take longer than most mutants' cases. From there on, the fork runs the command itself.
"""

import multiprocessing
import os
import sys

from tests.running import Finished

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.mutants.loaded_suite"])


def verify(folder, *arguments):
    """As `tests.running.verify`."""
    process = _FORKS.Process(target=_run, args=(folder, ["verify", "--out", "out", *map(str, arguments)]))
    process.start()
    process.join()
    return Finished(process.exitcode, (folder / "output.txt").read_text(), folder / "out")


def _run(folder, arguments):
    from tests.mutants.loaded_suite import main

    os.chdir(folder)
    with (folder / "output.txt").open("w") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    main(arguments)
