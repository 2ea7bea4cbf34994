"""The stories of the invariants. Their verdicts come from the steps of every host case, and not from these alone."""

import asyncio

from codex_compat.api import Gate, Provider, compaction, contract, refuse, run_tool, say
from codex_compat.hosts.api import COMPACT_START, COMPACTION_ITEM, OVERFULL_TOKENS, Host, HostUser, filler
from codex_compat_contracts.host.stories import begun, gone_cold, on_fresh_thread

# For a profile that states no limit.
USUAL_LIMIT = 200_000


@contract("HOST.model-follows-mirror", rules=["history"])
async def test_history(host: Host) -> None:
    """After every step the model knows what the mirror's selected history holds, and nothing of any other."""
    user = HostUser(host, judging=False)
    await user.ask("tool")
    await user.ask("foreign text", thread=2)
    await user.ask("token pressure")
    await user.rewind()
    await user.ask("foreign text")
    await user.lose("Codex")
    await user.ask(thread=2)
    await user.switch_branch()
    await user.ask()
    await user.switch_branch()
    await user.ask()
    await user.ask()
    for kind in user.other_turns:
        await user.rewind()
        await user.ask_as(kind)
        await user.ask()


@contract("HOST.projection-fits-its-limit", rules=["projection"])
async def test_projection(host: Host, official: Provider) -> None:
    """Every fresh thread gets the saved history within the host's limit; what is left out is the oldest."""
    chat, thread = await begun(host, official)
    fifth = (host.projection_characters or USUAL_LIMIT) // 5
    # Three fifths of the limit, and then seven.
    for numbers in (range(2, 5), range(6, 10)):
        for number in numbers:
            official.will(say(f"ANSWER-{number}"))
            thread = await chat.turn(f"ASK-{number} {filler(fifth, 'and so on, é ')}")
        thread = await on_fresh_thread(host, chat, thread, f"ASK-{numbers.stop}")


@contract("HOST.reply-is-final-answer", rules=["reply"])
async def test_reply(host: Host) -> None:
    """The reply is the turn's own final answer, and a turn that did not complete is no success."""
    user = HostUser(host, judging=False)
    for answer in ("commentary", "late commentary", "two answers", "error after a tool", "foreign text"):
        await user.ask(answer)
    await user.ask_through("repeat", at=5)
    await user.cancel("turn")
    await user.ask("tool")
    for kind in user.other_turns:
        await user.ask_as(kind, "commentary")
    if host.claims("heartbeats"):
        await user.ask_as("heartbeat", "error")


@contract("HOST.mirror-follows-thread", rules=["mirror"])
async def test_mirror(host: Host, official: Provider) -> None:
    """The mirror holds each prompt and final answer once, in its own conversation, and loses none."""
    user = HostUser(host, judging=False)
    for answer in ("commentary", "patch", "error", "token pressure"):
        await user.ask(answer)
    repeated = host.tap.repeat("item/completed")
    await user.ask("reasoning")
    repeated.lift()
    for kind in user.other_turns:
        await user.ask_as(kind, "reasoning")
    chat = await host.conversation()
    for _ in range(2):
        official.will(say("ANSWER-99"))
        await chat.turn("ASK-99")


@contract("HOST.compactions-are-accounted-for", rules=["ownership", "mirror"])
async def test_compactions(host: Host, official: Provider) -> None:
    """Each native compaction has one recorded start and end, and the host starts one only where it may."""
    user = HostUser(host, judging=False)
    await user.ask()
    await user.compact()
    await user.compact(refused=True)
    await user.cancel("compaction")
    repeated = [
        host.tap.repeat(method, item=COMPACTION_ITEM) for method in ("item/started", "item/completed")
    ]
    await user.compact()
    for fault in repeated:
        fault.lift()
    await user.ask("error of size")
    chat, _ = await begun(host, official)
    official.will(run_tool(printing="TOOL-9").using(OVERFULL_TOKENS))
    official.will_compact(refuse(400, "invalid_value"), compaction())
    for ask in ("ASK-8", "ASK-9"):
        await chat.try_turn(ask)


@contract("HOST.threads-are-fenced-and-released", rules=["explicit-compaction", "subscriptions"])
async def test_threads(host: Host, official: Provider) -> None:
    """Nothing overlaps a thread that the host has compacted, and no subscription outlives its binding."""
    chat, thread = await gone_cold(host, official)
    official.will_compact(refuse(400, "invalid_value").always())
    await chat.try_compact()
    official.clear_script()
    host.tap.refuse(COMPACT_START, times=1)
    await chat.try_compact()
    # The cancel comes before the host knows which turn to interrupt, and the interrupt is slow.
    late = [host.tap.withhold(method, thread=thread) for method in ("turn/started", "turn/interrupt")]
    official.will_compact(compaction().held(gate := Gate(None)))
    await host.reaches(gate, cancelled := host.meanwhile(chat.try_compact("user")))
    await chat.cancel()
    late[0].lift()
    turn = host.meanwhile(chat.try_turn("ASK-9"))
    # Only time can show that nothing happens.
    await asyncio.wait([turn], timeout=0.3)
    late[1].lift()
    await asyncio.gather(cancelled, turn)
    user = HostUser(host, judging=False)
    await user.ask()
    await user.overlap("turn", "compaction")
    await user.overlap("compaction", "turn")
    await user.overlap("compaction", "compaction")
    # A side question may run on a fork, beside the compaction.
    for kind in (it for it in user.other_turns if it != "side question"):
        await user.overlap("compaction", kind)
    await user.ask()


@contract("HOST.settings-reach-model", rules=["settings"])
async def test_settings(host: Host) -> None:
    """A turn runs under its conversation's present instructions and speed, on a warm, cold or fresh thread."""
    user = HostUser(host, judging=False)
    await user.instruct()
    if host.claims("speed-tiers"):
        await user.change_speed("ultrafast" if host.claims("ultrafast") else "fast")
    await user.ask()
    if host.claims("speed-tiers"):
        await user.change_speed("standard", thread=2)
    await user.instruct(thread=2)
    await user.ask(thread=2)
    await user.instruct()
    await user.ask("token pressure")
    await user.lose("Codex")
    for thread in (1, 2):
        await user.compact(thread=thread)
        await user.ask(thread=thread)
    await user.lose("thread")
    await user.ask()
    for speed in ("fast", "standard") if host.claims("speed-tiers") else ():
        await user.change_speed(speed)
        await user.ask()
    for kind in user.other_turns if host.claims("ultrafast") else ():
        await user.change_speed("ultrafast")
        await user.ask_as(kind)
        await user.change_speed("standard")
        await user.ask_as(kind)
    await user.instruct(removed=True)
    await user.ask()
