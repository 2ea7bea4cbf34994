"""Where this distribution's other packages lie. The suite reads their files but never imports them."""

import importlib.util
from pathlib import Path

CONTRACTS_PACKAGE = "codex_compat_contracts"


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent.resolve()
