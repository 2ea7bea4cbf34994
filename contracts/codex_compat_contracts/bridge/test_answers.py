"""Reading the model's stream: its forms, its thoughts and its counts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from codex_compat.api import (
    Client,
    Codex,
    Scenario,
    Scripted,
    contract,
    expect,
    premise,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.bridge.stories import (
    HTTP,
    bridged_provider,
    codex_thread,
    each_of,
    scripted_thread,
)
from codex_compat_contracts.stories import assert_answered, assert_tool_ran_once, opening_turn
from codex_compat_contracts.wire.sending import assert_arrives

EFFORT = {"model_reasoning_effort": "high"}


async def assert_forms_are_read(scenario: Scenario, forms: Sequence[Any]) -> None:
    """In each form, and first in none, the model thinks, writes and makes two calls."""
    _, provider = await scripted_thread(scenario)

    async def read(*form: Any) -> None:
        step = (
            think("THOUGHT-1") + say("ANSWER-1") + run_tool(printing="TOOL-1") + run_tool(printing="TOOL-2")
        )
        provider.clear_script()
        provider.will(step.in_form(*form), say("ANSWER-2").using(4321).in_form(*form))
        thread = await scenario.scripted.start_thread(via=scenario.gateway)
        thread.fields = {"parallel_tool_calls": True}
        turn = await thread.turn("ASK-1")
        results = ["+".join(entry.markers) for entry in provider.last_context.of_kind("tool result")]
        counted = scenario.gateway.calls[-1].response.get("usage") or {}
        found = [*turn.answers[:1], *results, *turn.answers[1:]]
        said = (
            f"The model wrote, made two calls and wrote again. In their place the client got {found!s:.200}."
        )
        sent = ["ANSWER-1", "TOOL-1", "TOOL-2", "ANSWER-2"]
        expect(found == sent, "stream-misread", said, sent=" ".join(sent), arrived=" ".join(found))
        if any("usage" in each for each in form):
            tokens = counted.get("input_tokens")
            said = f"The provider counted 4321 input tokens, and the client got {tokens}."
            expect(tokens == 4321, "stream-misread", said, sent=4321, arrived=tokens, severity="major")

    with premise():
        await read()
    await each_of({f"a stream with {form}": partial(read, form) for form in forms})


@contract("BRIDGE.stream-forms-are-read", protocol="bridged", transports=HTTP, rules=["B6"])
async def test_stream_forms_are_read(scripted: Scripted, scenario: Scenario) -> None:
    """Every form of stream that the protocol allows gives the same text, calls and counts."""
    await assert_forms_are_read(scenario, (await bridged_provider(scenario)).protocol.forms)


@contract("BRIDGE.stream-quirks-are-read", protocol="bridged-quirks", transports=HTTP, rules=["B6"])
async def test_stream_quirks_are_read(scripted: Scripted, scenario: Scenario) -> None:
    """So does each form that the profile lists in `stream_quirks`, which some servers send against the protocol."""
    await assert_forms_are_read(scenario, scenario.gateway.profile.stream_quirks)


@contract("BRIDGE.reasoning-returns", protocol="bridged-reasoning", transports=HTTP, rules=["B4"])
async def test_reasoning_returns(client: Client, scenario: Scenario) -> None:
    """Within a tool loop the model gets back its own reasoning and signatures, also those that have no text.

    Some providers refuse the request without them. Others stop thinking, and nobody is told.
    """
    provider = await bridged_provider(scenario)
    thread: Any
    if isinstance(client, Codex):
        thread = await client.start_thread(via=scenario.gateway, config=EFFORT)
    else:
        thread = await client.start_thread(via=scenario.gateway)
        thread.fields = {"reasoning": {"effort": "high"}}
    await opening_turn(thread, provider, 0)
    several = think("THOUGHT-2") + think(" THOUGHT-3", summary=[]) + think(" THOUGHT-4", redacted=True)
    provider.will(
        think("THOUGHT-1 汉字") + say("ANSWER-1") + run_tool(printing="TOOL-1"),
        several + run_tool(printing="TOOL-2"),
        say("ANSWER-2"),
    )

    await thread.turn("ASK-1")

    with premise():
        thought = any("THOUGHT-1" in request.said.markers for request in provider.requests)
        said = "The user chose a high effort, but the gateway did not let the model think."
        expect(thought, "lost", said, place="reasoning.effort", sent="high", severity="critical")
    scenario.assert_intact("input[reasoning]")


@contract("BRIDGE.effort-arrives", protocol="bridged-effort", transports=HTTP, rules=["B4"])
async def test_effort_arrives(scripted: Scripted, scenario: Scenario) -> None:
    """A high effort makes the model think, by whichever setting the protocol has for that."""
    thread, _ = await scripted_thread(scenario)

    body = thread.request(thread.ask("ASK-1"), reasoning={"effort": "high"})

    await assert_arrives(scenario, thread, body, "reasoning.effort")


@contract("BRIDGE.usage-includes-cache", protocol="bridged", transports=HTTP, rules=["B9"])
async def test_usage_includes_cache(codex: Codex, scenario: Scenario) -> None:
    """Codex gets the whole count of input tokens, cached ones included, or it compacts too late.

    Chat sends counts only when it is asked to, and Anthropic counts the cache apart.
    """
    thread, provider = await codex_thread(scenario)
    provider.will(
        run_tool(printing="TOOL-1"), say("ANSWER-1").using(12_345, cached=10_000, cache_written=1_200)
    )
    with premise():
        turn = await thread.turn("ASK-1")
        assert_answered(turn, "ANSWER-1")
        assert_tool_ran_once(thread)

    scenario.assert_intact("usage")
    counted = turn.usage.get("inputTokens")
    said = f"Codex counted {counted} of 12345 input tokens."
    expect(counted == 12_345, "changed", said, place="usage.input_tokens", sent=12_345, arrived=counted)
