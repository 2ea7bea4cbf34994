"""Importing this does the part of `codex-compat verify` that is the same for every mutant."""

import functools
import gc
import importlib
import pkgutil

from codex_compat.cli import main
from codex_compat.runner import discovery

__all__ = ["main"]

discovery.discover = functools.cache(discovery.discover)
discovery.discover()
for part in ("reporting", "runner", "scenario", "verify"):
    package = importlib.import_module(f"codex_compat.{part}")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
# A collection in the fork would copy every page that it touches.
gc.freeze()
