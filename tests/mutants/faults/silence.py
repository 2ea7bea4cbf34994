"""Timeouts that are shorter than the silence of a mutant's run."""

import asyncio

from aiohttp import ClientWebSocketResponse, WSMessage, WSMsgType

from tests.mutants.edges import around_provider, on_chunks, wrapping_aiohttp
from tests.mutants.model import SILENCE_SECONDS, mutant

PATIENCE = SILENCE_SECONDS / 2


@mutant(
    around_provider,
    {
        "WIRE.silence-before-first-byte": "^silence-cut before the first byte",
        "WIRE.silence-in-compaction": "^silence-cut in a compaction",
        "WIRE.silence-in-compact-endpoint": "^silence-cut on /responses/compact",
    },
    cases="http",
)
async def gives_up_on_late_headers(request, send):
    return await asyncio.wait_for(send(request), PATIENCE)


@mutant(on_chunks, {"WIRE.silence-in-mid-stream": "^silence-cut in mid-stream"}, cases="http")
async def gives_up_on_a_stalled_stream(chunks):
    while chunk := await asyncio.wait_for(anext(chunks, b""), PATIENCE):
        yield chunk


@mutant(on_chunks, {"WIRE.silence-within-event": r"^changed events\[response.output_text.delta\]"})
async def writes_a_heartbeat_wherever_the_stream_stalls(chunks):
    while True:
        reading = asyncio.ensure_future(anext(chunks, b""))
        while not (await asyncio.wait([reading], timeout=PATIENCE))[0]:
            yield b": ping\n\n"
        if not reading.result():
            return
        yield reading.result()


@mutant(
    wrapping_aiohttp(ClientWebSocketResponse, "receive"),
    {
        "WIRE.silence-before-first-byte": "^silence-cut before the first byte",
        "WIRE.silence-in-mid-stream": "^silence-cut in mid-stream",
        "WIRE.silence-in-compaction": "^silence-cut in a compaction",
        "WIRE.silence-on-idle-socket": "^socket-lost an idle socket",
    },
    cases="websocket",
)
async def gives_up_on_a_quiet_socket(receive, socket, *given):
    try:
        return await asyncio.wait_for(receive(socket, *given), PATIENCE)
    except TimeoutError:
        return WSMessage(WSMsgType.CLOSED, None, None)
