from codex_compat.api import Provider, contract, expect, say
from codex_compat.hosts.api import Conversation, Host, HostUser
from codex_compat_contracts.host.stories import assert_forgot, assert_remembers, begun

NO_SUCH_ENTRY = "0"


async def two_turns(host: Host, official: Provider) -> tuple[Conversation, str]:
    chat, thread = await begun(host, official)
    official.will(say("ANSWER-2"))
    await chat.turn("ASK-2")
    return chat, thread


async def assert_binding_kept(official: Provider, chat: Conversation, thread: str, cut: str) -> None:
    expect(
        await chat.turn("ASK-3") == thread,
        "thread-replaced",
        f"{cut} cost the conversation its native thread.",
        place="for a cut that failed",
    )
    assert_remembers(official, ["ANSWER-1", "ANSWER-2"])


@contract("HOST.rewind-erases-turns", rules=["rewind"])
async def test_rewind(host: Host, official: Provider) -> None:
    """After a rewind the model knows the kept turns, and never gets the erased ones."""
    chat, _ = await two_turns(host, official)

    await chat.rewind(erasing="ASK-2")
    await chat.turn("ASK-3")

    assert_forgot(official, ["ASK-2", "ANSWER-2"], "which the rewind had erased")
    assert_remembers(official, ["ASK-1", "ANSWER-1"])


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
    assert_remembers(official, ["ANSWER-1", "ASK-2", "ANSWER-2"])


@contract("HOST.rewind-releases-thread", rules=["rewind"])
async def test_release(host: Host, official: Provider) -> None:
    """A rewind or a branch switch unsubscribes before it returns, and the next turn starts a fresh thread."""
    chat, thread = await two_turns(host, official)
    first_branch = (await chat.history())[-1]

    await chat.rewind(erasing="ASK-2")

    host.assert_invariants("subscription-leaked")
    second = await chat.turn("ASK-3")
    expect(
        second != thread,
        "thread-kept",
        "The turn after the rewind ran on the old thread.",
        place="after a cut",
    )

    await chat.switch_branch(first_branch)

    host.assert_invariants("subscription-leaked")
    said = "The turn after the branch switch ran on the old thread."
    expect(await chat.turn("ASK-4") != second, "thread-kept", said, place="after a cut")


@contract("HOST.rewind-holds-at-each-position", rules=["rewind"])
async def test_positions(host: Host) -> None:
    """Erased turns stay gone after a rewind across a compaction, to the very start, or on a cold thread."""
    user = HostUser(host, judging=False)
    for answer in ("tool", "", "token pressure", ""):
        await user.ask(answer)
    await user.rewind(further=1)
    await user.ask()
    await user.lose("Codex")
    await user.ask(thread=2)
    await user.rewind()
    await user.rewind()
    await user.compact(refused=True)
    await user.ask()
    await user.rewind(further=9)
    await user.ask()

    host.assert_invariants("erased-returns", "context-lost")


@contract("HOST.rewind-during-turn-is-safe", rules=["rewind"])
async def test_busy(host: Host) -> None:
    """A rewind during a turn or a compaction waits, ends it or is refused. Nothing hangs, or comes back."""
    user = HostUser(host, judging=False)
    await user.ask()
    for during in ("turn", "compaction"):
        await user.ask()
        await user.overlap(during, "rewind")
        await user.ask()

    host.assert_invariants("erased-returns", "context-lost")


@contract("HOST.invalid-cut-keeps-thread", rules=["rewind"])
async def test_invalid_cut(host: Host, official: Provider) -> None:
    """A rewind or a branch switch to an entry that does not exist is refused, and keeps the binding."""
    chat, thread = await two_turns(host, official)

    outcome = await chat.try_rewind(NO_SUCH_ENTRY)

    expect(
        not outcome.ok,
        "failure-hidden",
        "The host accepted a rewind to an entry that does not exist.",
        place="a cut",
    )
    await assert_binding_kept(official, chat, thread, "An invalid rewind")
    said = "The host accepted a switch to a branch that does not exist."
    expect(not (await chat.try_switch(NO_SUCH_ENTRY)).ok, "failure-hidden", said, place="a cut")
    await assert_binding_kept(official, chat, thread, "An invalid branch switch")


@contract("HOST.rolled-back-cut-keeps-thread", needs=["inspection"], rules=["rewind"])
async def test_rolled_back_cut(host: Host, official: Provider) -> None:
    """A rewind or a branch switch whose write is rolled back keeps the history and the binding."""
    chat, thread = await two_turns(host, official)
    saved, erased = await chat.history(), await chat.entry("user", "ASK-2")

    async with host.driver.failing_cuts(chat.key):
        outcome = await chat.try_rewind(erased.id)

    expect(
        not outcome.ok and await chat.history() == saved,
        "failure-hidden",
        "The rewind was not rolled back.",
        place="a cut",
    )
    await assert_binding_kept(official, chat, thread, "A rolled-back rewind")
    leaf = (await chat.history())[-1]
    await chat.rewind(erasing="ASK-3")
    thread = await chat.turn("ASK-4")

    async with host.driver.failing_cuts(chat.key):
        outcome = await chat.try_switch(leaf.id)

    expect(not outcome.ok, "failure-hidden", "The branch switch was not rolled back.", place="a cut")
    await assert_binding_kept(official, chat, thread, "A rolled-back branch switch")
