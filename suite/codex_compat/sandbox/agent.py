"""Runs inside a sandbox, as a script with only the standard library.

It hands out sockets, which stay in the sandbox's network wherever they are used, and starts processes.
When the harness goes away it exits, and the sandbox ends with it.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any

SOCKET_NAME = "agent.sock"
MESSAGE_BYTES = 2**20
OWNER_VARIABLE = "CODEX_COMPAT_PROCESS"


def spawn(request: dict[str, Any], descriptors: list[int]) -> dict[str, Any]:
    stdin, stdout, stderr, status = descriptors
    environment = {**request["env"], OWNER_VARIABLE: request["tag"]}
    child = subprocess.Popen(
        request["argv"],
        env=environment,
        cwd=request["cwd"],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )
    threading.Thread(target=report_exit, args=(child, os.dup(status)), daemon=True).start()
    return {"pid": child.pid}


def report_exit(child: subprocess.Popen[bytes], status: int) -> None:
    with contextlib.suppress(OSError), os.fdopen(status, "w") as file:
        file.write(str(child.wait()))


def kill_tagged(tag: str) -> None:
    """Descendants that left the process group still carry the tag in their environment."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{OWNER_VARIABLE}={tag}\0".encode() in (folder / "environ").read_bytes():
                os.kill(int(folder.name), signal.SIGKILL)


def routed_interfaces() -> list[str]:
    names = {line.split()[0] for line in Path("/proc/net/route").read_text().splitlines()[1:]}
    with contextlib.suppress(FileNotFoundError):
        names |= {line.split()[-1] for line in Path("/proc/net/ipv6_route").read_text().splitlines()}
    return sorted(names - {"lo"})


def answer(request: dict[str, Any], descriptors: list[int]) -> tuple[dict[str, Any], list[int]]:
    match request["do"]:
        case "socket":
            return {}, [socket.socket(request["family"]).detach()]
        case "spawn":
            return spawn(request, descriptors), []
        case "signal":
            with contextlib.suppress(ProcessLookupError):
                (os.killpg if request["group"] else os.kill)(request["pid"], request["signal"])
        case "sweep":
            kill_tagged(request["tag"])
        case "routes":
            return {"interfaces": routed_interfaces()}, []
    return {}, []


def reap_orphans() -> None:
    """A container's first process inherits every orphan, which would otherwise seem to live on."""
    if agent := os.fork():
        while os.wait()[0] != agent:
            pass
        raise SystemExit


def main() -> None:
    if os.getpid() == 1:
        reap_orphans()
    # A signal that the caller ignores, as under nohup, must not be ignored by every subject too.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as harness:
        harness.connect(SOCKET_NAME)
        while True:
            message, received, _, _ = socket.recv_fds(harness, MESSAGE_BYTES, 4)
            if not message:
                return
            try:
                reply, handed = answer(json.loads(message), received)
            except (OSError, ValueError) as error:
                reply, handed = {"error": str(error)}, []
            socket.send_fds(harness, [json.dumps(reply).encode()], handed)
            for descriptor in received + handed:
                os.close(descriptor)


if __name__ == "__main__":
    main()
