"""Importing this does the part of `codex-compat verify` that is the same for every mutant."""

import compileall
import functools
import gc
import importlib
import pkgutil
from pathlib import Path

from codex_compat.packages import package_folder
from codex_compat.runner import discovery
from tests.mutants.insides import REFERENCE

# In its read-only sandbox, a mutant would compile its source at every start.
for folder in (package_folder(REFERENCE), Path(__file__).parent):
    compileall.compile_dir(folder, quiet=2)

discovery.discover = functools.cache(discovery.discover)
discovery.discover()
for part in ("runner", "sandbox", "scenario", "verify"):
    package = importlib.import_module(f"codex_compat.{part}")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
# A collection in the fork would copy every page that it touches.
gc.freeze()
