"""Whose credentials a provider gets: Codex's login, a key, or one key of a pool."""

import pytest

from codex_compat_reference.gateway.config import parse_config
from codex_compat_reference.gateway.errors import ConfigError
from codex_compat_upstream.login import Login
from codex_compat_upstream.replies import say, think

LOCAL, CHATGPT = {"url": "http://127.0.0.1:1/v1"}, {"url": "https://chatgpt.com/backend-api/codex"}


@pytest.mark.parametrize(
    ("providers", "chosen"),
    [
        ({"a": LOCAL, "b": LOCAL}, ["a"]),
        ({"a": {**LOCAL, "key": "k"}, "b": LOCAL}, []),
        ({"a": LOCAL, "b": CHATGPT}, ["b"]),
        ({"a": {**LOCAL, "headers": {"api-key": "k"}}}, []),
        ({"a": {**LOCAL, "login": False}}, []),
        ({"a": {**LOCAL, "protocol": "chat"}}, []),
        ({"a": LOCAL, "b": {**LOCAL, "login": True}}, ["b"]),
    ],
)
def test_which_provider_gets_the_login(tmp_path, providers, chosen):
    config = parse_config({"providers": providers}, tmp_path)
    assert [name for name, provider in config.providers.items() if provider.login] == chosen


def test_a_client_key_is_never_taken_for_a_login(tmp_path):
    assert not parse_config({"providers": {"a": LOCAL}, "client_key": "k"}, tmp_path).providers["a"].login
    with pytest.raises(ConfigError, match="client_key"):
        parse_config({"providers": {"a": {**LOCAL, "login": True}}, "client_key": "k"}, tmp_path)


async def test_the_login_reaches_its_provider_alone_and_keeps_its_seals_when_refreshed(bench):
    login = bench.official.login = Login()
    providers = bench.settings()["providers"]
    del providers["official"]["key"]
    await bench.restart(providers=providers)

    def headers():
        return {"Authorization": f"Bearer {login.access_token}", "chatgpt-account-id": login.account_id}

    seal = await bench.compact("ASK-1", headers=headers())
    login.expire()
    assert (await bench.ask(seal, "ASK-2", headers=headers())).status == 401
    assert (await bench.call("GET", "/v1/models?client_version=1.0.0", headers=headers())).status == 401
    login.answer("POST", "/oauth/token", {}, {"refresh_token": login.refresh_token})
    await bench.ask(seal, "ASK-2", headers=headers())
    assert bench.official.last_request.given[0] == seal

    await bench.switch("relay")
    await bench.ask(seal, "ASK-3", headers=headers())
    await bench.control("catalog", {})
    assert bench.relay.last_context.markers == ("ASK-1", "ASK-3")
    seen = str([dict(exchange.headers) for exchange in bench.relay.exchanges])
    assert not any(secret in seen for secret in (login.account_id, *login.access_tokens))


@pytest.fixture
async def pool(bench):
    accounts = [bench.official.accounts[0], *map(bench.official.add_account, ("key-second", "key-third"))]
    providers = {"official": {"url": bench.official.url, "keys": ",".join(each.key for each in accounts)}}
    await bench.restart(providers=providers)
    return accounts, providers


def served_by(provider):
    return [
        provider.accounts.index(exchange.account) for exchange in provider.exchanges if exchange.asks_model
    ]


async def test_a_thread_fails_over_with_its_history_and_then_stays(bench, pool):
    accounts, providers = pool
    seal = await bench.compact("ASK-1")
    bench.official.will(think("THOUGHT-1") + say("ANSWER-2"))
    said = (await bench.ask(seal, "ASK-2")).output
    accounts[0].spend(3600)
    await bench.ask(seal, "ASK-2", *said, "ASK-3")
    assert bench.official.last_context.markers == ("ASK-1", "ASK-2", "ANSWER-2", "ASK-3")
    await bench.restart(providers=providers)
    await bench.ask("ASK-4", thread="another")
    assert served_by(bench.official) == [0, 0, 0, 1, 1]


async def test_a_socket_fails_over_with_its_chain(bench, pool):
    bench.official.will(say("ANSWER-1"))
    async with bench.socket() as socket:
        done = await bench.frame(socket, "ASK-1")
        pool[0][0].spend(3600)
        done = await bench.frame(socket, "ASK-2", previous_response_id=done["response"]["id"])
    assert done["type"] == "response.completed"
    assert bench.official.last_context.markers == ("ASK-1", "ANSWER-1", "ASK-2")


async def test_output_is_never_repeated_but_the_account_rests(bench, pool):
    bench.official.will(say("ANSWER-1").ended("failed", code="insufficient_quota"))
    assert (await bench.ask("ASK-1")).events[-1]["type"] == "response.failed"
    await bench.ask("ASK-1")
    assert served_by(bench.official) == [0, 1]


async def test_when_all_are_spent_the_earliest_reset_is_named_and_nobody_is_asked_again(bench, pool):
    for account, seconds in zip(pool[0], (3000, 1000, 2000), strict=True):
        account.spend(seconds)
    for _ in range(2):
        answer = await bench.ask("ASK-1")
        error = answer.json["error"]
        assert (answer.status, error["type"]) == (429, "usage_limit_reached")
        assert error["resets_at"] == pool[0][1].resets_at
    assert served_by(bench.official) == [0, 1, 2]


async def test_the_threads_model_stands_in_for_a_reviewer_that_the_provider_lacks(bench):
    bench.official.settings.only_listed_models = True
    await bench.ask("ASK-1")
    child = {
        "headers": {"x-codex-parent-thread-id": "thread-1"},
        "thread": "child",
        "model": "codex-auto-review",
    }
    assert [(await bench.ask("ASK-2", **child)).status for _ in range(2)] == [200, 200]
    models = [exchange.body["model"] for exchange in bench.official.exchanges]
    assert models == ["gpt-6.1-sol", "codex-auto-review", "gpt-6.1-sol", "gpt-6.1-sol"]
