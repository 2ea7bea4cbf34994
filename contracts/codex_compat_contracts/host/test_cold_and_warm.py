from codex_compat.api import Provider, contract, expect, refuse
from codex_compat.hosts.api import COMPACT_START, Host
from codex_compat_contracts.host.stories import assert_remembers, begun, gone_cold, reached

TURN_SETTINGS = ("config", "developerInstructions", "baseInstructions")


@contract("HOST.cold-compaction-sets-nothing-up", needs=["hooks"], rules=["cold-and-warm"])
async def test_sets_nothing_up(host: Host, official: Provider) -> None:
    """Compacting a thread that is not loaded runs no prompt hook and sets up no turn config."""
    chat, thread = await gone_cold(host, official)
    hook_calls, since = await chat.hook_calls("prompt"), host.tap.now()
    reached(hook_calls, "The prompt hook did not run for an ordinary turn.")

    await chat.compact()

    expect(
        await chat.hook_calls("prompt") == hook_calls,
        "ownership-wrong",
        "The cold compaction ran a prompt hook.",
        place="a prompt hook",
    )
    for request in host.tap.seen("thread/resume", "thread/inject_items", thread=thread, after=since):
        expect(
            request.method == "thread/resume" and not any(map(request.params.get, TURN_SETTINGS)),
            "ownership-wrong",
            f"The cold compaction set up a turn's config with {request.method}.",
            place="a turn's config",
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

    expect(
        next_thread == thread,
        "thread-replaced",
        "The next turn did not continue the compacted thread.",
        place="after a compaction",
    )
    expect(
        host.tap.seen("thread/resume", thread=thread, after=released.at),
        "ownership-wrong",
        "The next turn did not resume.",
        place="no resume after a cold one",
    )
    assert_remembers(official, ["ANSWER-1", "RULES-2"])


@contract("HOST.warm-compaction-returns-what-it-took", needs=["inspection"], rules=["cold-and-warm"])
async def test_warm(host: Host, official: Provider) -> None:
    """Whether it succeeds or fails, a warm compaction hands back just the ownership that it took."""
    chat, thread = await begun(host, official)
    await chat.instruct("RULES-2")
    taken = await host.driver.ownership(chat.key)
    reached(taken is not None, "The host owned no config for the thread after a turn.")

    await chat.compact()
    official.will_compact(refuse(400, "invalid_value"))
    await chat.try_compact()

    expect(
        await host.driver.ownership(chat.key) == taken,
        "ownership-wrong",
        "The compaction changed the thread's ownership.",
        place="the ownership handed back",
    )
    expect(
        not host.tap.seen("thread/unsubscribe", thread=thread),
        "ownership-wrong",
        "The warm compaction unsubscribed.",
        place="a warm one unsubscribes",
    )
    await chat.turn("ASK-2")
    assert_remembers(official, ["ANSWER-1", "RULES-2"])
