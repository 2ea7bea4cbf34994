import asyncio
import base64
import json
import os
from itertools import pairwise
from urllib.parse import quote

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat_reference.gateway.outbound import Outbound
from codex_compat_reference.gateway.redaction import Secrets
from codex_compat_reference.gateway.wire import Event
from codex_compat_upstream.replies import say

KEY, HEADER_KEY = "sk-MADEUP/key+123", "MADEUP-header-456"
CREDENTIALS = {"key": KEY, "headers": {"api-key": HEADER_KEY}}
QUOTED = f"No quota for {KEY} or {HEADER_KEY}."
FAILED = {"type": "response.failed", "response": {"error": {"code": "invalid_prompt", "message": QUOTED}}}


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize("route", ["responses", "alpha/search"])
async def test_no_key_reaches_the_client_over_http(bench, status, route):
    async def echo(request):
        stream = f": {KEY}\n\ndata: {json.dumps(FAILED)}\n\n"
        body, kind = (stream, "text/event-stream") if status == 200 else (QUOTED, "text/plain")
        return web.Response(status=status, text=body, content_type=kind, headers={"x-seen": QUOTED})

    await bench.stub(echo, **CREDENTIALS)
    answer = await bench.call("POST", f"/v1/{route}", json=bench.body("ASK-1"))
    assert b"No quota for [redacted] or [redacted]." in answer.body
    assert "MADEUP" not in f"{answer.body} {answer.headers}"


async def test_no_key_reaches_the_client_on_a_socket(bench):
    async def echo(request):
        socket = web.WebSocketResponse()
        socket.headers["x-seen"] = QUOTED
        await socket.prepare(request)
        await socket.send_json(FAILED)
        await socket.send_bytes(QUOTED.encode())
        await socket.close(code=1008, message=QUOTED.encode())
        return socket

    await bench.stub(echo, **CREDENTIALS)
    async with bench.socket() as socket:
        got = [socket._response.headers["x-seen"], *[await socket.receive(20) for _ in range(3)]]
    assert ["[redacted] or [redacted]" in str(each) for each in got] == [True] * 4


@pytest.mark.parametrize(
    "spell",
    [
        lambda key: quote(key, safe=""),
        lambda key: key.replace("/", "\\/"),
        lambda key: "".join(f"\\u{ord(letter):04x}" for letter in key),
        lambda key: base64.b64encode(f"Bearer {key}".encode()).decode(),
        lambda key: key.encode().hex(),
        lambda key: key.replace("/", "&#x2F;").replace("+", "&#43;"),
    ],
    ids=["percent", "slash", "unicode", "base64", "hex", "html"],
)
def test_a_key_is_hidden_however_it_is_spelled(spell):
    hidden = Secrets([KEY]).hide(f'"before {spell(KEY)} after"'.encode())
    assert json.loads(hidden).startswith("before ")
    assert b"[redacted]" in hidden


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.integers(1, 40)))
def test_a_key_that_is_split_over_deltas_is_hidden(cuts):
    text, outbound = f"It is {KEY}, not sk-MAD.", Outbound(Secrets([KEY]), None)
    ends = [0, *sorted(cuts), None]

    async def passed():
        for start, end in pairwise(ends):
            delta = text[start:end]
            for raw in await outbound.feed(Event(delta=delta), json.dumps({"delta": delta}).encode()):
                yield raw
        for raw in outbound.release():
            yield raw

    async def shown():
        return "".join([json.loads(raw)["delta"] async for raw in passed()])

    # Up to three characters have gone out before they tell of a key.
    assert asyncio.run(shown()) in [f"It is {KEY[:length]}[redacted], not sk-MAD." for length in range(4)]


async def test_a_placeholder_key_does_not_censor_an_answer(bench):
    async def answer(request):
        return web.json_response({"text": "Run ollama serve."})

    await bench.stub(answer, key="ollama")
    assert (await bench.ask("ASK-1")).json == {"text": "Run ollama serve."}


async def test_a_proxys_password_is_in_no_error_and_no_log(bench, caplog):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        table = {"url": f"https://{address}/v1", "key": KEY, "proxy": f"http://me:MADEUPpw@{address}"}
        await bench.restart(providers={"far": table})
        answer = await bench.ask("ASK-1")
        await bench.call("GET", "/v1/models?client_version=1.0.0")
    assert "407" in answer.json["error"]["message"]
    assert "407" in caplog.text
    assert "MADEUP" not in f"{answer.body} {caplog.text}"


async def test_without_a_client_key_only_the_gateways_own_user_is_served(bench, monkeypatch):
    bench.official.will(say("ANSWER-1"))
    assert (await bench.ask("ASK-1")).status == 200
    another = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: another)
    answer = await bench.ask("ASK-2")
    assert (answer.status, answer.code) == (403, "foreign_user")
    assert len(bench.official.requests) == 1
