import json

from codex_compat.api import Provider, Reply, assert_knows, contract, run_tool, say
from codex_compat.hosts.api import Conversation, Host, function_call
from codex_compat_contracts.host.stories import assert_summary_is_quoted

KEY_LIKE = "sk-proj-4fT9aQ7zLm2Xw8Rb5Nc1Vd6He3Jk0PsY"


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


@contract("HOST.engine-projection-keeps-summaries", needs=["context-engine"], rules=["projection"])
async def test_engine_projection(host: Host, official: Provider) -> None:
    """A context engine's projection keeps compaction and branch summaries too."""
    await host.set_up(engine="bootstrap")

    await assert_summary_is_quoted(host, official, "summary")
    await assert_summary_is_quoted(host, official, "branch summary")


@contract("HOST.bootstrap-hides-argument-values", needs=["context-engine"], rules=["projection"])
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


@contract("HOST.bootstrap-keeps-results-unmasked", needs=["context-engine"], rules=["projection"])
async def test_results(host: Host, official: Provider) -> None:
    """A bootstrap projection carries tool results as they were, text that looks like a key included."""
    _, projection = await bootstrapped(host, official, run_tool(printing=f"TOOL-1 {KEY_LIKE}"))

    assert_knows(official, ["TOOL-1"])
    assert KEY_LIKE in projection, "The projection masked part of a tool result."
