import json

from codex_compat.api import Broken, Provider, Reply, assert_knows, contract, run_tool, say
from codex_compat.hosts.api import Conversation, Host, SummaryKind, filler, function_call
from codex_compat_contracts.host.stories import assert_no_native_compaction_asked

# More than Codex accepts as the input of one turn.
OVERSIZED = 1_200_000
KEY_LIKE = "sk-proj-4fT9aQ7zLm2Xw8Rb5Nc1Vd6He3Jk0PsY"


async def assert_summary_is_quoted(host: Host, official: Provider, kind: SummaryKind) -> None:
    """The summary is all that the conversation holds, so no user message precedes it."""
    chat = await host.conversation()
    await chat.save_summary(kind, "SUMMARY-1")

    await chat.turn("ASK-1")

    context = official.last_context
    assert_knows(official, ["SUMMARY-1", "ASK-1"])
    before, _, after = next(e.text for e in context.entries if "SUMMARY-1" in e.markers).partition(
        "SUMMARY-1"
    )
    in_order = context.markers.index("SUMMARY-1") < context.markers.index("ASK-1")
    apart = "ASK-1" not in after or after.partition("ASK-1")[0].strip()
    if not (before.strip() and in_order and apart):
        raise Broken(f"The {kind} was not quoted apart from the current request.", seen=context.transcript())
    assert_no_native_compaction_asked(host, "for a projection")


async def bootstrapped(host: Host, official: Provider, call: Reply) -> tuple[Conversation, str]:
    """A conversation with one tool call, and the text by which a fresh thread learns of it."""
    await host.set_up(engine="bootstrap")
    chat = await host.conversation()
    official.will(call, say("ANSWER-1"))
    first_thread = await chat.turn("ASK-1")

    await host.driver.change_epoch(chat.key)

    assert await chat.turn("ASK-2") != first_thread, "The engine's new epoch led to no fresh thread."
    assert_knows(official, ["ANSWER-1"])
    return chat, "\n".join(entry.text for entry in official.last_context.entries)


@contract("HOST.fresh-thread-gets-compaction-summary")
async def test_compaction_summary(host: Host, official: Provider) -> None:
    """A fresh thread gets the saved compaction summary, quoted apart from the current request."""
    await assert_summary_is_quoted(host, official, "summary")


@contract("HOST.fresh-thread-gets-branch-summary")
async def test_branch_summary(host: Host, official: Provider) -> None:
    """A fresh thread gets the saved branch summary, quoted apart from the current request."""
    await assert_summary_is_quoted(host, official, "branch summary")


@contract("HOST.oversized-summary-is-cut")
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


@contract("HOST.engine-projection-keeps-summaries", needs=["context-engine"])
async def test_engine_projection(host: Host, official: Provider) -> None:
    """A context engine's projection keeps compaction and branch summaries too."""
    await host.set_up(engine="bootstrap")

    await assert_summary_is_quoted(host, official, "summary")
    await assert_summary_is_quoted(host, official, "branch summary")


@contract("HOST.bootstrap-hides-argument-values", needs=["context-engine"])
async def test_arguments(host: Host, official: Provider) -> None:
    """A bootstrap projection has each tool call's name, id and input shape, and no argument value."""
    command = function_call("exec_command", cmd="true ARGUMENT-1", login=False)
    chat, projection = await bootstrapped(host, official, command)

    call = await chat.entry("tool call", "ARGUMENT-1")
    assert "ARGUMENT-1" not in projection, "The projection holds the value of a tool call's argument."
    assert call.call_id in projection, "The projection lacks the tool call's id."
    # Names such as "command" occur in any prompt, so they count only near the id.
    place = projection.index(call.call_id)
    nearby = projection[max(0, place - 500) : place + 500]
    assert call.tool in nearby, "The projection lacks the tool's name."
    assert all(name in nearby for name in json.loads(call.text)), "The projection lacks the input's shape."


@contract("HOST.bootstrap-keeps-results-unmasked", needs=["context-engine"])
async def test_results(host: Host, official: Provider) -> None:
    """A bootstrap projection carries tool results as they were, text that looks like a key included."""
    _, projection = await bootstrapped(host, official, run_tool(printing=f"TOOL-1 {KEY_LIKE}"))

    assert_knows(official, ["TOOL-1"])
    assert KEY_LIKE in projection, "The projection masked part of a tool result."
