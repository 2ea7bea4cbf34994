import contextlib
import socket

import aiohttp
import pytest
from yarl import URL

from codex_compat.live.accounts import Account
from codex_compat.live.forwarder import MAX_REQUESTS, Forwarder
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import refuse

TURN = {"model": "m", "input": "hello", "stream": True}


@contextlib.asynccontextmanager
async def forwarding(real):
    stand_in = Provider("relay", "synthetic-key")
    forwarder = Forwarder(Account(URL(real.url), real.key))
    async with (
        forwarder.serving(stand_in, socket.create_server(("127.0.0.1", 0)), None),
        aiohttp.ClientSession(stand_in.origin, headers={"Authorization": "Bearer synthetic-key"}) as client,
    ):
        yield forwarder, client


async def test_the_key_is_swapped_and_our_upstream_is_recognised(stand_ins):
    async with forwarding(stand_ins.relay) as (forwarder, client):
        assert not forwarder.met_synthetic
        answer = await client.post("/v1/responses", json=TURN)

        assert "response.completed" in await answer.text()
        assert forwarder.met_synthetic


@pytest.mark.parametrize(
    ("path", "key", "status"), [("/v1/files", "synthetic-key", 404), ("/v1/responses", "another", 401)]
)
async def test_other_routes_and_keys_reach_no_provider(stand_ins, path, key, status):
    async with forwarding(stand_ins.relay) as (_, client):
        answer = await client.post(path, json=TURN, headers={"Authorization": f"Bearer {key}"})

    assert answer.status == status
    assert stand_ins.relay.exchanges == []


async def test_a_gateway_in_a_loop_is_stopped(stand_ins):
    async with forwarding(stand_ins.relay) as (forwarder, client):
        for _ in range(MAX_REQUESTS + 5):
            await (await client.post("/v1/responses", json=TURN)).read()

    assert len(stand_ins.relay.exchanges) == MAX_REQUESTS
    assert "limit" in forwarder.take_objection()


async def test_a_redirect_is_not_followed(stand_ins):
    stand_ins.relay.will(refuse(307).with_headers({"Location": f"{stand_ins.official.url}/responses"}))
    async with forwarding(stand_ins.relay) as (_, client):
        answer = await client.post("/v1/responses", json=TURN)

        assert "redirect" in await answer.text()
    assert stand_ins.official.exchanges == []
