"""Finding or installing the Codex CLI that `--codex` names."""

import importlib.metadata
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from codex_compat.cache import installed, run_npm_install, run_uv
from codex_compat.errors import HarnessError

WHEEL = "openai-codex-cli-bin"
_VERSION = re.compile(r"\d+\.\d+\.\d+(-[\w.]+)?")


@dataclass(frozen=True)
class CodexBinary:
    path: Path
    # None for a binary given by path: only running it tells, and that happens in a sandbox.
    version: str | None


def require_linux() -> None:
    if sys.platform != "linux":
        raise HarnessError(
            "Running contracts needs Linux. On macOS and Windows, use the runner's Dockerfile."
        )


def find_codex(choice: str | None) -> CodexBinary:
    require_linux()
    if choice is not None and not _VERSION.fullmatch(choice):
        if found := shutil.which(Path(choice).expanduser()):
            return CodexBinary(Path(found).resolve(), None)
        raise HarnessError(f"--codex {choice} is neither a version, such as 0.162.1, nor a program.")
    import codex_cli_bin

    bundled = importlib.metadata.version(WHEEL)
    if choice is None or choice == bundled:
        return CodexBinary(codex_cli_bin.bundled_codex_path(), bundled)
    folder = installed(f"codex-{choice}", f"Codex {choice}", lambda folder: _install(choice, folder))
    return CodexBinary((folder / "codex").resolve(), choice)


def _install(version: str, folder: Path) -> None:
    """The makers publish every version on npm, and some as a wheel, which needs no Node."""
    try:
        run_uv(
            ["pip", "install", "--python", sys.executable, "--target", folder, f"{WHEEL}=={version}"], folder
        )
    except HarnessError as no_wheel:
        try:
            run_npm_install([f"@openai/codex@{version}"], folder)
        except HarnessError as no_package:
            raise HarnessError(f"Cannot install Codex {version}.\n{no_wheel}\n{no_package}") from None
    for path in sorted(folder.rglob("codex")):
        if path.is_file() and not path.is_symlink() and os.access(path, os.X_OK):
            (folder / "codex").symlink_to(path.relative_to(folder))
            return
    raise HarnessError(f"The package of Codex {version} holds no binary for this machine.")
