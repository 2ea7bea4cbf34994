"""Runs a program of the reference with faults in it.

python -m tests.mutants.launch MODULE:MUTANT[,MODULE:MUTANT...] PROGRAM [ARGUMENT...]
"""

import pkgutil
import runpy
import sys

if __name__ == "__main__":
    _, mutants, program, *arguments = sys.argv
    sys.argv = [program, *arguments]
    for name in mutants.split(","):
        pkgutil.resolve_name(name).install()
    runpy.run_module(program, run_name="__main__")
