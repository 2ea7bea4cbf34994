import asyncio
import sys

import aiohttp
import orjson
import pytest

from codex_compat_upstream.replies import Framing, Gate, refuse, say

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD = {"Content-Encoding": "zstd"}


async def test_each_provider_gets_its_own_key_and_nothing_of_the_clients(bench):
    sent = {
        "Authorization": "Bearer mine",
        "chatgpt-account-id": "mine",
        "Cookie": "mine",
        "x-codex-new": "1",
    }
    for provider in (bench.official, bench.relay):
        await bench.switch(provider.name)
        assert (await bench.ask("ASK-1", headers=sent)).status == 200
        headers = provider.last_request.headers
        assert headers["Authorization"] == f"Bearer {provider.key}"
        assert headers["x-codex-new"] == "1"
        assert "mine" not in str(headers)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
async def test_a_stream_split_at_every_byte_arrives_whole(bench, newline):
    reply = say("你好 ANSWER-1").framed(Framing(newline=newline, chunk_bytes=1))
    bench.official.will(reply.with_headers({"x-codex-turn-state": "s", "Set-Cookie": "a=b"}))
    answer = await bench.ask("ASK-1")
    assert answer.output == bench.official.last_request.output
    assert answer.headers["x-codex-turn-state"] == "s"
    assert "Set-Cookie" not in answer.headers


async def test_events_are_not_held_back_and_leaving_cancels(bench):
    gate = Gate()
    bench.official.will(say("ANSWER-1").held(gate))
    async with asyncio.timeout(20):
        async with bench.session.post(f"{bench.origin}/v1/responses", json=bench.body("ASK-1")) as reply:
            await reply.content.readuntil(b"output_text.delta")
        await gate.abandoned.wait()


async def test_a_reset_stream_stays_broken(bench):
    bench.official.will(say("ANSWER-1").ended("reset"))
    with pytest.raises(aiohttp.ClientPayloadError):
        await bench.ask("ASK-1")


async def test_an_error_keeps_its_meaning_and_is_not_retried(bench):
    error = refuse(503, "server_is_overloaded", f"No luck for {bench.official.key}.")
    bench.official.will(error.with_headers({"Retry-After": "7"}))
    answer = await bench.ask("ASK-1")
    assert (answer.status, answer.code, answer.headers["Retry-After"]) == (503, "server_is_overloaded", "7")
    assert answer.json["error"]["message"] == "No luck for [redacted]."
    assert len(bench.official.requests) == 1


async def test_an_unreachable_provider_is_named(bench):
    await bench.restart(providers={"gone": {"url": "http://127.0.0.1:1/v1"}})
    answer = await bench.ask("ASK-1")
    assert (answer.status, answer.code) == (502, "provider_unreachable")
    assert "'gone'" in answer.json["error"]["message"]


async def test_a_large_zstd_request_arrives_unchanged(bench):
    body = bench.body("x" * 5_000_000)
    answer = await bench.call("POST", "/v1/responses", data=zstd.compress(orjson.dumps(body)), headers=ZSTD)
    assert answer.status == 200
    assert bench.official.last_request.body == body


@pytest.mark.parametrize(
    ("data", "headers", "code"),
    [
        (b"{", {}, "invalid_json"),
        (b'{"input": [1]}', {}, "invalid_json"),
        (b'{"a":' + b"[" * 200_000, {}, "request_too_deep"),
        (b"not zstd", ZSTD, "invalid_encoding"),
        (b" " * 300_001, {}, "request_too_large"),
        (zstd.compress(b" " * 2**24) * 256, ZSTD, "request_too_large"),
    ],
    ids=["cut", "shape", "deep", "encoding", "large", "four-gigabytes-compressed"],
)
async def test_bad_input_is_refused_before_forwarding(bench, data, headers, code):
    await bench.restart(limits={"message_bytes": 300_000})
    answer = await bench.call("POST", "/v1/responses", data=data, headers=headers)
    assert (answer.status, answer.code) == (400, code)
    assert not bench.official.exchanges


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.example"}, {"Origin": "https://page.example"}, {"Origin": "null"}]
)
async def test_web_pages_are_refused(bench, headers):
    assert (await bench.ask("ASK-1", headers=headers)).status == 403
    assert not bench.official.exchanges


async def test_control_needs_the_token_and_a_switch_outlives_a_restart(bench):
    assert (await bench.call("POST", "/control/switch", json={"provider": "relay"})).status == 401
    assert (await bench.control("switch", {"provider": "nobody"})).code == "unknown_provider"
    assert (await bench.control("status")).json["provider"] == "official"
    await bench.switch("relay")
    await bench.restart()
    assert (await bench.control("status")).json["provider"] == "relay"


async def test_a_client_key_is_required_once_configured(bench):
    await bench.restart(client_key="open-sesame")
    assert (await bench.ask("ASK-1")).status == 401
    assert (await bench.ask("ASK-1", headers={"Authorization": "Bearer open-sesame"})).status == 200


async def test_a_refused_upgrade_keeps_its_status_and_body(bench):
    bench.official.settings.upgrade_status = 426
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    answer = await bench.call(
        "GET", "/v1/responses", headers={**upgrade, "Sec-WebSocket-Key": "a" * 22 + "=="}
    )
    assert answer.status == 426
    assert answer.json["error"]["message"] == "No WebSocket upgrade was made."


async def test_a_switch_behind_an_open_socket_replays_the_chain(bench):
    bench.official.will(say("ANSWER-1"), say("ANSWER-3"))
    bench.relay.will(say("ANSWER-2"))
    async with bench.socket() as socket:
        done = await bench.frame(socket, generate=False)
        for number, name in enumerate(["official", "relay", "official"], 1):
            await bench.switch(name)
            done = await bench.frame(socket, f"ASK-{number}", previous_response_id=done["response"]["id"])
    assert bench.official.last_context.markers == ("ASK-1", "ANSWER-1", "ASK-2", "ANSWER-2", "ASK-3")


async def test_a_switch_to_a_provider_without_sockets_closes_the_clients(bench):
    bench.relay.settings.upgrade_status = 426
    async with bench.socket() as socket:
        await bench.switch("relay")
        await socket.send_json({"type": "response.create", **bench.body("ASK-1")})
        assert (await socket.receive(timeout=20)).type is aiohttp.WSMsgType.CLOSE


async def test_a_dropped_socket_is_passed_on_in_both_directions(bench):
    async with bench.socket() as socket:
        assert (await bench.frame(socket, "x" * 6_000_000))["type"] == "response.completed"
        bench.official.drop_sockets()
        assert (await socket.receive(timeout=20)).type is aiohttp.WSMsgType.CLOSE
    gate = Gate()
    bench.official.will(say("ANSWER-1").held(gate))
    async with asyncio.timeout(20):
        async with bench.socket() as socket:
            await socket.send_json({"type": "response.create", **bench.body("ASK-1")})
            await gate.reached.wait()
        await gate.abandoned.wait()
