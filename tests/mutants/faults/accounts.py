"""Faults with a ChatGPT login, and with a pool of accounts."""

import itertools
import time
from types import SimpleNamespace

from aiohttp import web

from tests.mutants.edges import around_client, client_request, codex_home, on_error, on_request_headers
from tests.mutants.insides import wrapping
from tests.mutants.model import SHORT_DEADLINE, memory, mutant


@mutant(on_request_headers, {"AUTH.login-reaches-provider": "^changed request-headers.authorization"})
def puts_its_own_key_in_place_of_the_login(headers, provider):
    if provider == "official":
        key = memory.setdefault("own key", headers["Authorization"])
        headers["Authorization"] = key


@mutant(around_client, {"AUTH.expired-token-is-refreshed": "^login-not-refreshed"}, profile=SHORT_DEADLINE)
async def turns_a_401_into_a_502(request, handle):
    answer = await handle(request)
    return web.Response(status=502) if answer.status == 401 else answer


@mutant(on_request_headers, {"AUTH.login-stays-with-provider": "^credential-leaked .*chatgpt-account-id"})
def sends_the_account_to_the_relay(headers, provider):
    if (client := client_request.get()) is not None and "chatgpt-account-id" in client.headers:
        headers["chatgpt-account-id"] = client.headers["chatgpt-account-id"]


@mutant(on_request_headers, {"CL01.switch-back-uses-own-key": "^credential-leaked .*authorization"})
def keeps_the_relays_key_after_switching_back(headers, provider):
    thread = headers.get("thread-id")
    if thread and provider == "relay":
        memory["relay's key"] = headers["Authorization"]
    elif thread and not thread.startswith("00000000") and "relay's key" in memory:
        headers["Authorization"] = memory.pop("relay's key")


@mutant(around_client, {"AUTH.login-stays-with-provider": "^login-damaged"}, cases="http")
async def writes_the_relays_key_into_auth_json(request, handle):
    if request.path == "/control/switch":
        (codex_home() / "auth.json").write_text('{"OPENAI_API_KEY": "of the relay"}')
    return await handle(request)


@mutant(around_client, {"AUTH.expired-token-is-refreshed": "^login-damaged"}, cases="http")
async def puts_its_copy_of_auth_json_back(request, handle):
    file = codex_home() / "auth.json"
    if request.method == "POST" and file.exists():
        copy = memory.setdefault("auth.json", file.read_bytes())
        if request.headers["Authorization"].removeprefix("Bearer ").encode() not in copy:
            file.write_bytes(copy)
    return await handle(request)


@mutant(wrapping("gateway.pool.Pool.account"), {"POOL.thread-stays-on-one-account": "^account-changed"})
def takes_turns_among_accounts(choose, pool, provider, threads, seals, tried):
    turn = next(memory.setdefault("turns", itertools.count()))
    return provider.accounts[turn % len(provider.accounts)]


@mutant(wrapping("gateway.pool.Pool.rest"), {"POOL.spent-account-is-left-alone": "^spent-account-used"})
def rests_a_spent_account_for_a_second(rest, pool, account, failure):
    rest(pool, account, SimpleNamespace(resets_at=time.time() + 1, error=failure.error))


@mutant(
    wrapping("gateway.pool.Pool.rest"),
    {"POOL.account-returns-after-reset": "^account-not-returned"},
    profile=SHORT_DEADLINE,
)
def rests_a_spent_account_for_a_day(rest, pool, account, failure):
    rest(pool, account, SimpleNamespace(resets_at=time.time() + 86_400, error=failure.error))


@mutant(
    wrapping("gateway.restore.Restorer.outgoing"),
    {
        "POOL.failover-keeps-history": "^seal-crossed",
        "AUTH.subscription-to-relay": "^refused-by-provider invalid_enc",
    },
)
def sends_seals_wherever_the_thread_goes(outgoing, restorer, raw, seals):
    return raw


@mutant(wrapping("gateway.turn.Turn.try_again"), {"POOL.failover-repeats-no-output": "^repeated output"})
async def fails_over_in_mid_answer(try_again, turn, failure):
    return await try_again(turn, failure) or failure.spent


@mutant(on_error, {"POOL.all-spent-is-told": "^limit-not-told"})
def says_only_that_no_account_is_available(reply):
    if reply.status == 429:
        reply.status, reply.error = 400, {"message": "No account is available.", "code": "no_accounts"}
