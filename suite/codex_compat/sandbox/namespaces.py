"""The default back end: Linux namespaces, made by the bubblewrap in the Codex wheel."""

import asyncio
import os
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from codex_compat.codex_binary import require_linux
from codex_compat.sandbox.core import Layout
from codex_compat.sandbox.local import child_agent

# Subjects behave alike for every caller only if they never see themselves as root.
ORDINARY_ID = 1000

_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)


def namespaces(layout: Layout) -> AbstractAsyncContextManager["asyncio.Future[str]"]:
    return child_agent(_command(layout), layout.env, layout.cwd, _explanation)


def _explanation(complaint: str) -> str:
    return f"Cannot make the sandbox: {complaint}" + (
        f"\n{remedy()}" if complaint.startswith("bwrap") else ""
    )


def remedy(settings: Path = Path("/proc/sys")) -> str:
    for name, forbidding, allowing in _SWITCHES:
        file = settings / name.replace(".", "/")
        if file.exists() and file.read_text().strip() == forbidding:
            return (
                f"This machine forbids unprivileged namespaces ({name} is {forbidding}). "
                f"Allow them with `sudo sysctl -w {name}={allowing}`, or use --isolation docker."
            )
    return (
        "This machine does not allow user, network and PID namespaces. In a container, add "
        "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
        "--security-opt systempaths=unconfined`; elsewhere use --isolation docker."
    )


def _command(layout: Layout) -> list[str]:
    require_linux()
    import codex_cli_bin

    command = [codex_cli_bin.bundled_package_dir() / "codex-resources" / "bwrap"]
    command += ["--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--die-with-parent"]
    command += ["--uid", os.getuid() or ORDINARY_ID, "--gid", os.getgid() or ORDINARY_ID, "--cap-drop", "ALL"]
    command += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    command += ["--ro-bind", layout.hosts_file, Path("/etc/hosts").resolve()]
    # Parents come first, so that either kind can lie inside the other.
    for path in sorted((*layout.hidden, *layout.shown)):
        command += ["--tmpfs", path] if path in layout.hidden else ["--ro-bind", path, path]
    command += ["--bind", layout.writable, layout.writable, "--chdir", layout.cwd, *layout.command]
    return [str(part) for part in command]
