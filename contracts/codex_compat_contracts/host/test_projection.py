from codex_compat.api import Provider, contract
from codex_compat.hosts.api import Host, filler
from codex_compat_contracts.host.stories import assert_summary_is_quoted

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
    assert any(request in entry.text for entry in context.of_kind("user")), "The request was cut."
    assert {"SUMMARY-1", "SUMMARY-2"} & set(context.markers), "The summary was left out, not cut."
    assert sum(len(entry.text) for entry in context.entries) < OVERSIZED, "The summary was not cut."
