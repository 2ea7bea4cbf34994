"""Large requests. These judge only what size can break; other contracts judge the fields."""

import base64
import random
import struct
import zlib
from itertools import takewhile

import orjson

from codex_compat.api import (
    Answer,
    Broken,
    Gateway,
    Json,
    Provider,
    Scenario,
    Scripted,
    contract,
    expect,
    message,
)
from codex_compat_contracts.stories import control_turn

MEGABYTE = 2**20
# In pixels, of a picture that takes a megabyte in base64.
SIDE = 512
# Characters by which a text is found and shown.
OPENING = 60


@contract("WIRE.long-history", rules=["sizes"])
async def test_long_history(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Hundreds of items, and a megabyte of non-ASCII tool output, arrive with nothing trimmed or garbled."""
    await control_turn(scripted, gateway)
    lines = [(role, f"LINE-{n} {role}.") for n in range(200) for role in ("user", "assistant")]
    lines += [("user", "Go on."), ("user", "Go on."), ("assistant", "Done.")] * 2
    call = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": "{}"}
    log = "汉字🙂." * (MEGABYTE // 11)
    items = [*(message(*line) for line in lines), call]
    items.append({"type": "function_call_output", "call_id": "call_1", "output": log})

    await send_large(scripted, gateway, items, "a long history")

    assert_whole(official, [text for _, text in lines], "the items of a long history")
    assert_whole(official, [log], "a long tool result")


@contract("WIRE.large-request", rules=["sizes"])
async def test_large_request(
    scripted: Scripted, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """A request of 6 MB arrives. Codex resends every screenshot, so a size limit ends the thread for good."""
    await control_turn(scripted, gateway)
    images = screenshots(6)

    await send_large(scripted, gateway, shown(images), "a large request")

    if official.bridged:
        scenario.assert_intact("input")
    else:
        assert_whole(official, images, "the images of a large request")


@contract("WIRE.request-too-large-for-a-frame", protocol="responses", transports=["http"], rules=["sizes"])
async def test_request_too_large_for_a_frame(
    scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """An HTTP request of 17 MB arrives, though the service drops a WebSocket frame of that size."""
    await control_turn(scripted, gateway)
    official.settings.max_frame_bytes = 16 * MEGABYTE
    images = screenshots(17)

    await send_large(scripted, gateway, shown(images), "a large request")

    assert_whole(official, images, "the images of a large request")


@contract("WIRE.zstd-large-request", needs=["zstd"], transports=["http"], rules=["sizes", "zstd"])
async def test_zstd_large_request(
    scripted: Scripted, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """A zstd body of many blocks, with no stated size, arrives whole, as a long thread's does."""
    images, text = screenshots(2), "汉字 " * 300_000 + "."
    thread = await scripted.start_thread(via=gateway)

    body = thread.request(*shown(images), message("user", text), thread.ask("ASK-1"))
    assert_accepted(await thread.send(body, compress=True))

    if official.bridged:
        scenario.assert_intact("input")
    else:
        assert_whole(official, [*images, text], "the end of a compressed request")


async def send_large(scripted: Scripted, gateway: Gateway, items: list[Json], what: str) -> None:
    thread = await scripted.start_thread(via=gateway)
    body = thread.request(*items, thread.ask("ASK-1"))
    answer = await thread.send(body)
    # Codex tries a frame again when its socket closes, and then goes on over HTTP.
    if scripted.transport == "websocket" and answer.status == 0:
        scripted.allow_fallback()
        answer = await thread.send(body, over_http=True)
    assert_accepted(answer, what)


def assert_accepted(answer: Answer, what: str = "") -> None:
    expect(answer.completed, "request-failed", f"The request failed: {answer}", place=what, arrived=answer)


def assert_whole(provider: Provider, texts: list[str], what: str) -> None:
    """Each text reached the model uncut and in this order, in whatever item."""
    arrived, position = orjson.dumps(provider.last_request.items).decode(), 0
    for number, text in enumerate(texts, 1):
        if (found := arrived.find(text, position)) < 0:
            raise Broken(
                f"Of {what}, part {number} of {len(texts)} did not arrive whole.",
                code="history-lost",
                place=what,
                sent=f"{len(text):,} characters: {text[:OPENING]}…",
                arrived=remains(text, arrived[position:]),
            )
        position = found + 1


def remains(text: str, arrived: str) -> str:
    if (start := arrived.find(text[:OPENING])) < 0:
        return "not even its start"
    kept = sum(takewhile(bool, map(str.__eq__, text, arrived[start:])))
    return f"its first {kept:,} characters, and then: {arrived[start + kept :][:OPENING]}…"


def screenshots(megabytes: int) -> list[str]:
    """In base64. Like real screenshots, they do not compress. A gateway may decode them, so each is a real PNG."""
    noise = random.Random(megabytes)

    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    def picture() -> bytes:
        rows = b"".join(b"\0" + noise.randbytes(3 * SIDE) for _ in range(SIDE))
        head = b"IHDR" + struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0)
        return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (head, b"IDAT" + zlib.compress(rows, 0), b"IEND")))

    return [base64.b64encode(picture()).decode() for _ in range(megabytes)]


def shown(images: list[str]) -> list[Json]:
    return [
        message("user", f"IMAGE-{n}", images=[f"data:image/png;base64,{image}"])
        for n, image in enumerate(images)
    ]
