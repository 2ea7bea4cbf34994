"""Who may call. Every user of the machine can reach loopback, and so can every web page."""

import asyncio
import hmac
import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

from aiohttp import web

from codex_compat_reference.gateway.errors import Refusal

# Any port, since a tunnel or a port bridge may stand in front.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_SOCKET_TABLES = {"/proc/net/tcp": "", "/proc/net/tcp6": "::ffff:"}
# The kernel may skip a line while other sockets come and go.
_TABLE_READS = 3
_own_connections: WeakSet[object] = WeakSet()


def check_caller(request: web.BaseRequest) -> None:
    """A web page may call directly or under a rebound name. Codex sends neither header that browsers add."""
    host = request.headers.get("Host", "")
    if not _LOOPBACK_HOST.fullmatch(host):
        raise Refusal("foreign_host", "The gateway answers only under a loopback host name.", 403)
    own_origin = f"http://{host}"
    if request.headers.get("Origin", own_origin) != own_origin or "Sec-Fetch-Site" in request.headers:
        raise Refusal("foreign_origin", "The gateway does not answer web pages.", 403)


def check_bearer(request: web.BaseRequest, secret: str, name: str) -> None:
    given = request.headers.get("Authorization", "").encode(errors="replace")
    if not hmac.compare_digest(given, f"Bearer {secret}".encode()):
        raise Refusal("invalid_api_key", f"Send the gateway's {name} as a bearer token.", 401)


async def check_same_user(request: web.BaseRequest) -> None:
    if request.task in _own_connections:
        return
    peer, own = request.get_extra_info("peername"), request.get_extra_info("sockname")
    if not peer or await asyncio.to_thread(socket_owner, peer, own) != os.geteuid():
        message = "The gateway serves only the user who runs it. To serve others, set `client_key`."
        raise Refusal("foreign_user", message, 403)
    # One task serves all of a connection's requests.
    _own_connections.add(request.task)


def socket_owner(local: tuple[str, int], remote: tuple[str, int]) -> int | None:
    """The user who holds this TCP socket open, as Linux lists it."""
    for table, prefix in [*_SOCKET_TABLES.items()] * _TABLE_READS:
        ends = f"{_listed(prefix, *local)} {_listed(prefix, *remote)}"
        with suppress(OSError), Path(table).open() as lines:
            for line in lines:
                # A socket that was closed has no inode, and is listed as root's.
                if ends in line and (fields := line.split())[9] != "0":
                    return int(fields[7])
    return None


def _listed(prefix: str, host: str, port: int) -> str:
    packed = socket.inet_pton(socket.AF_INET6 if prefix else socket.AF_INET, prefix + host)
    words = (int.from_bytes(packed[at : at + 4], sys.byteorder) for at in range(0, len(packed), 4))
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"
