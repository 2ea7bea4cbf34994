import json

from codex_compat.api import Provider, Reply, contract, expect, run_tool, say
from codex_compat.hosts.api import Conversation, Host, apply_patch, function_call
from codex_compat_contracts.host.stories import assert_remembers, assert_summary_is_quoted

KEY_LIKE = "sk-proj-4fT9aQ7zLm2Xw8Rb5Nc1Vd6He3Jk0PsY"


async def bootstrapped(host: Host, official: Provider, call: Reply) -> tuple[Conversation, str]:
    """A conversation with one tool call, and the text by which a fresh thread learns of it."""
    await host.set_up(engine="bootstrap")
    chat = await host.conversation()
    official.will(call, say("ANSWER-1"))
    first_thread = await chat.turn("ASK-1")

    await host.driver.change_epoch(chat.key)

    expect(
        await chat.turn("ASK-2") != first_thread,
        "thread-kept",
        "The engine's new epoch led to no fresh thread.",
        place="after a new epoch",
    )
    assert_remembers(official, ["ANSWER-1"])
    # Codex's own messages name a shell too.
    ids = {entry.call_id for entry in await chat.saved("tool call")}
    texts = (f"{entry.tool} {entry.call_id} {entry.text}" for entry in official.last_context.entries)
    return chat, "\n".join(text for text in texts if "TOOL-1" in text or any(each in text for each in ids))


@contract("HOST.engine-projection-keeps-summaries", needs=["context-engine"], rules=["projection"])
async def test_engine_projection(host: Host, official: Provider) -> None:
    """A context engine's projection keeps compaction and branch summaries too."""
    await host.set_up(engine="bootstrap")

    await assert_summary_is_quoted(host, official, "summary")
    await assert_summary_is_quoted(host, official, "branch summary")


@contract("HOST.bootstrap-hides-argument-values", needs=["context-engine"], rules=["projection"])
async def test_arguments(host: Host, official: Provider) -> None:
    """A bootstrap projection has each tool call's name, id and input shape, and no argument value at any depth."""
    command = function_call("exec_command", cmd="true ARGUMENT-1", login=False)
    chat, projection = await bootstrapped(host, official, command + apply_patch("ARGUMENT-2"))

    for marker in ("ARGUMENT-1", "ARGUMENT-2"):
        call = await chat.entry("tool call", marker)
        said = "The projection holds the value of a tool call's argument."
        expect(marker not in official.last_context.markers, "argument-projected", said, arrived=marker)
        said = "The projection lacks the tool call's id."
        expect(call.call_id in projection, "projection-wrong", said, place="a call's id")
        # Names such as "command" occur in any prompt, so they count only near the id.
        place = projection.index(call.call_id)
        nearby = projection[max(0, place - 500) : place + 500].replace(call.call_id, "")
        expect(
            call.tool in nearby,
            "projection-wrong",
            "The projection lacks the tool's name.",
            place="a tool's name",
        )
        shaped = all(name in nearby for name in json.loads(call.text))
        expect(shaped, "projection-wrong", "The projection lacks the input's shape.", place="a call's shape")
    # Within one epoch nothing is projected again, which the invariants judge.
    await chat.turn("ASK-3")


@contract("HOST.bootstrap-keeps-results-unmasked", needs=["context-engine"], rules=["projection"])
async def test_results(host: Host, official: Provider) -> None:
    """A bootstrap projection carries tool results as they were, text that looks like a key included."""
    _, projection = await bootstrapped(host, official, run_tool(printing=f"TOOL-1 {KEY_LIKE}"))

    assert_remembers(official, ["TOOL-1"])
    expect(
        KEY_LIKE in projection,
        "projection-wrong",
        "The projection masked part of a tool result.",
        place="a tool's result",
    )
