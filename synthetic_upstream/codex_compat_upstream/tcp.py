"""What a provider does to a connection below HTTP."""

import asyncio
import socket
import struct
from contextlib import suppress

from aiohttp import web

_TCP_CORK = getattr(socket, "TCP_CORK", None)
_LINGER_SECONDS = 5
_lingering: set[asyncio.Task[None]] = set()


def cork(request: web.BaseRequest, corked: bool) -> None:
    """Corked, a turn's frames leave as one segment, which saves most of its CPU time."""
    _set_option(request, socket.IPPROTO_TCP, _TCP_CORK, corked)


def reset(request: web.BaseRequest) -> None:
    _set_option(request, socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    if request.transport:
        request.transport.abort()


def linger(request: web.BaseRequest) -> None:
    """Discard what the peer still sends on a closing connection, so that no reset overtakes the close frame."""

    async def discard(connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.setblocking(False)
            async with asyncio.timeout(_LINGER_SECONDS):
                while await asyncio.get_running_loop().sock_recv(connection, 2**20):
                    pass

    if closing := request.get_extra_info("socket"):
        _lingering.add(task := asyncio.create_task(discard(closing.dup())))
        task.add_done_callback(_lingering.discard)


def _set_option(request: web.BaseRequest, level: int, option: int | None, value: int | bytes) -> None:
    if option is not None and (connection := request.get_extra_info("socket")):
        with suppress(OSError):  # the peer has gone
            connection.setsockopt(level, option, value)
