"""The Docker back end: a container with no network, made of this machine's own folders, read-only."""

import asyncio
import contextlib
import hashlib
import io
import os
import re
import socket
import tarfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from docker.errors import DockerException
from filelock import FileLock

from codex_compat.cache import cache_folder
from codex_compat.errors import HarnessError
from codex_compat.sandbox.containers import Container, bind, callers_user, engine, engine_socket
from codex_compat.sandbox.core import Layout
from codex_compat.sandbox.process import Process

# It holds no file, so it needs no registry.
EMPTY_IMAGE = "codex-compat-sandbox:empty"
_THE_CONTAINERS_OWN = tuple(map(Path, ("/dev", "/proc", "/sys")))


def container_name(layout: Layout) -> str:
    return f"codex-compat-{hashlib.sha256(bytes(layout.cwd)).hexdigest()[:16]}"


@contextlib.asynccontextmanager
async def docker(layout: Layout) -> AsyncIterator["asyncio.Future[str]"]:
    try:
        _import_empty_image()
        files = files_of(layout)
    except DockerException as error:
        raise HarnessError(f"Cannot make the sandbox with Docker: {error}") from None
    container = Container(
        container_name(layout),
        EMPTY_IMAGE,
        hostname=socket.gethostname(),
        network_mode="none",
        read_only=True,
        cap_drop=["ALL"],
        # A provider under a real host name listens on port 443.
        sysctls={"net.ipv4.ip_unprivileged_port_start": "0"},
        **files,
    )
    process = Process(container)
    await process.start(layout.command, layout.env, layout.cwd, capture=False)

    async def explanation() -> str:
        await process.wait()
        return (
            f"Cannot make the sandbox with Docker: {process.log.last_lines()}\n"
            "The engine must share this machine's files and kernel, which Docker Desktop's does not."
        )

    ended = asyncio.ensure_future(explanation())
    try:
        yield ended
    finally:
        await process.stop(0)
        await ended


def _import_empty_image() -> None:
    if engine().images(EMPTY_IMAGE):
        return
    # Workers start together, and a second import would leave the first image dangling.
    with FileLock(cache_folder() / "empty-image.lock"):
        if not engine().images(EMPTY_IMAGE):
            tarfile.open(fileobj=(archive := io.BytesIO()), mode="w").close()
            engine().import_image_from_data(archive.getvalue(), *EMPTY_IMAGE.split(":"))


def files_of(layout: Layout) -> dict[str, Any]:
    """The host options that build the file tree. Later entries replace earlier ones."""
    hidden = (*layout.hidden, Path(engine().info()["DockerRootDir"]).resolve())

    def visible(path: Path) -> bool:
        return not any(path.resolve().is_relative_to(folder) for folder in (*hidden, *_THE_CONTAINERS_OWN))

    # Before version 25, an engine leaves the mounts inside a read-only folder writable.
    folders = filter(visible, (*Path("/").iterdir(), *_writable_mount_points()))
    mounts = {path: bind(path, path) for path in folders if os.access(path, os.R_OK)}
    mounts |= {path: bind(path, path) for path in layout.shown}
    if visible(control := engine_socket().resolve()):
        mounts[control] = bind(Path(os.devnull), control)
    mounts[Path("/etc/hosts")] = bind(layout.hosts_file, "/etc/hosts")
    mounts[layout.writable] = bind(layout.writable, layout.writable, writable=True)
    owner = "exec,uid={},gid={}".format(*callers_user().split(":"))
    return {"mounts": list(mounts.values()), "tmpfs": {str(folder): owner for folder in hidden}}


def _writable_mount_points() -> Iterator[Path]:
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, place, kind, options = line.split()[:4]
        # The engine cannot enter a user's FUSE mount, and so neither can a container.
        if place != b"/" and options.startswith(b"rw") and not kind.startswith(b"fuse."):
            yield Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), place)))
