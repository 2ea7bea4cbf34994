import asyncio
import gzip

import httpx
import orjson
import pytest
import respx

from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import Gate, say
from codex_compat_upstream.respx import mount

BASE = "https://provider.invalid/openai/v1"
CLIENT = {"base_url": BASE, "headers": {"Authorization": "Bearer key"}}
BODY = {"model": "m", "input": "ASK-1", "stream": True}


@pytest.fixture
def provider():
    with respx.mock() as router:
        mount(router, provider := Provider("official", "key"), BASE)
        yield provider


@pytest.fixture
async def http():
    async with httpx.AsyncClient(**CLIENT) as client:
        yield client


def test_a_blocking_client_meets_the_same_rules(provider):
    provider.will(say("ANSWER-1"))

    with httpx.Client(**CLIENT) as http:
        refused = http.post("/responses", json={**BODY, "max_tokens": 1})
        packed = gzip.compress(orjson.dumps(BODY))
        answered = http.post("/responses", content=packed, headers={"Content-Encoding": "gzip"})

    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "max_tokens")
    assert "ANSWER-1" in answered.text
    assert provider.last_context.markers == ("ASK-1",)


async def test_a_stream_arrives_as_it_is_written(provider, http):
    provider.will(say("ANSWER-1").held(gate := Gate()))

    async with http.stream("POST", "/responses", json=BODY) as response:
        lines = response.aiter_lines()
        while "ANSWER-1" not in await anext(lines):
            pass
        assert provider.requests[-1].outcome == "open"
        gate.release()
        assert "event: response.completed" in [line async for line in lines]


async def test_the_provider_learns_that_its_client_left(provider, http):
    provider.will(say("ANSWER-1").held(gate := Gate()))

    async with http.stream("POST", "/responses", json=BODY):
        await gate.reached.wait()

    await asyncio.wait_for(gate.abandoned.wait(), 10)
    assert provider.requests[-1].outcome == "abandoned"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (lambda: say("ANSWER-1").ended("reset"), httpx.ReadError),
        (lambda: say("ANSWER-1").held(Gate()), httpx.ReadTimeout),
        (lambda: say("ANSWER-1").held(Gate(None)), httpx.ReadTimeout),
    ],
)
async def test_faults_are_httpx_errors(provider, http, reply, error):
    provider.will(reply())

    with pytest.raises(error):
        await http.post("/responses", json=BODY, timeout=0.05)


@pytest.mark.parametrize(("protocol", "path"), [("chat", "/chat/completions"), ("anthropic", "/messages")])
async def test_the_other_protocols_are_mounted_alike(http, protocol, path):
    provider = Provider("relay", "key", protocol=protocol)
    provider.will(say("ANSWER-1"))
    body = {"model": "m", "max_tokens": 9, "stream": True, "messages": [{"role": "user", "content": "ASK-1"}]}

    with respx.mock() as router:
        mount(router, provider, BASE)
        answer = await http.post(path, json=body, headers={"anthropic-version": "2023-06-01"})

    assert "ANSWER-1" in answer.text
    assert provider.last_context.markers == ("ASK-1",)
