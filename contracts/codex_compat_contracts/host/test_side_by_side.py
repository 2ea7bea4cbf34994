import asyncio

from codex_compat.api import Gate, Provider, compaction, contract, expect, premise, run_tool, say
from codex_compat.hosts.api import Host
from codex_compat_contracts.host.stories import begun


@contract("HOST.conversations-stay-apart", rules=["reply"])
async def test_turns(host: Host, official: Provider) -> None:
    """Two conversations whose turns overlap each get their own answer, whichever ends first."""
    chats = [await host.conversation(), await host.conversation()]
    for numbers, first_to_end in (((1, 2), 0), ((3, 4), 1)):
        gates, turns = [Gate(), Gate()], []
        for chat, number, gate in zip(chats, numbers, gates, strict=True):
            ask = f"ASK-{number}"
            official.will(
                run_tool(printing=f"TOOL-{number}", to=ask), say(f"ANSWER-{number}", to=ask).held(gate)
            )
            turns.append(host.meanwhile(chat.try_turn(ask)))
            await host.reaches(gate, turns[-1])

        for index in (first_to_end, 1 - first_to_end):
            gates[index].release()
            outcome, answer = await turns[index], f"ANSWER-{numbers[index]}"
            said = "A turn that overlapped another conversation's did not get its own answer."
            expect(
                answer in outcome.text,
                "conversations-mixed",
                said,
                place="the reply",
                sent=answer,
                arrived=outcome.text,
            )
    host.assert_invariants("conversations-mixed")


@contract("HOST.cancelling-spares-other-conversations", rules=["explicit-compaction"])
async def test_compactions(host: Host, official: Provider) -> None:
    """Of two compactions at once, each ends by its own events: one is cancelled, and the other succeeds."""
    chats, gates, compactions = (
        [await host.conversation(), await host.conversation()],
        [Gate(None), Gate(None)],
        [],
    )
    for number, (chat, gate) in enumerate(zip(chats, gates, strict=True), 1):
        await chat.turn(f"ASK-{number}")
        official.will_compact(compaction().held(gate))
        compactions.append(host.meanwhile(chat.try_compact("user")))
        await host.reaches(gate, compactions[-1])

    await chats[0].cancel()
    cancelled = await compactions[0]
    gates[1].release()
    other = await compactions[1]

    expect(
        not cancelled.ok,
        "failure-hidden",
        "The host reported success for a cancelled compaction.",
        place="a compaction",
    )
    said = "Cancelling one conversation's compaction failed another's."
    expect(other.ok, "conversations-mixed", said, place="a cancel", arrived=other.text)


@contract("HOST.late-events-end-nothing", rules=["reply", "explicit-compaction"])
async def test_late_events(host: Host, official: Provider) -> None:
    """The events of an earlier turn or compaction, arriving again, neither end a later one nor count twice."""
    chat, thread = await begun(host, official)
    with premise():
        await chat.compact()
    ends = host.tap.seen("item/completed", "turn/completed", thread=thread)
    gates = Gate(None), Gate(None)
    official.will(say("ANSWER-2").held(gates[0]))
    official.will_compact(compaction().held(gates[1]))

    for gate, name in zip(gates, ("turn", "compaction"), strict=True):
        operation = host.meanwhile(chat.try_turn("ASK-2") if name == "turn" else chat.try_compact())
        await host.reaches(gate, operation)
        for message in ends:
            host.tap.deliver_again(message)
        # Only time can show that nothing happens.
        early, _ = await asyncio.wait([operation], timeout=0.3)
        gate.release()

        said = f"The events of an earlier turn ended a {name}."
        expect(not early and (await operation).ok, "late-event-taken", said, place=f"a {name}")
    host.assert_invariants("reply-wrong", "mirror-wrong")
