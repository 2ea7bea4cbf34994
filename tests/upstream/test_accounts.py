"""Logins, accounts, and the routes beside a turn."""

import base64
import socket

import aiohttp
import orjson
import pytest

from codex_compat.api import message, say
from codex_compat_upstream.login import Login
from codex_compat_upstream.server import serving_login

ASK = message("user", "ASK-1")
TRIGGER = {"type": "compaction_trigger"}


@pytest.fixture
async def login(line):
    line.provider.login = login = Login()
    tokens = orjson.loads(login.auth_json())["tokens"]
    line.headers["Authorization"] = f"Bearer {tokens['access_token']}"
    line.headers["chatgpt-account-id"] = tokens["account_id"]
    async with serving_login(login, socket.create_server(("127.0.0.1", 0))):
        yield login


async def test_an_expired_token_gets_401_until_it_is_refreshed(line, login):
    grant = {"refresh_token": login.refresh_token}
    [seal] = (await line.send(ASK, TRIGGER)).items
    login.expire()
    line.socket = None
    assert (await line.send(ASK)).status == 401

    async with line.session.post(login.refresh_url, json=grant) as fresh:
        line.headers["Authorization"] = f"Bearer {(await fresh.json())['access_token']}"
    line.socket = None

    assert (await line.send(seal, ASK)).completed
    async with line.session.post(login.refresh_url, json=grant) as again:
        assert (again.status, login.refreshes) == (401, 1)


async def test_a_login_needs_its_account_header(line, login):
    del line.headers["chatgpt-account-id"]

    assert (await line.send(ASK)).status == 403
    assert line.provider.exchanges[-1].rejection.param == "chatgpt-account-id"


async def test_the_account_check_names_the_account(line, login):
    url = f"{login.chatgpt_base_url}/wham/accounts/check"

    async with line.session.get(url, headers=line.headers) as known, line.session.get(url) as stranger:
        assert [account["id"] for account in (await known.json())["accounts"]] == [login.account_id]
        assert (stranger.status, login.account_checks) == (401, 1)


async def test_each_account_has_its_own_seals_and_quota(line):
    first, second = line.provider.accounts[0], line.provider.add_account("key-second")
    [seal] = (await line.send(ASK, TRIGGER)).items
    first.spend(60)
    spent = await line.send(ASK)

    line.headers["Authorization"], line.socket = f"Bearer {second.key}", None

    assert (spent.status, spent.error["type"]) == (429, "usage_limit_reached")
    assert spent.error["resets_at"] == first.resets_at
    assert (await line.send(seal, ASK)).error["code"] == "invalid_encrypted_content"
    assert (await line.send(ASK)).completed
    assert line.provider.last_request.account is second


async def test_searches_and_images_are_scripted_and_journaled(connect):
    line = await connect(dialect="chatgpt")
    line.provider.will(say("ANSWER-1"))
    line.provider.will_search(say("FOUND-1"))

    found = await line.send(path="/alpha/search", stream=None)
    drawn = await line.send(path="/images/generations", prompt="A cat")
    unedited = await line.send(path="/images/edits", prompt="A cat")

    assert found.json["output"] == "FOUND-1"
    assert base64.b64decode(drawn.json["data"][0]["b64_json"]).startswith(b"\x89PNG")
    assert unedited.error["param"] == "images"
    assert [(exchange.purpose, exchange.outcome) for exchange in line.provider.exchanges] == [
        ("search", "completed"),
        ("image", "completed"),
        ("image", "refused"),
    ]
    assert "ANSWER-1" in str((await line.send(ASK)).items)


@pytest.mark.parametrize(("dialect", "status"), [("api", 200), ("chatgpt", 400)])
async def test_only_the_public_api_takes_an_edit_as_a_form(connect, dialect, status):
    line = await connect(dialect=dialect)
    picture = bytes(range(256)) + b"\r\n\n\r"
    form = aiohttp.FormData({"prompt": "一只猫"})
    form.add_field("image[]", picture, filename="a.png", content_type="image/png")

    async with line.session.post(
        f"{line.provider.url}/images/edits", data=form, headers=line.headers
    ) as answer:
        assert answer.status == status

    if status == 200:
        url = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
        assert line.provider.exchanges[-1].body == {"prompt": "一只猫", "images": [{"image_url": url}]}
