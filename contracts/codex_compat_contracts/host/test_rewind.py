from codex_compat.api import Provider, assert_knows, contract, say
from codex_compat.hosts.api import Conversation, Host
from codex_compat_contracts.host.stories import assert_forgot, begun

NO_SUCH_ENTRY = "0"


async def two_turns(host: Host, official: Provider) -> tuple[Conversation, str]:
    chat, thread = await begun(host, official)
    official.will(say("ANSWER-2"))
    await chat.turn("ASK-2")
    return chat, thread


async def assert_binding_kept(official: Provider, chat: Conversation, thread: str, cut: str) -> None:
    assert await chat.turn("ASK-3") == thread, f"{cut} cost the conversation its native thread."
    assert_knows(official, ["ANSWER-1", "ANSWER-2"])


@contract("HOST.rewind-erases-turns", rules=["rewind"])
async def test_rewind(host: Host, official: Provider) -> None:
    """After a rewind the model knows the kept turns, and never gets the erased ones."""
    chat, _ = await two_turns(host, official)

    await chat.rewind(erasing="ASK-2")
    await chat.turn("ASK-3")

    assert_forgot(official, ["ASK-2", "ANSWER-2"], "which the rewind had erased")
    assert_knows(official, ["ASK-1", "ANSWER-1"])


@contract("HOST.branch-switch-erases-turns", rules=["rewind"])
async def test_branch_switch(host: Host, official: Provider) -> None:
    """After a branch switch the model knows the selected branch, and nothing of the other."""
    chat, _ = await two_turns(host, official)
    first_branch = (await chat.history())[-1]
    await chat.rewind(erasing="ASK-2")
    official.will(say("ANSWER-3"))
    await chat.turn("ASK-3")

    await chat.switch_branch(first_branch)
    await chat.turn("ASK-4")

    assert_forgot(official, ["ASK-3", "ANSWER-3"], "which belong to the other branch")
    assert_knows(official, ["ANSWER-1", "ASK-2", "ANSWER-2"])


@contract("HOST.rewind-releases-thread", rules=["rewind"])
async def test_release(host: Host, official: Provider) -> None:
    """A rewind unsubscribes from the old thread before it returns, and the next turn starts a fresh one."""
    chat, thread = await two_turns(host, official)

    await chat.rewind(erasing="ASK-2")

    last = host.tap.seen("turn/start", "thread/resume", "thread/unsubscribe", thread=thread)[-1]
    assert last.method == "thread/unsubscribe", "The rewind returned with the old thread still subscribed."
    assert await chat.turn("ASK-3") != thread, "The turn after the rewind ran on the old thread."


@contract("HOST.invalid-cut-keeps-thread", rules=["rewind"])
async def test_invalid_cut(host: Host, official: Provider) -> None:
    """A rewind to an entry that does not exist is refused, and keeps the binding."""
    chat, thread = await two_turns(host, official)

    outcome = await chat.try_rewind(NO_SUCH_ENTRY)

    assert not outcome.ok, "The host accepted a rewind to an entry that does not exist."
    await assert_binding_kept(official, chat, thread, "An invalid rewind")


@contract("HOST.rolled-back-cut-keeps-thread", needs=["inspection"], rules=["rewind"])
async def test_rolled_back_cut(host: Host, official: Provider) -> None:
    """A rewind whose write is rolled back keeps the history and the binding."""
    chat, thread = await two_turns(host, official)
    saved, erased = await chat.history(), await chat.entry("user", "ASK-2")

    async with host.driver.failing_cuts(chat.key):
        outcome = await chat.try_rewind(erased.id)

    assert not outcome.ok and await chat.history() == saved, "The rewind was not rolled back."
    await assert_binding_kept(official, chat, thread, "A rolled-back rewind")
