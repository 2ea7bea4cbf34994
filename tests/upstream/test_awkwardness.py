"""Pings, close codes, handshake headers and compression."""

import asyncio

import aiohttp
import pytest

from codex_compat.api import message, say
from codex_compat_upstream.settings import MAX_REQUEST_BYTES

ASK = message("user", "ASK-1")


async def socket_to(line, **options):
    return await line.session.ws_connect(f"{line.provider.url}/responses", headers=line.headers, **options)


async def test_a_socket_that_answers_no_ping_is_closed(connect):
    line = await connect()
    line.provider.settings.ping_seconds = 0.01
    socket = await socket_to(line, autoping=False)

    ping, close = await socket.receive(10), await socket.receive(10)

    assert (ping.type, close.data) == (aiohttp.WSMsgType.PING, 1011)


async def test_a_pong_keeps_the_socket(connect):
    line = await connect()
    socket = await socket_to(line)
    reading = asyncio.create_task(socket.receive())

    assert await line.provider.ping() == [True]
    await line.provider.close_sockets(1012, "restart")
    assert ((await reading).data, line.provider.exchanges[0].close_code) == (1012, 1012)


async def test_an_answer_can_end_in_a_close_code(connect):
    line = await connect("websocket")
    line.provider.will(say("ANSWER-1").closed(1008, "policy"))

    assert not (await line.send(ASK)).completed
    assert line.socket.close_code == line.provider.requests[-1].close_code == 1008


@pytest.mark.parametrize(
    ("dialect", "limit", "size"),
    [("api", 1000, 1001), ("chatgpt", None, 16 * 2**20 + 1), ("api", None, MAX_REQUEST_BYTES + 2**20)],
)
async def test_an_oversized_frame_gets_1009(connect, dialect, limit, size):
    line = await connect(dialect=dialect)
    line.provider.settings.max_frame_bytes = limit or MAX_REQUEST_BYTES
    socket = await socket_to(line)

    await socket.send_frame(b" " * size, aiohttp.WSMsgType.TEXT)

    assert (await socket.receive(30)).data == 1009


async def test_the_handshake_has_the_scripted_headers(connect):
    line = await connect()
    line.provider.settings.handshake_headers = {"x-codex-turn-state": "sticky"}

    assert (await socket_to(line))._response.headers["x-codex-turn-state"] == "sticky"


@pytest.mark.parametrize(
    ("offer", "coding"),
    [("zstd,gzip", "zstd"), ("gzip, zstd;q=0", "gzip"), ("deflate", "deflate"), ("identity", None)],
)
async def test_an_answer_is_compressed_as_offered(connect, offer, coding):
    line = await connect()
    line.headers["Accept-Encoding"] = offer

    answer = await line.send(ASK)

    assert answer.completed
    assert answer.headers.get("content-encoding") == coding
