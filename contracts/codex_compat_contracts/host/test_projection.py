from codex_compat.api import Provider, contract, expect, say
from codex_compat.hosts.api import Host, filler
from codex_compat_contracts.host.stories import (
    assert_no_native_compaction_asked,
    assert_remembers,
    assert_summary_is_quoted,
    compact_under_pressure,
    on_fresh_thread,
)

# More than Codex accepts as the input of one turn.
OVERSIZED = 1_200_000


@contract("HOST.fresh-thread-gets-compaction-summary", rules=["projection"])
async def test_compaction_summary(host: Host, official: Provider) -> None:
    """A fresh thread gets the saved compaction summary, quoted apart from the current request."""
    await assert_summary_is_quoted(host, official, "summary")


@contract("HOST.fresh-thread-gets-branch-summary", rules=["projection"])
async def test_branch_summary(host: Host, official: Provider) -> None:
    """A fresh thread gets the saved branch summary, quoted apart from the current request."""
    await assert_summary_is_quoted(host, official, "branch summary")


@contract("HOST.oversized-summary-is-cut", rules=["projection"])
async def test_oversized_summary(host: Host, official: Provider) -> None:
    """A summary beyond the projection's limit is cut, and the current request stays whole."""
    chat = await host.conversation()
    await chat.save_summary("summary", f"SUMMARY-1 {filler(OVERSIZED)} SUMMARY-2")
    request = f"ASK-1 {filler(2000)} ASK-2"

    await chat.turn(request)

    context = official.last_context
    expect(
        any(request in entry.text for entry in context.of_kind("user")),
        "request-changed",
        "The request was cut.",
    )
    expect(
        {"SUMMARY-1", "SUMMARY-2"} & set(context.markers),
        "context-lost",
        "The summary was left out, not cut.",
        place="summaries, on a fresh thread",
    )
    expect(
        sum(len(entry.text) for entry in context.entries) < OVERSIZED,
        "projection-wrong",
        "The summary was not cut.",
        place="its size",
    )
    host.assert_invariants("projection-wrong")


@contract("HOST.fresh-thread-gets-summary-and-turns", rules=["projection"])
async def test_summary_and_turns(host: Host, official: Provider) -> None:
    """A fresh thread gets a saved summary with the turns after it, and Codex alone compacts that thread."""
    for kind in ("summary", "branch summary"):
        chat = await host.conversation()
        await chat.save_summary(kind, "SUMMARY-1")
        official.will(say("ANSWER-1"))
        thread = await chat.turn("ASK-1")

        await on_fresh_thread(host, chat, thread, "ASK-2")

        assert_remembers(official, ["SUMMARY-1", "ASK-1", "ANSWER-1"])
    await compact_under_pressure(chat, official, "ASK-3")
    assert_no_native_compaction_asked(host, "for a projected thread")
