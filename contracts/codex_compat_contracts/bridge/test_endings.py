"""Answers that stop early, and the limits of a provider, in its own words."""

from functools import partial

from codex_compat.api import (
    Codex,
    Provider,
    Reply,
    Scenario,
    Scripted,
    assert_knows,
    contract,
    expect,
    refuse,
    run_tool,
    say,
)
from codex_compat_contracts.bridge.stories import (
    HTTP,
    LOCAL_COMPACTION,
    bridged_provider,
    codex_thread,
    each_of,
    scripted_thread,
)
from codex_compat_contracts.stories import HISTORY, UNFINISHED, answered_turn, first_turn, opening_turn
from codex_compat_contracts.wire.refusing import assert_meanings_kept, assert_read_as, require_reached

# Reasons to stop that mean no success. The first two become each protocol's own word.
REASONS = ("max_output_tokens", "content_filter", "model_context_window_exceeded")


async def assert_unfinished(scenario: Scenario, provider: Provider, reply: Reply, place: str) -> None:
    """The turn does not complete and runs nothing, and the next one works."""
    kind = "a stream that stops early" if reply.ending == "cut" else place
    provider.clear_script()
    thread = await scenario.codex.start_thread(via=scenario.gateway, config=LOCAL_COMPACTION)
    await opening_turn(thread, provider)
    earlier, calls = len(provider.requests), len(scenario.gateway.calls)
    provider.will(reply)

    turn = await thread.try_turn("ASK-2")

    require_reached(len(provider.requests) > earlier, turn.error)
    # A gateway may ask the model again, or have it go on.
    went_on = len(provider.requests) - earlier > len(scenario.gateway.calls) - calls
    said = f"The model's answer ended with {place}, but Codex was told that it was complete."
    expect(
        went_on or not turn.completed,
        "broken-shown-complete",
        said,
        place=kind,
        sent=place,
        arrived="response.completed",
    )
    said = "Codex ran a command that the model had not finished writing."
    expect(not thread.tool_runs, "broken-shown-complete", said, place="a call that stops early", sent=place)
    provider.clear_script()
    provider.will(say("ANSWER-3"))
    turn = await thread.try_turn("ASK-3")
    said = f"After an answer that ended with {place}, the next turn failed too: {turn.error:.300}"
    expect(turn.completed, "thread-stuck", said, place=place, sent=place, arrived=turn.error)
    assert_knows(provider, ["ASK-1", "ANSWER-1", "ASK-3"])


@contract("BRIDGE.unfinished-answer", protocol="bridged", transports=HTTP, rules=["B7"])
async def test_unfinished_answer(codex: Codex, scenario: Scenario) -> None:
    """No reason to stop but success becomes a completed answer, and the thread goes on after each."""
    thread, provider = await codex_thread(scenario, config=LOCAL_COMPACTION)
    await opening_turn(thread, provider, 0)
    reasons = [*REASONS]
    if provider.protocol.name == "chat":
        reasons.append("insufficient_system_resource")
    elif any(tool.kind == "hosted" for tool in provider.last_context.tools):
        # Only a tool that Anthropic runs itself can pause a turn.
        reasons.append("pause_turn")
    endings = {f"the reason {reason}": say(UNFINISHED).ended("incomplete", code=reason) for reason in reasons}
    await each_of(
        {name: partial(assert_unfinished, scenario, provider, it, name) for name, it in endings.items()}
    )


@contract("BRIDGE.unfinished-call", protocol="bridged", transports=HTTP, rules=["B7"])
async def test_unfinished_call(codex: Codex, scenario: Scenario) -> None:
    """A call that stops in the middle of its input does not run, and does not end the thread.

    Codex keeps even a call that is marked incomplete, and sends it with every later turn.
    """
    provider = await bridged_provider(scenario)
    call = run_tool(printing="TOOL-1")
    endings = {
        "a call at the token limit": call.ended("incomplete", after="arguments", code="max_output_tokens"),
        "a call that is cut off": call.ended("cut", after="arguments"),
    }
    await each_of(
        {name: partial(assert_unfinished, scenario, provider, it, name) for name, it in endings.items()}
    )


@contract("BRIDGE.overflow-leads-to-compaction", protocol="bridged", transports=HTTP, rules=["B8"])
async def test_overflow_leads_to_compaction(codex: Codex, scenario: Scenario) -> None:
    """Codex recognises the vendor's words for an overflow, and so compacts before the next turn.

    It goes by the error's code alone. Without that, every later turn overflows too.
    """
    thread, provider = await codex_thread(scenario, config=LOCAL_COMPACTION)
    await first_turn(thread, provider)
    provider.will(refuse(400, "context_length_exceeded").always())

    assert_read_as(await thread.try_turn("ASK-2"), "context_length_exceeded")

    provider.clear_script()
    await answered_turn(thread, provider, 3)
    assert_knows(provider, [*HISTORY, "ASK-3"])


@contract("BRIDGE.quota-keeps-its-meaning", protocol="bridged", transports=HTTP, rules=["B8"])
async def test_quota_keeps_its_meaning(scripted: Scripted, scenario: Scenario) -> None:
    """Codex takes an empty balance for no other error, and recognises it where it has OpenAI's code."""
    await scripted_thread(scenario)
    spent = refuse(429, "insufficient_quota", "You exceeded your current quota.", type="insufficient_quota")
    await assert_meanings_kept(scenario, [spent])


@contract("BRIDGE.passing-limits-are-not-final", protocol="bridged", transports=HTTP, rules=["B8"])
async def test_passing_limits_are_not_final(scripted: Scripted, scenario: Scenario) -> None:
    """An overload, and a rate limit with a time to wait, never arrive as errors on which Codex gives up."""
    await scripted_thread(scenario)
    overload = refuse(503, "server_is_overloaded", "The server is overloaded.", type="server_error")
    limit = refuse(429, "rate_limit_exceeded", "Rate limit reached.", type="requests")
    await assert_meanings_kept(scenario, [overload, limit.with_headers({"Retry-After": "1"})])
