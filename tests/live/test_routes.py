"""Where the forwarder sends a login's requests: through which proxy, and to no other region."""

import asyncio
import socket

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from codex_compat.errors import HarnessError
from codex_compat.live.accounts import Account, account_with_login
from codex_compat.live.forwarder import Forwarder
from codex_compat.live.proxies import proxy_for
from codex_compat_upstream.provider import Provider

FAR = URL("https://provider.example.invalid/v1")


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({"HTTP_PROXY": "http://127.0.0.1:1"}, None),
        ({"ALL_PROXY": "socks5h://127.0.0.1:2"}, "socks5h://127.0.0.1:2"),
        ({"all_proxy": "socks5://127.0.0.1:2", "https_proxy": "127.0.0.1:3"}, "http://127.0.0.1:3"),
        ({"HTTPS_PROXY": "", "ALL_PROXY": "http://127.0.0.1:2"}, "http://127.0.0.1:2"),
        ({"ALL_PROXY": "http://127.0.0.1:2", "NO_PROXY": "other, .example.invalid"}, None),
    ],
)
def test_the_proxy_follows_the_environment(monkeypatch, variables, proxy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    assert proxy_for(FAR) == (proxy and URL(proxy))
    assert proxy_for(URL("http://127.0.0.1:9/v1")) is None


def test_an_unusable_proxy_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "ftp://me:hidden@127.0.0.1:2")

    with pytest.raises(HarnessError, match=r"^ALL_PROXY is not the address of an HTTP or SOCKS5 proxy\.$"):
        proxy_for(FAR)


async def test_a_socks_proxy_is_asked_for_the_provider_by_name(monkeypatch):
    asked = []

    async def refuse(reader, writer):
        await reader.read(99)
        writer.write(b"\x05\x00")
        asked.append(await reader.read(99))
        writer.write(b"\x05\x02\x00\x01" + bytes(6))
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        stand_in = Provider("relay", "synthetic-key")
        async with (
            Forwarder(Account(FAR, "real-key")).serving(
                stand_in, socket.create_server(("127.0.0.1", 0)), None
            ),
            aiohttp.ClientSession(headers={"Authorization": "Bearer synthetic-key"}) as client,
        ):
            answer = await client.get(f"{stand_in.url}/models")

    assert answer.status == 502
    assert [FAR.host.encode() in request for request in asked] == [True]


@pytest.mark.parametrize(
    ("origin", "override", "regional"),
    [
        ("NO_CONSTRAINT", "NO_CONSTRAINT", False),
        (None, "NO_CONSTRAINT", False),
        (None, "us", True),
        ("https://region.example.invalid", "NO_CONSTRAINT", True),
    ],
)
async def test_a_regional_workspace_is_refused_with_its_remedy(origin, override, regional):
    async def check(request):
        assert request.path == "/backend-api/wham/accounts/check"
        routing = {
            "workspace_backend_origin": origin or f"https://{request.host}",
            "account_routing_override": override,
        }
        return web.json_response(
            {"accounts": [{"id": "other", "account_routing_override": "us"}, {"id": "mine", **routing}]}
        )

    async with RawTestServer(check) as server:
        checking = Forwarder(Account(server.make_url("/backend-api/codex"), "token", "mine")).check_region()
        [outcome] = await asyncio.gather(checking, return_exceptions=True)

    assert "personal workspace" in str(outcome) if regional else outcome is None


def test_a_login_without_a_file_names_the_keyring(tmp_path):
    with pytest.raises(HarnessError, match="cli_auth_credentials_store=file"):
        account_with_login(FAR, tmp_path / "auth.json")
