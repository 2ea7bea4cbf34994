from collections.abc import Callable, Coroutine

from codex_compat.api import Broken, Gate, Provider, compaction, contract, expect, refuse, say
from codex_compat.hosts.api import COMPACT_START, Conversation, Host, filler
from codex_compat_contracts.host.stories import (
    assert_no_native_compaction_asked,
    assert_remembers,
    begun,
    on_fresh_thread,
    reached,
)

SYNC = ["byte-guard", "secondary-sync"]


async def overfill(chat: Conversation) -> None:
    expect(
        not await chat.saved("summary"),
        "guard-wrong",
        "The host compacted a mirror that was below its limit.",
        place="below the limit",
    )
    await chat.overfill()


async def assert_compacted_first(
    host: Host, official: Provider, chat: Conversation, run: Callable[[str], Coroutine[None, None, str]]
) -> None:
    official.will(say("ANSWER-2").held(gate := Gate(None)))
    turn = host.meanwhile(run("ASK-2"))
    await host.reaches(gate, turn)
    summaries = await chat.saved("summary")
    gate.release()
    await turn
    expect(
        summaries, "guard-skipped", "The turn reached the model before the oversized mirror was compacted."
    )


async def assert_compacted(chat: Conversation) -> None:
    expect(
        await chat.saved("summary"),
        "guard-skipped",
        "The mirror holds no summary after it had outgrown its limit.",
    )


@contract("HOST.byte-guard-precedes-turn", needs=["byte-guard"], rules=["byte-guard"])
async def test_before_turn(host: Host, official: Provider) -> None:
    """A mirror over its byte limit is compacted before an ordinary turn."""
    await host.set_up(byte_guard=True)
    chat, _ = await begun(host, official)
    await overfill(chat)

    await assert_compacted_first(host, official, chat, chat.turn)


@contract("HOST.byte-guard-precedes-heartbeat", needs=["byte-guard"], rules=["byte-guard"])
async def test_before_heartbeat(host: Host, official: Provider) -> None:
    """A mirror over its byte limit is compacted before a heartbeat turn."""
    await host.set_up(byte_guard=True)
    chat, _ = await begun(host, official, "heartbeat")
    await overfill(chat)

    await assert_compacted_first(host, official, chat, chat.heartbeat)


@contract("HOST.byte-guard-counts-bytes", needs=["byte-guard"], rules=["byte-guard"])
async def test_bytes(host: Host, official: Provider) -> None:
    """The guard counts bytes and not characters: it waits below the limit, and acts above it each time."""
    await host.set_up(byte_guard=True)
    chat, thread = await begun(host, official)
    for number in (1, 2):
        # A host may count what it stores, which can be twice the text.
        for tenths, compactions in ((3, number - 1), (8, number)):
            await chat.add_note(filler(host.limits.mirror_bytes * tenths // 10, "等等，"))

            thread = await chat.turn(f"ASK-{number}{tenths}")

            count = len(await chat.saved("summary"))
            expect(
                count >= compactions, "guard-skipped", "A mirror over its limit in bytes was not compacted."
            )
            said = "The host compacted a mirror that was below its limit."
            expect(count <= compactions, "guard-wrong", said, place="below the limit")
    # The invariants judge what a fresh thread gets of the summaries, and what a rewind leaves of them.
    await on_fresh_thread(host, chat, thread, "ASK-3")
    await chat.rewind(erasing="ASK-23")
    await chat.turn("ASK-4")


@contract("HOST.host-compaction-keeps-thread", needs=["byte-guard"], rules=["byte-guard"])
async def test_thread_is_kept(host: Host, official: Provider) -> None:
    """Compacting the mirror neither replaces nor rewrites the native thread."""
    await host.set_up(byte_guard=True)
    chat, thread = await begun(host, official)
    await overfill(chat)
    # A secondary sync would have Codex itself rewrite the thread.
    host.tap.refuse(COMPACT_START)

    next_thread = await chat.turn("ASK-2")

    await assert_compacted(chat)
    expect(
        next_thread == thread,
        "thread-replaced",
        "The host replaced the native thread when it compacted its mirror.",
        place="when the mirror is compacted",
    )
    context = official.last_context
    if [entry.markers for entry in context.of_kind("assistant")] != [("ANSWER-1",)]:
        raise Broken(
            "The host rewrote the native thread's history.",
            code="guard-wrong",
            place="the thread is rewritten",
            seen=context.transcript(),
        )


@contract("HOST.sync-follows-commit", needs=SYNC, rules=["secondary-sync"])
async def test_sync(host: Host, official: Provider) -> None:
    """The secondary sync compacts the bound thread, and only after the host's compaction is saved."""
    await host.set_up(byte_guard=True)
    chat, thread = await begun(host, official)
    await overfill(chat)
    held, since = host.tap.withhold(COMPACT_START), host.tap.now()

    turn = host.meanwhile(chat.turn("ASK-2"))
    first = await host.during(
        turn, host.tap.wait_for(COMPACT_START, "turn/start", thread=thread, after=since)
    )
    summaries = await chat.saved("summary")
    held.lift()
    await turn

    expect(
        first.method == COMPACT_START,
        "compaction-skipped",
        "The turn started with no secondary sync before it.",
        place="the secondary sync",
    )
    expect(
        summaries,
        "guard-wrong",
        "The host started the sync before it had saved its own compaction.",
        place="the sync precedes the commit",
    )
    expect(
        official.last_context.of_kind("compaction"),
        "thread-replaced",
        "The turn did not continue the compacted thread.",
        place="after a compaction",
    )
    assert_remembers(official, ["ANSWER-1"])


@contract("HOST.no-sync-when-restricted", needs=SYNC, rules=["secondary-sync"])
async def test_restricted(host: Host, official: Provider) -> None:
    """A thread with restricted native permissions gets no secondary sync."""
    await host.set_up(byte_guard=True)
    chat, _ = await begun(host, official, "restricted")
    await overfill(chat)

    await chat.turn("ASK-2")

    await assert_compacted(chat)
    assert_no_native_compaction_asked(host, "for a restricted thread", place="for a restricted thread")


@contract("HOST.no-sync-when-isolated", needs=[*SYNC, "isolated-turns"], rules=["secondary-sync"])
async def test_isolated(host: Host, official: Provider) -> None:
    """A host-isolated turn starts no secondary sync, even on an unrestricted thread."""
    await host.set_up(byte_guard=True)
    chat, _ = await begun(host, official)
    await overfill(chat)

    await chat.isolated_turn("ASK-2")

    await assert_compacted(chat)
    assert_no_native_compaction_asked(host, "for a host-isolated turn", place="for a host-isolated turn")


@contract("HOST.failed-sync-undoes-nothing", needs=SYNC, rules=["secondary-sync"])
async def test_failed_sync(host: Host, official: Provider) -> None:
    """When Codex refuses the secondary sync or its turn fails, the host's compaction stays and the turn runs."""
    await host.set_up(byte_guard=True)
    chat, _ = await begun(host, official)
    await overfill(chat)
    refusal = host.tap.refuse(COMPACT_START)

    await chat.turn("ASK-2")

    reached(refusal.met, "The host tried no secondary sync.")
    expect(
        await chat.saved("summary"),
        "guard-wrong",
        "The failed sync undid the host's compaction.",
        place="a failed sync undoes it",
    )
    assert_remembers(official, ["ANSWER-1"])
    refusal.lift()
    await chat.overfill()
    official.will_compact(refuse(400, "invalid_value").always())

    await chat.turn("ASK-3")

    said = "The failed sync undid the host's compaction."
    expect(len(await chat.saved("summary")) > 1, "guard-wrong", said, place="a failed sync undoes it")
    assert_remembers(official, ["ANSWER-1"])


@contract("HOST.overdue-sync-is-interrupted", needs=SYNC, rules=["secondary-sync", "timeouts"])
async def test_overdue_sync(host: Host, official: Provider) -> None:
    """A secondary sync has the timeout of any compaction, after which the turn runs."""
    await host.set_up(byte_guard=True, short_timeout=True)
    chat, thread = await begun(host, official)
    await overfill(chat)
    official.will_compact(compaction().held(gate := Gate(None)))
    await host.reaches(gate, turn := host.meanwhile(chat.turn("ASK-2")))

    await host.tap.wait_for("turn/interrupt", thread=thread, extra_seconds=host.limits.compaction_seconds)

    await turn
    await assert_compacted(chat)
    assert_remembers(official, ["ANSWER-1"])
