import asyncio
import time
from dataclasses import replace

from codex_compat.api import (
    Account,
    Broken,
    CannotPlay,
    Codex,
    Gate,
    Gateway,
    Provider,
    Scenario,
    Scripted,
    Thread,
    Turn,
    assert_knows,
    contract,
    expect,
    premise,
    run_tool,
    say,
    spawn_agent,
    think,
    wait_for_agent,
)
from codex_compat_contracts.stories import (
    HISTORY,
    answered_turn,
    assert_answered,
    control_turn,
    opening_turn,
    until_a_turn_works,
)

NEW_THREADS = 9
# Longer than the pause that a gateway takes when it ignores the reset time and only backs off.
PAUSE_SECONDS = 2.5


async def pool_of(gateway: Gateway, scenario: Scenario) -> Provider:
    """A gateway that forwards the login to the official provider needs no keys for it."""
    if gateway.profile.attach:
        raise CannotPlay("An attached gateway would remember the spent accounts after the run.")
    await gateway.switch_to(scenario.relay if gateway.claims("login") else scenario.official)
    return gateway.provider


def last_account(provider: Provider) -> Account:
    account = provider.last_request.account
    assert account
    return account


async def sealed_turn(thread: Thread, provider: Provider) -> None:
    """Give a thread the markers of HISTORY, with reasoning that only one account can read."""
    provider.will(think("THOUGHT-1") + run_tool(printing="TOOL-1"), think("THOUGHT-2") + say("ANSWER-1"))
    assert_answered(await thread.turn("ASK-1"), "ANSWER-1")


async def past_spent_accounts(thread: Thread, provider: Provider, text: str) -> Turn:
    """A gateway may show each account's limit once, and choose another when the user tries again."""
    for _ in provider.accounts:
        if (turn := await thread.try_turn(text)).completed:
            break
    return turn


async def new_threads_ask(scripted: Scripted, gateway: Gateway, text: str) -> None:
    """Each hangs up, since a gateway may limit the sockets of an account."""
    for _ in range(NEW_THREADS):
        thread = await scripted.start_thread(via=gateway)
        await thread.try_turn(text)
        await thread.disconnect()


def assert_only_limits(provider: Provider) -> None:
    """A request that is refused for its form never met the limit."""
    for rejection in (each.rejection for each in provider.requests):
        if rejection and rejection.rule not in ("usage_limit_reached", "previous_response_not_found"):
            with premise():
                raise Broken(f"The provider refused a request: {rejection.message}", code="request-failed")


def assert_one_account(provider: Provider) -> None:
    used = [provider.accounts.index(each.account) + 1 for each in provider.requests if each.account]
    said = "With every account usable, one thread's requests went to several."
    expect(len(set(used)) <= 1, "account-changed", said, arrived=f"at accounts {used}")


@contract("POOL.thread-stays-on-one-account", needs=["accounts"], rules=["P1"])
async def test_thread_stays_on_one_account(codex: Codex, gateway: Gateway, scenario: Scenario) -> None:
    """A thread's turns, its compaction and its sub-agent go to one account, also after Codex is reopened.

    Another account can read none of its seals, and has none of its cache.
    """
    provider = await pool_of(gateway, scenario)
    thread = await codex.start_thread(via=gateway)
    try:
        await sealed_turn(thread, provider)
        await thread.resume()
        await answered_turn(thread, provider, 2)
        await thread.compact()
        provider.will(spawn_agent("TASK-1"), wait_for_agent(), say("CHILD-1").in_child("sub-agent"))
        await thread.turn("ASK-3")
    finally:
        assert_one_account(provider)

    assert_knows(provider, [*HISTORY, "ASK-3"])


@contract("POOL.spent-account-is-left-alone", needs=["accounts"], rules=["P2"])
async def test_spent_account_is_left_alone(
    codex: Codex, scripted: Scripted, gateway: Gateway, scenario: Scenario
) -> None:
    """A thread whose account is spent goes on with another, and the spent one gets nothing until its reset."""
    provider = await pool_of(gateway, scenario)
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, provider)
    (spent := last_account(provider)).spend()
    codex.allow_fallback()

    turn = await past_spent_accounts(thread, provider, "ASK-2")

    assert_only_limits(provider)
    expect(
        turn.completed,
        "no-failover",
        "Two accounts had quota, but the thread did not go on.",
        arrived=turn.error,
    )
    assert_knows(provider, ["ASK-1", "ANSWER-1", "ASK-2"])
    # A gateway that takes turns may not have met the limit yet.
    await new_threads_ask(scripted, gateway, "ASK-3")
    refused = [each for each in provider.requests if each.account is spent and each.rejection]
    await asyncio.sleep(PAUSE_SECONDS)
    resumed = time.monotonic()
    await thread.resume()
    await thread.try_turn("ASK-4")
    await new_threads_ask(scripted, gateway, "ASK-4")
    again = [each for each in provider.exchanges if each.account is spent and each.body and each.at > resumed]
    said = "An account was asked again seconds after it had said that it resets in an hour."
    expect(not (refused and again), "spent-account-used", said)


@contract("POOL.failover-keeps-history", needs=["accounts"], rules=["P3"])
async def test_failover_keeps_history(codex: Codex, gateway: Gateway, scenario: Scenario) -> None:
    """When a compacted thread's account is spent, no other gets its seals. It goes on whole, or fails visibly."""
    provider = await pool_of(gateway, scenario)
    thread = await codex.start_thread(via=gateway)
    with premise():
        await sealed_turn(thread, provider)
        await thread.compact()
        provider.will(think("THOUGHT-3") + say("ANSWER-2"))
        await thread.turn("ASK-2")
    (spent := last_account(provider)).spend()
    provider.will(say("ANSWER-3"))
    codex.allow_fallback()

    turn = await past_spent_accounts(thread, provider, "ASK-3")

    refusals = (each.rejection for each in provider.exchanges if each.account is not spent)
    crossed = any(each and each.code == "invalid_encrypted_content" for each in refusals)
    expect(not crossed, "seal-crossed", "One account was sent the seals of another, and refused them.")
    scenario.note("failover", "goes on" if turn.completed else "waits for its own account")
    if turn.completed:
        assert_answered(turn, "ANSWER-3")
        assert_knows(provider, [*HISTORY, "ANSWER-2", "ASK-3"])


@contract("POOL.failover-repeats-no-output", needs=["accounts"], rules=["P3"])
async def test_failover_repeats_no_output(scripted: Scripted, gateway: Gateway, scenario: Scenario) -> None:
    """When an account runs out in mid-answer, the same response does not go on with another account's answer."""
    provider = await pool_of(gateway, scenario)
    gate = Gate("item done")
    provider.accounts[0].spend()
    limit = provider.accounts[0].limit_reached().rejection
    provider.accounts[0].spend(0)
    cut_short = (say("ANSWER-1") + say("MORE-1")).held(gate).ended("error-event", after="item done")
    provider.will(replace(cut_short, rejection=limit), say("ANSWER-2"))
    running = (await scripted.start_thread(via=gateway)).begin("ASK-1")
    with premise():
        await running.reaches(gate.reached, "The request did not reach the provider")
        await running.until(lambda turn: turn.streamed, "No text came while the model was writing")
    last_account(provider).spend()

    gate.release()
    turn = await running.finish()

    said = "One response held the answers of two accounts."
    expect("ANSWER-2" not in turn.streamed, "repeated", said, place="output", arrived=turn.streamed)
    said = "The account ran out in mid-answer, but the client was told that the answer is complete."
    expect(not turn.completed, "broken-shown-complete", said, place="a usage limit")


@contract("POOL.all-spent-is-told", needs=["accounts"], rules=["P4"])
async def test_all_spent_is_told(codex: Codex, gateway: Gateway, scenario: Scenario) -> None:
    """When every account is spent, Codex shows the usage limit, also once the gateway has stopped asking them."""
    provider = await pool_of(gateway, scenario)
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, provider)
    for account in provider.accounts:
        account.spend()
    codex.allow_fallback()

    for _ in range(len(provider.accounts) + 1):
        turn = await thread.try_turn("ASK-2")

        assert_only_limits(provider)
        said = f"Every account is spent, but Codex read the answer as '{turn.error_kind or turn.status}'."
        expect(turn.error_kind == "usageLimitExceeded", "limit-not-told", said, arrived=turn.error)


@contract("POOL.account-returns-after-reset", needs=["accounts"], transports=["http"], rules=["P2"])
async def test_account_returns_after_reset(scripted: Scripted, gateway: Gateway, scenario: Scenario) -> None:
    """Once its reset time has passed, a spent account is used again."""
    provider = await pool_of(gateway, scenario)
    await control_turn(scripted, gateway)
    for account in provider.accounts:
        account.spend(1)
    for _ in provider.accounts:
        await (await scripted.start_thread(via=gateway)).try_turn("ASK-1")
    if not any(each.rejection for each in provider.requests):
        raise CannotPlay("The accounts had reset before the gateway asked one.")

    await asyncio.sleep(max(account.resets_at for account in provider.accounts) - time.time())

    async with scenario.within("After the reset, no turn worked", code="account-not-returned"):
        await until_a_turn_works(scripted, gateway)
