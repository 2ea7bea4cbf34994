"""The isolation back ends by name. There is none that does not isolate."""

import importlib

from codex_compat.errors import HarnessError
from codex_compat.sandbox.core import Backend

NAMES = ("namespaces", "docker")


def backend_named(name: str) -> Backend:
    if name not in NAMES:
        raise HarnessError(f"Unknown isolation '{name}'. Choose from: {', '.join(NAMES)}.")
    backend: Backend = getattr(importlib.import_module(f"{__package__}.{name}"), name)
    return backend
