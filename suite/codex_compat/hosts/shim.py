"""What a host starts in place of `codex`: a script that joins its standard streams to the tap.

Usage: shim.py PORT CODEX ARGUMENTS...
"""

import contextlib
import json
import os
import socket
import sys
import threading

CHUNK_BYTES = 2**16


def forward_input(tap: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := os.read(0, CHUNK_BYTES):
            tap.sendall(chunk)
        tap.shutdown(socket.SHUT_WR)


def main() -> None:
    port, codex, *arguments = sys.argv[1:]
    if "app-server" not in arguments:
        os.execv(codex, [codex, *arguments])
    tap = socket.create_connection(("127.0.0.1", int(port)))
    tap.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    launch = {"arguments": arguments, "env": dict(os.environ), "cwd": os.getcwd()}  # noqa: PTH109
    tap.sendall(json.dumps(launch).encode() + b"\n")
    threading.Thread(target=forward_input, args=(tap,), daemon=True).start()
    with contextlib.suppress(OSError):
        while chunk := tap.recv(CHUNK_BYTES):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
