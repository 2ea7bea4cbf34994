from codex_compat.api import (
    Codex,
    CodexThread,
    Gateway,
    HarnessError,
    Provider,
    Scenario,
    assert_knows,
    assert_never_saw,
    contract,
    expect,
    say,
)
from codex_compat_contracts.stories import (
    HISTORY,
    answered_turn,
    assert_answered,
    assert_own_credentials,
    assert_tool_ran_once,
    compacted_turn,
    opening_turn,
)
from codex_compat_contracts.tool_stories import generated_image


async def subscriber(scenario: Scenario) -> CodexThread:
    return await scenario.codex.start_thread(via=scenario.gateway, subscription=True)


async def switch_leaving_login(scenario: Scenario, provider: Provider) -> None:
    """Codex rotates the tokens in auth.json, so a copy that is put back later logs the user out."""
    file = scenario.gateway.codex_home / "auth.json"
    before = file.read_bytes()
    await scenario.gateway.switch_to(provider)
    kept = file.exists() and file.read_bytes() == before
    expect(kept, "login-damaged", f"The switch to the {provider.name} provider changed auth.json.")


@contract("AUTH.login-reaches-provider", needs=["login"], rules=["A1"])
async def test_login_reaches_provider(codex: Codex, official: Provider, scenario: Scenario) -> None:
    """A subscriber's turn reaches the official provider with the login's own token and account."""
    official.will(say("ANSWER-1"))
    thread = await subscriber(scenario)

    turn = await thread.try_turn("ASK-1")

    login = scenario.login
    if not login.account_checks:
        raise HarnessError("Codex did not check the account, so it was not signed in.")
    wanted = {"authorization": f"Bearer {login.access_token}", "chatgpt-account-id": login.account_id}
    for exchange in (each for each in official.exchanges if each.asks_model or each.purpose == "upgrade"):
        for name, value in wanted.items():
            arrived = exchange.headers.get(name)
            said = f"The provider did not get the login's {name} header."
            expect(arrived == value, "changed" if arrived else "lost", said, place=f"request-headers.{name}")
    expect(turn.completed, "request-failed", f"The turn failed: {turn.error:.600}")
    assert_answered(turn, "ANSWER-1")
    assert_knows(official, ["ASK-1"])


@contract("AUTH.expired-token-is-refreshed", needs=["login"], rules=["A2", "A4"])
async def test_expired_token_is_refreshed(codex: Codex, official: Provider, scenario: Scenario) -> None:
    """When the token expires, Codex gets the provider's 401, refreshes it, and the turn goes on.

    Under another status Codex never refreshes, and every turn fails until the user signs in again.
    """
    thread, login = await subscriber(scenario), scenario.login
    await opening_turn(thread, official)
    login.expire()
    official.drop_sockets()
    official.will(say("ANSWER-2"))

    missing = "Codex did not get past the expired token"
    async with scenario.within(missing, code="login-not-refreshed"):
        turn = await thread.try_turn("ASK-2")

    said = f"Codex refreshed its token {login.refreshes} times, and the turn {turn.status}."
    expect(turn.completed and login.refreshes, "login-not-refreshed", said, sent="401", arrived=turn.error)
    assert_answered(turn, "ANSWER-2")
    assert_knows(official, ["ASK-1", "ANSWER-1", "ASK-2"])
    file = scenario.gateway.codex_home / "auth.json"
    kept = file.exists() and login.refresh_token.encode() in file.read_bytes()
    expect(kept, "login-damaged", "auth.json does not hold the tokens that Codex got from its refresh.")


@contract("AUTH.login-stays-with-provider", needs=["login"], rules=["A3", "A4"])
async def test_login_stays_with_provider(
    codex: Codex, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """On the way to a relay and back, neither provider gets the other's credentials, and auth.json is left alone."""
    thread = await subscriber(scenario)
    await opening_turn(thread, official)

    for number, provider in enumerate((relay, official), 2):
        await switch_leaving_login(scenario, provider)
        try:
            await answered_turn(thread, provider, number)
        finally:
            assert_own_credentials(scenario)

    token = official.last_request.headers.get("authorization", "").removeprefix("Bearer ")
    said = "After the switch back, the official provider did not get the login's token."
    expect(token in scenario.login.access_tokens, "changed", said, place="request-headers.authorization")


@contract("AUTH.subscription-to-relay", needs=["login", "restore"], rules=["A5"])
async def test_subscription_to_relay(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """A thread compacted on the subscription goes on at a relay with its history, also after a reopen, and back.

    Trace is on throughout where the gateway has one.
    """
    if traced := gateway.claims("trace"):
        await gateway.trace.turn_on()
    thread = await subscriber(scenario)
    await compacted_turn(thread, official)
    sealed = any(request.purpose == "compaction" for request in official.requests)
    scenario.note("compaction", "sealed by the official provider" if sealed else "made by the gateway")
    known = list(HISTORY)

    async def go_on(provider: Provider, number: int) -> None:
        await answered_turn(thread, provider, number)
        assert_knows(provider, [*known, f"ASK-{number}"])
        known.extend((f"ASK-{number}", f"ANSWER-{number}"))
        if traced:
            named = (await gateway.trace.record_of(f"ASK-{number}")).providers
            said = f"The {provider.name} provider answered, but Trace names {list(named)}."
            expect(named == (provider.name,), "trace-wrong", said, place="the provider")

    await switch_leaving_login(scenario, relay)
    await go_on(relay, 2)
    await thread.resume()
    await go_on(relay, 3)
    assert_never_saw(official, ["ASK-2", "ASK-3"])
    await switch_leaving_login(scenario, official)
    await go_on(official, 4)

    assert_never_saw(relay, ["ASK-4"])
    assert_own_credentials(scenario)
    assert_tool_ran_once(thread)


@contract("AUTH.image-generation", needs=["login"], rules=["U2"])
async def test_image_generation(codex: Codex, scenario: Scenario) -> None:
    """A subscriber's image generation reaches the provider's `/images/generations`, and the picture comes back."""
    await generated_image(await subscriber(scenario), scenario)
