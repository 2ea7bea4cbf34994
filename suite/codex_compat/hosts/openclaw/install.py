"""Installing OpenClaw and its Codex plugin, and finding a Node that can run them."""

import asyncio
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from codex_compat.cache import installed, run_installer
from codex_compat.errors import HarnessError
from codex_compat.sandbox.core import open_sandbox
from codex_compat.sandbox.namespaces import namespaces
from codex_compat.sandbox.variables import scrubbed_environment

OLDEST_NODE = (24, 16)
LAUNCHER = "node_modules/openclaw/openclaw.mjs"
# The state folder in which the plugin was installed. Each gateway starts from a copy.
TEMPLATE = "state"


def find_node() -> Path:
    """The first on PATH that is new enough, which need not be the default one."""
    programs = (
        Path(found).resolve() for folder in os.get_exec_path() if (found := shutil.which("node", path=folder))
    )
    too_old = []
    for node in dict.fromkeys(programs):
        if (version := _version_of(node)) >= OLDEST_NODE:
            return node
        too_old.append(f"{node} is {'.'.join(map(str, version))}")
    raise HarnessError(
        f"OpenClaw needs Node 24.16 or newer, but {', '.join(too_old) or 'there is no node on PATH'}. "
        "Install one, for example with `micromamba create -p ~/node24 -c conda-forge nodejs=24`, "
        "and add its bin folder to PATH."
    )


def _version_of(node: Path) -> tuple[int, ...]:
    try:
        output = subprocess.run([node, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return (0,)
    found = re.match(rb"v(\d+)\.(\d+)", output)
    return tuple(map(int, found.groups())) if found else (0,)


def install_openclaw(version: str) -> Path:
    node = find_node()
    return installed(
        f"openclaw-{version}", f"OpenClaw {version}", lambda folder: _install(node, version, folder)
    )


def _install(node: Path, version: str, folder: Path) -> None:
    plugin, fetched = f"@openclaw/codex@{version}", folder / "fetched"
    path = {"PATH": f"{node.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}
    npm_install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix"]
    run_installer([*npm_install, folder, f"openclaw@{version}"], folder, path)
    # OpenClaw accepts the plugin only from its own installer, which gets a filled npm cache and no network.
    npm = path | {"npm_config_cache": str(fetched / "cache")}
    run_installer([*npm_install, fetched, "--legacy-peer-deps", plugin], folder, npm)
    run_installer(["npm", "view", plugin], folder, npm)
    environment = npm | {"npm_config_offline": "true", "OPENCLAW_STATE_DIR": str(folder / TEMPLATE)}
    for key in ("registry", "@openclaw:registry"):
        asked = ["npm", "config", "get", key]
        value = subprocess.run(asked, env=os.environ | path, capture_output=True, text=True).stdout.strip()
        environment |= {} if value == "undefined" else {f"npm_config_{key}": value}
    command = [str(node), LAUNCHER, "plugins", "install", f"npm:{plugin}", "--accept-capabilities"]
    # The caller may be running an event loop of its own.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, _run_offline(command, environment, folder)).result()
    shutil.rmtree(fetched)


async def _run_offline(command: list[str], environment: dict[str, str], folder: Path) -> None:
    home = folder / "fetched"
    async with open_sandbox(namespaces, folder, "install", private_tmp=True) as sandbox:
        status, out, err = await sandbox.run(
            command, env=scrubbed_environment(home, home) | environment, cwd=folder
        )
    if status:
        raise HarnessError(f"OpenClaw could not install its Codex plugin:\n{(out + err)[-1500:]}")
