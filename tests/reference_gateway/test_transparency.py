import asyncio

import pytest
from aiohttp import WSMsgType, web

from codex_compat_upstream.replies import Gate, say


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE"])
async def test_an_unknown_route_crosses_with_its_query_headers_and_bodies(bench, method):
    seen = []

    async def provider(request):
        seen.append((request.method, request.raw_path, request.headers.getall("x-new"), await request.read()))
        return web.Response(status=201, body=b"\xff\x00", headers={"Location": "/v1/calls/7"})

    await bench.stub(provider)
    path, headers = "/v1/realtime/calls?intent=a%2Bb&empty=&intent=2", [("x-new", "一"), ("x-new", "2")]
    answer = await bench.call(method, path, data=b"\x00\xfe", headers=headers)
    assert seen == [(method, path, ["一", "2"], b"\x00\xfe")]
    assert (answer.status, answer.body, answer.headers["Location"]) == (201, b"\xff\x00", "/v1/calls/7")


@pytest.mark.parametrize("coding", list(web.ContentCoding))
async def test_a_compressed_answer_is_read_even_if_it_was_not_asked_for(bench, coding):
    async def provider(request):
        answer = web.Response(text='data: {"type": "future"}\n\n', content_type="text/event-stream")
        answer.enable_compression(coding)
        return answer

    await bench.stub(provider)
    assert (await bench.ask("ASK-1")).events == [{"type": "future"}]


@pytest.fixture
async def far_end(bench):
    """The provider's end of the gateway's next socket, with the request that opened it."""
    opened, done = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def provider(request):
        socket = web.WebSocketResponse(autoping=False)
        socket.headers["x-codex-websocket-max-message-bytes"] = "1000"
        await socket.prepare(request)
        opened.set_result((socket, request))
        await done.wait()
        return socket

    await bench.stub(provider)
    yield opened
    done.set()


async def test_handshake_headers_unknown_frames_and_pings_cross_both_ways(bench, far_end):
    async with bench.socket(headers={"x-new": "1"}, params={"a": "b"}, autoping=False) as near:
        far, upgrade = await far_end
        assert (upgrade.headers["x-new"], upgrade.query_string) == ("1", "a=b")
        assert near._response.headers["x-codex-websocket-max-message-bytes"] == "1000"
        frames = [(b'{"type": "future", "n": 1.0}', WSMsgType.TEXT), (b"\xff", WSMsgType.BINARY)]
        for sender, receiver in ((near, far), (far, near)):
            for data, kind in [*frames, (b"there?", WSMsgType.PING)]:
                await sender.send_frame(data, kind)
                got = await receiver.receive(20)
                assert (got.type, got.data) == (kind, data.decode() if kind is WSMsgType.TEXT else data)
            assert (await sender.receive(20))[:2] == (WSMsgType.PONG, b"there?")


@pytest.mark.parametrize("closer", ["client", "provider"])
@pytest.mark.parametrize("code", [1000, 1008, 1009, 4321])
async def test_a_close_keeps_its_code_and_reason(bench, far_end, closer, code):
    async with bench.socket() as near:
        far, _ = await far_end
        sender, receiver = (near, far) if closer == "client" else (far, near)
        _, got = await asyncio.gather(sender.close(code=code, message="再见".encode()), receiver.receive(20))
    assert tuple(got) == (WSMsgType.CLOSE, code, "再见")


@pytest.mark.parametrize("size", [1500, 50_000])
async def test_an_oversized_frame_gets_1009(bench, size):
    await bench.restart(limits={"message_bytes": 1000})
    async with bench.socket() as socket:
        await socket.send_json({"type": "response.create", **bench.body("x" * size)})
        assert (await socket.receive(20))[:2] == (WSMsgType.CLOSE, 1009)
    assert not bench.official.requests


@pytest.mark.parametrize("websocket", [True, False], ids=["socket", "http-provider"])
async def test_a_steer_loses_no_history(bench, websocket):
    providers = bench.settings()["providers"]
    providers["official"]["websocket"] = websocket
    await bench.restart(providers=providers)
    bench.official.will(say("UNFINISHED-1").held(Gate()), say("ANSWER-2"), say("ANSWER-3"))
    async with bench.socket() as socket:
        await socket.send_json({"type": "response.create", **bench.body("ASK-1")})
        running = (await bench.until(socket, "response.created"))["response"]["id"]
        await bench.until(socket, "response.output_text.delta")
        interrupt = {"type": "response.interrupt", "response_id": running, "mode": "discard_partial_items"}
        await socket.send_json(interrupt)
        done = await bench.until(socket, "response.incomplete")
        for item in ("ASK-2", "ASK-3", {"type": "compaction_trigger"}):
            done = await bench.frame(socket, item, previous_response_id=done["response"]["id"])
    seal = bench.official.exchanges[-1].output[0]
    await bench.switch("relay")
    await bench.ask(seal, "ASK-4")
    assert bench.relay.last_context.markers == ("ASK-1", "ASK-2", "ANSWER-2", "ASK-3", "ANSWER-3", "ASK-4")


async def test_a_turn_works_after_a_dozen_of_each_bad_ending(bench):
    await bench.ask("ASK-0")
    tasks = len(asyncio.all_tasks())
    for ending in ["cut", "reset", "failed", "left"] * 12:
        reply = say("ANSWER-1")
        bench.official.will(reply.held(Gate()) if ending == "left" else reply.ended(ending))
        async with bench.socket() as socket:
            await socket.send_json({"type": "response.create", **bench.body("ASK-1")})
            async for frame in socket:
                if ("delta" if ending == "left" else "response.failed") in frame.data:
                    break
    async with bench.socket() as socket:
        assert (await bench.frame(socket, "ASK-2"))["type"] == "response.completed"
    async with asyncio.timeout(20):
        while len(asyncio.all_tasks()) > tasks:
            await asyncio.sleep(0.01)
