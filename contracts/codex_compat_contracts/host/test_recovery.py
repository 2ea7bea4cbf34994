from codex_compat.api import Gate, Provider, compaction, contract, premise, say
from codex_compat.hosts.api import COMPACTION_ITEM, Host, filler
from codex_compat_contracts.host.stories import assert_remembers, begun, goes_on, reached

# Codex refuses the input of a turn beyond 1,048,576 characters.
TOO_LONG = 1_100_000


@contract("HOST.deleted-thread-is-replaced", rules=["recovery"])
async def test_deleted(host: Host, official: Provider) -> None:
    """When the bound thread is gone, the conversation goes on in a fresh one, with its history."""
    for cold in (False, True):
        chat, thread = await begun(host, official)
        await host.delete_thread(thread)
        if cold:
            await host.lose_app_server()

        await goes_on(chat, "ASK-2", "its thread is deleted")

        assert_remembers(official, ["ASK-1", "ANSWER-1"])


@contract("HOST.refused-turn-keeps-history", rules=["recovery"])
async def test_refused(host: Host, official: Provider) -> None:
    """After Codex has refused a turn or a thread, the next turn has the history, on whichever thread it runs."""
    chat, _ = await begun(host, official)
    # The last two meet a conversation that needs a fresh thread.
    for number, method in enumerate(("turn/start", "thread/resume", "turn/start", "thread/start"), 2):
        if method == "thread/resume":
            await host.lose_app_server()
            await (await host.conversation()).try_turn("ASK-0")
        elif number > 3:
            await chat.try_rewind((await chat.saved("user"))[-1].id)
        # A host that tries again by itself gets through.
        refusal = host.tap.refuse(method, times=1)
        await chat.try_turn(f"ASK-{number}0")
        refusal.lift()

        await goes_on(chat, f"ASK-{number}", f"a refused {method}")

        assert_remembers(official, ["ASK-1", "ANSWER-1"])
    host.assert_invariants("context-lost")


@contract("HOST.refused-message-crowds-nothing-out", rules=["recovery"])
async def test_too_long(host: Host, official: Provider) -> None:
    """A message that Codex refuses as too long does not take the history's place in a later projection."""
    chat, _ = await begun(host, official)
    with premise():
        outcome = await chat.try_turn(f"ASK-2 {filler(TOO_LONG)}")
        await chat.turn("ASK-3")
        await chat.rewind(erasing="ASK-3")

    await chat.turn("ASK-4")

    # A host that found a way to send it may then have to cut what is older.
    assert_remembers(official, [] if outcome.ok else ["ASK-1", "ANSWER-1"])


@contract("HOST.crash-leaves-mirror-and-thread-agreed", rules=["recovery"])
async def test_crash(host: Host, official: Provider) -> None:
    """Killed before a turn arrives, after its answer or in a compaction, the host then agrees with the thread."""
    tap = host.tap
    (unsent, one), (unheard, two), (compacting, three) = [await begun(host, official) for _ in range(3)]
    # What these two were told must outlast the crash, which the invariants judge.
    (rewound, _), (instructed, _) = [await begun(host, official) for _ in range(2)]
    await rewound.rewind(erasing="ASK-1")
    await instructed.instruct("RULES-1")
    if host.claims("speed-tiers"):
        await instructed.set_speed("fast")
    since = tap.now()
    official.will_compact(compaction().held(gate := Gate(None)))
    await host.reaches(gate, host.meanwhile(compacting.try_compact()))
    await tap.wait_for("item/started", thread=three, item=COMPACTION_ITEM)
    tap.withhold("turn/start", thread=one)
    await host.during(
        host.meanwhile(unsent.try_turn("ASK-2")), tap.wait_for("turn/start", thread=one, after=since)
    )
    tap.withhold("item/completed", thread=two, item="agentMessage")
    terminal = tap.withhold("turn/completed", thread=two)
    official.will(say("ANSWER-3"))
    await host.during(
        host.meanwhile(unheard.try_turn("ASK-3")), tap.wait_for("turn/completed", thread=two, after=since)
    )
    reached(terminal.met, "The host heard the end of the turn.")

    await host.crash_and_restart()

    for chat in (unsent, unheard, compacting, instructed):
        await goes_on(chat, "ASK-4", "a crash")
        assert_remembers(official, ["ANSWER-1"])
    await goes_on(rewound, "ASK-5", "a crash")
    host.assert_invariants("mirror-out-of-step", "compaction-misrecorded", "context-lost")
