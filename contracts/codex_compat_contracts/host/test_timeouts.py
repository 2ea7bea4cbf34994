import asyncio
from dataclasses import dataclass, replace

from codex_compat.api import Gate, Provider, compaction, contract, expect, say
from codex_compat.hosts.api import CLOSED, Conversation, Fault, Host, Message, Outcome
from codex_compat_contracts.host.stories import assert_remembers, begun, reached

INTERRUPT = "turn/interrupt"
# A host starts its clock a little before the tap sees the request.
LEEWAY = 0.5


async def stalled(
    host: Host, official: Provider, chat: Conversation, thread: str, gate: Gate | None = None
) -> tuple["asyncio.Task[Outcome]", Message]:
    """A compaction that the provider never answers, and the interrupt that its timeout has led to."""
    official.will_compact(compaction().held(gate or Gate(None)))
    since = host.tap.now()
    operation = host.meanwhile(chat.try_compact())
    extra = host.limits.compaction_seconds
    return operation, await host.tap.wait_for(INTERRUPT, thread=thread, after=since, extra_seconds=extra)


@contract("HOST.timeout-interrupts-compaction", rules=["timeouts"])
async def test_timeout(host: Host, official: Provider) -> None:
    """When a compaction outlasts its timeout, the host interrupts that turn and reports a failure."""
    await host.set_up(short_timeout=True)
    chat, thread = await begun(host, official)
    since = host.tap.now()

    operation, interrupt = await stalled(host, official, chat, thread)

    started = await host.tap.wait_for("turn/started", thread=thread, after=since)
    expect(
        interrupt.params.get("turnId") == started.params["turn"]["id"],
        "interrupt-wrong",
        "The host interrupted another turn.",
        place="another turn",
    )
    expect(
        interrupt.at - since >= host.limits.compaction_seconds * LEEWAY,
        "interrupt-wrong",
        "The host interrupted too early.",
        place="too early",
    )
    expect(
        not (await operation).ok,
        "failure-hidden",
        "The host reported success for a compaction that it had interrupted.",
        place="a compaction",
    )


@contract("HOST.fence-holds-until-terminal", rules=["timeouts"])
async def test_fence(host: Host, official: Provider) -> None:
    """A turn sent during a compaction waits until Codex has ended that, past a slow or a refused interrupt."""
    await host.set_up(short_timeout=True)
    chat, thread = await begun(host, official)
    for ask, disturb in (("ASK-2", host.tap.withhold), ("ASK-3", host.tap.refuse)):
        unheard, gate = disturb(INTERRUPT), Gate(None)
        _, interrupt = await stalled(host, official, chat, thread, gate)

        turn = host.meanwhile(chat.turn(ask))
        # Only time can show that nothing happens.
        await asyncio.wait([turn], timeout=min(host.limits.grace_seconds / 8, 2))
        early = host.tap.turn_with(ask)
        unheard.lift()
        gate.release()

        said = "A turn started while the compaction was running."
        expect(
            not (early and early.link is interrupt.link),
            "fence-broken",
            said,
            place="a turn during a compaction",
        )
        await turn


@contract("HOST.confirmed-interrupt-releases-fence", rules=["timeouts"])
async def test_confirmed_interrupt(host: Host, official: Provider) -> None:
    """Codex's reply to the interrupt releases the fence, with no need for a terminal event."""
    await host.set_up(short_timeout=True)
    chat, thread = await begun(host, official)
    terminal = host.tap.withhold("turn/completed", thread=thread)
    _, interrupt = await stalled(host, official, chat, thread)
    reply = await host.tap.wait_for(f"{INTERRUPT} reply", thread=thread)
    reached("result" in reply.body, f"Codex refused the interrupt: {reply.body}")

    await assert_released(host, chat, interrupt, terminal, "Codex had confirmed the interrupt", "fence-held")


@contract("HOST.terminal-event-releases-fence", rules=["timeouts"])
async def test_terminal_event(host: Host, official: Provider) -> None:
    """The end of the compaction's turn releases the fence, with no need for a reply to the interrupt."""
    await host.set_up(short_timeout=True)
    chat, thread = await begun(host, official)
    reply = host.tap.withhold(f"{INTERRUPT} reply", thread=thread)
    _, interrupt = await stalled(host, official, chat, thread)
    await host.tap.wait_for("turn/completed", thread=thread, after=interrupt.at)

    await assert_released(host, chat, interrupt, reply, "Codex had ended the compaction", "fence-stuck")


async def assert_released(
    host: Host, chat: Conversation, interrupt: Message, withheld: Fault, after: str, code: str
) -> None:
    turn = host.meanwhile(chat.turn("ASK-2"))
    starting = host.meanwhile(host.tap.wait_for("turn/start", thread=interrupt.thread, after=interrupt.at))
    in_time, _ = await asyncio.wait([starting], timeout=host.limits.grace_seconds / 2)
    withheld.lift()

    expect(in_time and starting.result().link is interrupt.link, code, f"The fence still held after {after}.")
    await turn


@dataclass(frozen=True)
class Aftermath:
    """What followed an interrupt that Codex never heard of."""

    interrupt: Message
    retired: Message | None
    grace_seconds: float
    # The first request to use the thread again.
    next_use: Message
    # Another conversation's turn, which was in flight on the same connection.
    bystander: Outcome | None
    bystander_attempts: int
    retry: Outcome | None = None
    retry_start: Message | None = None
    retry_context: tuple[str, ...] = ()


async def unconfirmed_interrupt(host: Host) -> Aftermath:
    official, tap = host.official, host.tap
    await host.set_up(short_timeout=True, short_grace=True)
    (chat, thread), (other, _) = await begun(host, official), await begun(host, official)
    official.will(say("ANSWER-2").held(gate := Gate(None)))
    bystander = host.meanwhile(other.try_turn("ASK-2"))
    await host.reaches(gate, bystander)
    ignored, grace = tap.drop(INTERRUPT), host.limits.grace_seconds
    _, interrupt = await stalled(host, official, chat, thread)

    waiting = host.meanwhile(chat.try_turn("ASK-3"))
    next_use = await tap.wait_for(
        "thread/resume", "thread/start", "turn/start", after=interrupt.at, extra_seconds=grace
    )
    ignored.lift()
    retired = next(
        (end for end in tap.seen(CLOSED) if end.link is interrupt.link and end.sender == "host"), None
    )
    if retired:
        await asyncio.wait([waiting, bystander], timeout=host.seconds / 2)
    attempts = sum("ASK-2" in sent.markers for sent in tap.seen("turn/start"))
    ended = bystander.result() if bystander.done() else None
    aftermath = Aftermath(interrupt, retired, grace, next_use, ended, attempts)
    if ended is None:
        return aftermath
    retry = await other.try_turn("ASK-4")
    asked = [request.context.markers for request in official.requests if "ASK-4" in request.context.markers]
    context = asked[-1] if asked else ()
    return replace(aftermath, retry=retry, retry_start=tap.turn_with("ASK-4"), retry_context=context)


@contract("HOST.unconfirmed-interrupt-retires-connection", rules=["timeouts"])
async def test_retired(host: Host) -> None:
    """With no confirmation in the grace period, the connection is retired before the fence is released."""
    seen = await host.once(unconfirmed_interrupt)

    expect(
        seen.retired and seen.retired.at < seen.next_use.at,
        "fence-broken",
        "The host released the fence while the unconfirmed connection was still open.",
        place="the connection is not retired",
    )
    expect(
        seen.retired and seen.retired.at - seen.interrupt.at >= seen.grace_seconds * LEEWAY,
        "interrupt-wrong",
        "The host retired the connection without granting the grace period.",
        place="no grace period",
    )


@contract("HOST.retirement-fails-other-turns", rules=["timeouts"])
async def test_other_turns(host: Host) -> None:
    """A turn that is in flight on a retired connection fails; it neither hangs nor claims an answer."""
    seen = await host.once(unconfirmed_interrupt)

    expect(
        seen.retired,
        "fence-broken",
        "The host never retired the connection.",
        place="the connection is not retired",
    )
    expect(
        seen.bystander,
        "hang",
        "The other conversation's turn hung after its connection was retired.",
        place="a turn on a retired connection",
    )
    expect(
        not (seen.bystander and seen.bystander.ok) or seen.bystander_attempts > 1,
        "failure-hidden",
        "The other conversation's turn was reported as a success, though it never finished.",
        place="a turn",
    )


@contract("HOST.retry-uses-new-client", rules=["timeouts"])
async def test_retry(host: Host) -> None:
    """A conversation whose turn failed on a retired connection goes on, with its history, on a new one."""
    seen = await host.once(unconfirmed_interrupt)

    reached(seen.retired and seen.retry, "No turn failed on a retired connection.")
    retry = seen.retry or Outcome(False)
    expect(retry.ok, "not-recovered", f"The retry failed: {retry.text}", place="a retired connection")
    expect(
        seen.retry_start and seen.retry_start.link is not seen.interrupt.link,
        "not-recovered",
        "No new client was used.",
        place="a retired connection",
    )
    expect(
        "ANSWER-1" in seen.retry_context,
        "context-lost",
        "The retry had lost the conversation's history.",
        place="turns, on a fresh thread",
    )
    said = "A local connection was retired, and the conversation left its thread."
    expect(seen.next_use.method != "thread/start", "thread-replaced", said, place="with a local connection")


@contract("HOST.remote-retirement-detaches-thread", needs=["remote-app-server"], rules=["timeouts"])
async def test_remote(host: Host, official: Provider) -> None:
    """After an unconfirmed interrupt on a remote app-server, the conversation leaves that thread."""
    await host.set_up(remote=True, short_timeout=True, short_grace=True)
    chat, thread = await begun(host, official)
    ignored = host.tap.drop(INTERRUPT)
    operation, interrupt = await stalled(host, official, chat, thread)
    reached(interrupt.link.remote, "The host did not use the remote app-server.")

    await host.tap.wait_for(CLOSED, after=interrupt.at, extra_seconds=host.limits.grace_seconds)
    ignored.lift()
    await operation
    next_thread = await chat.turn("ASK-2")

    expect(
        next_thread != thread,
        "thread-kept",
        "The next turn ran on the thread that may still be compacting.",
        place="one that may still be compacting",
    )
    assert_remembers(official, ["ANSWER-1"])
