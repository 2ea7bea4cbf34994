"""Steps that several host contracts share."""

from codex_compat.api import Broken, Provider, assert_knows, expect, failure, premise, run_tool, say
from codex_compat.hosts.api import COMPACT_START, OVERFULL_TOKENS, Conversation, Host, Purpose, SummaryKind


def reached(condition: object, message: str) -> None:
    """The story has got the host into the situation that its claim is about."""
    with premise():
        expect(condition, "situation-not-reached", message)


async def begun(host: Host, official: Provider, purpose: Purpose = "ordinary") -> tuple[Conversation, str]:
    """A conversation after ASK-1 and ANSWER-1, with its native thread."""
    chat = await host.conversation(purpose)
    official.will(say("ANSWER-1"))
    with premise():
        return chat, await chat.turn("ASK-1")


async def gone_cold(host: Host, official: Provider) -> tuple[Conversation, str]:
    """A conversation whose thread no app-server has loaded."""
    chat, thread = await begun(host, official)
    await host.lose_app_server()
    # The host may learn of the loss only by failing once.
    await (await host.conversation()).try_turn("ASK-0")
    return chat, thread


async def goes_on(chat: Conversation, ask: str, after: str) -> str:
    """The thread of a turn that may fail once, since that is how a host may learn of a loss."""
    for marker in (ask, f"{ask}9"):
        try:
            return await chat.turn(marker)
        except Broken as broken:
            if (failed := broken.failures[0]).code != "operation-failed":
                raise
    raise Broken(
        f"Turns keep failing after {after}.\n{failed.arrived}",
        code="not-recovered",
        place=after,
        arrived=failed.arrived,
    )


async def on_fresh_thread(host: Host, chat: Conversation, thread: str, ask: str) -> str:
    """A turn for which the host has to project all that it has saved."""
    await host.delete_thread(thread)
    with premise():
        return await goes_on(chat, ask, "its thread is deleted")


def assert_remembers(official: Provider, markers: list[str]) -> None:
    """`assert_knows`, with the place at which a host loses history."""
    try:
        assert_knows(official, markers)
    except Broken as broken:
        last, lost = official.last_request, broken.failures[0]
        continued = any(each.thread == last.thread and each.at < last.at for each in official.requests)
        place = "a continued thread" if continued else "turns, on a fresh thread"
        if not continued and all(
            it.startswith(("SUMMARY", "BRANCH")) for it in set(markers) - set(last.context.markers)
        ):
            place = "summaries, on a fresh thread"
        broken.failures = (
            failure("context-lost", lost.message, place=place, sent=lost.sent, arrived=lost.arrived),
        )
        raise


async def compacts_at(tokens: int, chat: Conversation, official: Provider, ask: str) -> bool:
    """Whether Codex compacts by itself in a turn whose context has reached this size."""
    earlier = len(official.requests)
    official.will(run_tool(printing="TOOL-1").using(tokens), say("ANSWER-2"))
    await chat.turn(ask)
    return any(request.purpose == "compaction" for request in official.requests[earlier:])


async def compact_under_pressure(chat: Conversation, official: Provider, ask: str) -> None:
    expect(
        await compacts_at(OVERFULL_TOKENS, chat, official, ask),
        "compaction-skipped",
        "Codex did not compact a thread that had outgrown its window.",
        place="under token pressure",
    )


def assert_no_native_compaction_asked(host: Host, occasion: str, place: str = "with no request") -> None:
    expect(
        not host.tap.seen(COMPACT_START),
        "compaction-unasked",
        f"The host sent {COMPACT_START} {occasion}.",
        place=place,
    )


def assert_forgot(
    official: Provider, markers: list[str], why: str, code: str = "erased-returns", place: str = ""
) -> None:
    context = official.last_context
    if kept := [marker for marker in markers if marker in context.markers]:
        raise Broken(
            f"The model was sent {', '.join(kept)}, {why}.",
            code=code,
            place=place,
            sent=f"without {' '.join(kept)}",
            arrived=" ".join(context.markers),
            seen=context.transcript(),
        )


async def assert_summary_is_quoted(host: Host, official: Provider, kind: SummaryKind) -> None:
    """The summary is all that the conversation holds, so no user message precedes it."""
    chat = await host.conversation()
    await chat.save_summary(kind, "SUMMARY-1")

    await chat.turn("ASK-1")

    context = official.last_context
    assert_remembers(official, ["SUMMARY-1", "ASK-1"])
    before, _, after = next(e.text for e in context.entries if "SUMMARY-1" in e.markers).partition(
        "SUMMARY-1"
    )
    in_order = context.markers.index("SUMMARY-1") < context.markers.index("ASK-1")
    apart = "ASK-1" not in after or after.partition("ASK-1")[0].strip()
    if not (before.strip() and in_order and apart):
        raise Broken(
            f"The {kind} was not quoted apart from the current request.",
            code="projection-wrong",
            place="its quoting",
            seen=context.transcript(),
        )
    assert_no_native_compaction_asked(host, "for a projection")
