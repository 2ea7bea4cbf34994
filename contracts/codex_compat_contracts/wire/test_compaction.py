from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Scripted,
    assert_knows,
    compaction,
    contract,
    run_tool,
    say,
)
from codex_compat_contracts.stories import HISTORY, assert_answered, compacted_turn, first_turn


@contract("WIRE.compaction-replaces-history")
async def test_compaction_replaces_history(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """After a compaction in mid-turn, the provider gets the compacted history and not the old one as well.

    Otherwise the thread overflows right after it was compacted.
    """
    official.will(run_tool(printing="TOOL-1").using(60_000), say("ANSWER-1"))
    thread = await codex.start_thread(via=gateway, config={"model_auto_compact_token_limit": 50_000})

    turn = await thread.turn("ASK-1")

    assert turn.compactions == 1, (
        f"Usage was over Codex's limit once, but it compacted {turn.compactions} times."
    )
    assert_answered(turn, "ANSWER-1")
    assert_knows(official, ["ASK-1", "TOOL-1"])
    assert not official.last_context.of_kind("tool result"), (
        "The compacted tool result was sent again in full."
    )


@contract("WIRE.second-compaction")
async def test_second_compaction(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A second compaction keeps what the first one held, as every long thread needs."""
    thread = await scripted.start_thread(via=gateway)
    await compacted_turn(thread, official)
    official.will(say("ANSWER-2"))
    await thread.turn("ASK-2")

    await thread.compact()
    await thread.turn("ASK-3")

    assert_knows(official, [*HISTORY, "ASK-2", "ANSWER-2", "ASK-3"])


@contract("WIRE.failed-compaction-keeps-history")
async def test_failed_compaction_keeps_history(
    scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """When the provider fails a compaction, no made-up success takes the history's place."""
    thread = await scripted.start_thread(via=gateway)
    await first_turn(thread, official)
    official.will_compact(
        compaction().ended("failed", after="response.created", code="invalid_prompt").always()
    )

    await thread.try_compact()
    await thread.turn("ASK-2")

    assert_knows(official, [*HISTORY, "ASK-2"])


@contract("WIRE.local-compaction")
async def test_local_compaction(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Under another provider name Codex compacts by asking for a summary, and the history survives that too."""
    thread = await codex.start_thread(via=gateway, config={"model_providers.compat.name": "Gateway"})
    await compacted_turn(thread, official)

    await thread.turn("ASK-2")

    assert_knows(official, [*HISTORY, "ASK-2"])


@contract("WIRE.compact-endpoint", needs=["compact-endpoint"], transports=["http"])
async def test_compact_endpoint(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """`/responses/compact` works, and its output carries the history into the next turn. Older Codex needs it."""
    thread = await scripted.start_thread(via=gateway)
    await first_turn(thread, official)
    body = thread.request(*thread.history)
    fields = ("model", "instructions", "input", "tools", "parallel_tool_calls", "reasoning")

    answer = await thread.send({name: body[name] for name in fields}, path="/responses/compact")

    output = answer.json.get("output")
    assert answer.status == 200, f"The compaction failed: {answer}"
    assert isinstance(output, list) and all(isinstance(item, dict) for item in output), (
        "The reply has no output list."
    )
    thread.history = output
    await thread.turn("ASK-2")
    assert_knows(official, [*HISTORY, "ASK-2"])
    assert not official.last_context.of_kind("tool result"), (
        "The reply was the old history, not a compacted one."
    )
