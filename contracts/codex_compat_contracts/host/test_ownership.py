from codex_compat.api import Provider, contract, expect, run_tool, say
from codex_compat.hosts.api import REWRITE_MARKER, Host, apply_patch
from codex_compat_contracts.host.stories import (
    assert_no_native_compaction_asked,
    assert_remembers,
    begun,
    compact_under_pressure,
)


@contract("HOST.codex-owns-token-pressure", rules=["ownership"])
async def test_token_pressure(host: Host, official: Provider) -> None:
    """A thread that outgrows its window is compacted by Codex alone, and goes on."""
    chat, thread = await begun(host, official)

    await compact_under_pressure(chat, official, "ASK-2")
    next_thread = await chat.turn("ASK-3")

    assert_no_native_compaction_asked(host, "under token pressure, which Codex handles")
    expect(
        next_thread == thread,
        "thread-replaced",
        "The host left the native thread after Codex had compacted it.",
        place="after a compaction",
    )
    assert_remembers(official, ["ANSWER-1", "TOOL-1", "ANSWER-2"])


@contract("HOST.no-unrequested-compaction", rules=["ownership"])
async def test_no_unrequested_compaction(host: Host, official: Provider) -> None:
    """Ordinary turns, large ones included, never make the host start a native compaction."""
    chat, _ = await begun(host, official)
    official.will(run_tool(printing="TOOL-1"), say("ANSWER-2").using(150_000))

    await chat.turn("ASK-2")
    await chat.turn("ASK-3")

    assert_no_native_compaction_asked(host, "though nobody had asked for it")
    assert_remembers(official, ["ANSWER-1", "TOOL-1", "ANSWER-2"])


@contract("HOST.persist-hook-skips-native-results", needs=["hooks"], rules=["ownership"])
async def test_persist_hook(host: Host, official: Provider) -> None:
    """`tool_result_persist` rewrites the results that the host owns, and never those of Codex's tools."""
    own = await host.conversation("own tools")
    official.will(host.driver.own_tool_call(printing="TOOL-1"), say("ANSWER-1"))
    expect(
        (await own.try_turn("ASK-1")).ok,
        "operation-failed",
        "The turn with the host's own tool failed.",
        place="turn",
    )
    rewritten = await own.entry("tool result", "TOOL-1")
    expect(
        REWRITE_MARKER in rewritten.text,
        "mirror-wrong",
        "The hook did not rewrite the result of the host's own tool.",
        place="the result of a host's tool",
    )

    chat = await host.conversation()
    official.will(run_tool(printing="TOOL-2"), apply_patch("A line."), say("ANSWER-2"))
    await chat.turn("ASK-2")
    await chat.turn("ASK-3")

    assert_remembers(official, ["TOOL-2"])
    texts = [entry.text for entry in await chat.history()]
    expect(
        not any(REWRITE_MARKER in text for text in (*texts, *official.last_context.markers)),
        "mirror-wrong",
        "The hook rewrote the result of one of Codex's own tools.",
        place="the result of a native tool",
    )
