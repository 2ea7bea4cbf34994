from codex_compat.api import Provider, assert_knows, contract
from codex_compat.hosts.api import Conversation, Host
from codex_compat_contracts.host.stories import COMPACT_START, begun

TURN_SETTINGS = ("config", "developerInstructions", "baseInstructions")


async def gone_cold(host: Host, official: Provider) -> tuple[Conversation, str]:
    """A conversation whose thread no app-server has loaded."""
    chat, thread = await begun(host, official)
    await host.lose_app_server()
    # The host may learn of the loss only by failing once.
    await (await host.conversation()).try_turn("ASK-0")
    return chat, thread


@contract("HOST.cold-compaction-sets-nothing-up", needs=["hooks"], rules=["cold-and-warm"])
async def test_sets_nothing_up(host: Host, official: Provider) -> None:
    """Compacting a thread that is not loaded runs no prompt hook and sets up no turn config."""
    chat, thread = await gone_cold(host, official)
    hook_calls, since = await chat.hook_calls("prompt"), host.tap.now()
    assert hook_calls, "The prompt hook did not run for an ordinary turn."

    await chat.compact()

    assert await chat.hook_calls("prompt") == hook_calls, "The cold compaction ran a prompt hook."
    for request in host.tap.seen("thread/resume", "thread/inject_items", thread=thread, after=since):
        assert request.method == "thread/resume" and not any(map(request.params.get, TURN_SETTINGS)), (
            f"The cold compaction set up a turn's config with {request.method}."
        )


@contract("HOST.cold-compaction-releases-thread", rules=["cold-and-warm"])
async def test_releases(host: Host, official: Provider) -> None:
    """A cold compaction unsubscribes, and the next turn resumes the thread with the current policy."""
    chat, thread = await gone_cold(host, official)
    await chat.instruct("RULES-2")

    await chat.compact()
    started = await host.tap.wait_for(COMPACT_START, thread=thread)
    released = await host.tap.wait_for("thread/unsubscribe", thread=thread, after=started.at)
    next_thread = await chat.turn("ASK-2")

    assert next_thread == thread, "The next turn did not continue the compacted thread."
    assert host.tap.seen("thread/resume", thread=thread, after=released.at), "The next turn did not resume."
    assert_knows(official, ["ANSWER-1", "RULES-2"])


@contract("HOST.warm-compaction-returns-what-it-took", needs=["inspection"], rules=["cold-and-warm"])
async def test_warm(host: Host, official: Provider) -> None:
    """A warm compaction hands back the ownership that it took, and claims no newer config."""
    chat, thread = await begun(host, official)
    await chat.instruct("RULES-2")
    taken = await host.driver.ownership(chat.key)
    assert taken is not None, "The host owned no config for the thread after a turn."

    await chat.compact()

    assert await host.driver.ownership(chat.key) == taken, "The compaction changed the thread's ownership."
    assert not host.tap.seen("thread/unsubscribe", thread=thread), "The warm compaction unsubscribed."
    await chat.turn("ASK-2")
    assert_knows(official, ["ANSWER-1", "RULES-2"])
