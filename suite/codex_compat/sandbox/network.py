"""A loopback network: this machine's own, or through a subclass, a sandbox's."""

import asyncio
import socket
from socket import socket as Socket
from typing import Any

import aiohttp

LOOPBACK = "127.0.0.1"


class Network:
    def socket(self, family: int = socket.AF_INET) -> Socket:
        return socket.socket(family)

    def listen(self, port: int = 0, host: str = LOOPBACK) -> Socket:
        listener = self._prompt_socket()
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((host, port))
            listener.listen(1024)
        except OSError:
            listener.close()
            raise
        return listener

    async def connect(self, port: int) -> Socket:
        connection = self._prompt_socket()
        try:
            await asyncio.get_running_loop().sock_connect(connection, (LOOPBACK, port))
        except BaseException:
            connection.close()
            raise
        return connection

    def http(self, **options: Any) -> aiohttp.ClientSession:
        """A session with no time limit of its own, since every caller sets a deadline."""
        connector = aiohttp.TCPConnector(limit=0, socket_factory=lambda address: self.socket(address[0]))
        return aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(), **options)

    def _prompt_socket(self) -> Socket:
        made = self.socket()
        made.setblocking(False)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return made
