"""Finding or installing the Codex CLI that `--codex` names."""

import importlib.metadata
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codex_compat.cache import installed, run_installer, run_npm_install, run_uv
from codex_compat.errors import HarnessError

WHEEL = "openai-codex-cli-bin"
NPM_PACKAGE = "@openai/codex"
LATEST, BUNDLED = "latest", "bundled"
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


def pinned(choice: str | None) -> str | None:
    """A choice that means the same in every process of a run, and when the run is repeated."""
    return _latest_version() if choice == LATEST else None if choice == BUNDLED else choice


@cache
def _latest_version() -> str:
    has_npm = shutil.which("npm") is not None
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        try:
            if has_npm:
                said = run_installer(["npm", "view", NPM_PACKAGE, "version", "--fetch-retries=0"], folder)
            else:
                (folder / "wanted.txt").write_text(WHEEL)
                said = run_uv(
                    ["pip", "compile", "--refresh", "--python", sys.executable, "wanted.txt"], folder
                )
        except HarnessError as error:
            raise HarnessError(f"Cannot find out which Codex is the latest.\n{error}") from None
    if not (found := re.search(rf"^(?:{WHEEL}==)?({_VERSION.pattern})$", said, re.MULTILINE)):
        raise HarnessError(f"Cannot find out which Codex is the latest. The registry said: {said[-300:]}")
    lagging = "" if has_npm else " as a wheel. Newer ones may be on npm, which is not on PATH"
    print(f"The latest Codex is {found[1]}{lagging}.", file=sys.stderr, flush=True)
    return found[1]


def find_codex(choice: str | None) -> CodexBinary:
    require_linux()
    choice = pinned(choice)
    if choice is not None and not _VERSION.fullmatch(choice):
        if found := shutil.which(Path(choice).expanduser()):
            return CodexBinary(Path(found).resolve(), None)
        raise HarnessError(
            f"--codex {choice} is neither a version, such as 0.162.1 or {LATEST}, nor a program."
        )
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
            run_npm_install([f"{NPM_PACKAGE}@{version}"], folder)
        except HarnessError as no_package:
            raise HarnessError(f"Cannot install Codex {version}.\n{no_wheel}\n{no_package}") from None
    for path in sorted(folder.rglob("codex")):
        if path.is_file() and not path.is_symlink() and os.access(path, os.X_OK):
            (folder / "codex").symlink_to(path.relative_to(folder))
            return
    raise HarnessError(f"The package of Codex {version} holds no binary for this machine.")
