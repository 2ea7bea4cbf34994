"""Installing a profile's pinned packages into the cache."""

import hashlib
import re
import sys
from pathlib import Path

import msgspec

from codex_compat.cache import installed, run_installer, run_npm_install, run_uv
from codex_compat.errors import HarnessError
from codex_compat.profiles.model import Install, Target
from codex_compat.profiles.placeholders import fill_json

PROGRAM_FOLDERS = ("bin", "node_modules/.bin", "usr/sbin", "usr/bin")


def install_subject(target: Target) -> Path | None:
    profile = target.profile
    if profile.install is None:
        return None

    def version_only(name: str) -> str:
        if name != "version" or profile.version is None:
            raise HarnessError(
                f"[install] can use only ${{version}}, with the key `version` set; not ${{{name}}}."
            )
        return profile.version

    plan = msgspec.convert(fill_json(msgspec.to_builtins(profile.install), version_only), Install)
    constraints = target.file.parent / plan.constraints if plan.constraints else None
    pins = constraints.read_bytes() if constraints and constraints.is_file() else b""
    python = plan.python or str(Path(sys.executable).resolve())
    digest = hashlib.sha256(msgspec.json.encode([plan, pins, python if plan.pip else ""])).hexdigest()[:10]
    title = f"{profile.name} {profile.version or ''}".strip()

    def install(folder: Path) -> None:
        if plan.pip:
            (folder / "constraints.txt").write_bytes(pins)
            run_uv(["venv", "--allow-existing", "--no-project", "--python", python, folder], folder)
            # The sandbox cannot write bytecode, and would compile anew at every start.
            options = ["--compile-bytecode", "--python", str(folder), "--constraints", "constraints.txt"]
            run_uv(["pip", "install", *options, "--", *plan.pip], folder)
        if plan.npm:
            run_npm_install(plan.npm, folder)
        if plan.deb:
            run_installer(["apt-get", "download", "--", *plan.deb], folder)
            for package in folder.glob("*.deb"):
                run_installer(["dpkg", "--extract", package, folder], folder)

    return installed(re.sub(r"[^\w.]+", "-", f"{title}-{digest}"), title, install)
