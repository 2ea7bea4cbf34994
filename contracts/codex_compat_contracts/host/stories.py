"""Steps that several host contracts share."""

from codex_compat.api import Broken, Provider, assert_knows, run_tool, say
from codex_compat.hosts.api import Conversation, Host, Purpose, SummaryKind

COMPACT_START = "thread/compact/start"
# Beyond the automatic limit of every model in Codex's catalog.
OVERFULL_TOKENS = 950_000


async def begun(host: Host, official: Provider, purpose: Purpose = "ordinary") -> tuple[Conversation, str]:
    """A conversation after ASK-1 and ANSWER-1, with its native thread."""
    chat = await host.conversation(purpose)
    official.will(say("ANSWER-1"))
    return chat, await chat.turn("ASK-1")


async def compacts_at(tokens: int, chat: Conversation, official: Provider, ask: str) -> bool:
    """Whether Codex compacts by itself in a turn whose context has reached this size."""
    earlier = len(official.requests)
    official.will(run_tool(printing="TOOL-1").using(tokens), say("ANSWER-2"))
    await chat.turn(ask)
    return any(request.purpose == "compaction" for request in official.requests[earlier:])


async def compact_under_pressure(chat: Conversation, official: Provider, ask: str) -> None:
    assert await compacts_at(OVERFULL_TOKENS, chat, official, ask), (
        "Codex did not compact a thread that had outgrown its window."
    )


def assert_no_native_compaction_asked(host: Host, occasion: str) -> None:
    assert not host.tap.seen(COMPACT_START), f"The host sent {COMPACT_START} {occasion}."


def assert_forgot(official: Provider, markers: list[str], why: str) -> None:
    context = official.last_context
    if kept := [marker for marker in markers if marker in context.markers]:
        raise Broken(f"The model was sent {', '.join(kept)}, {why}.", seen=context.transcript())


async def assert_summary_is_quoted(host: Host, official: Provider, kind: SummaryKind) -> None:
    """The summary is all that the conversation holds, so no user message precedes it."""
    chat = await host.conversation()
    await chat.save_summary(kind, "SUMMARY-1")

    await chat.turn("ASK-1")

    context = official.last_context
    assert_knows(official, ["SUMMARY-1", "ASK-1"])
    before, _, after = next(e.text for e in context.entries if "SUMMARY-1" in e.markers).partition(
        "SUMMARY-1"
    )
    in_order = context.markers.index("SUMMARY-1") < context.markers.index("ASK-1")
    apart = "ASK-1" not in after or after.partition("ASK-1")[0].strip()
    if not (before.strip() and in_order and apart):
        raise Broken(f"The {kind} was not quoted apart from the current request.", seen=context.transcript())
    assert_no_native_compaction_asked(host, "for a projection")
