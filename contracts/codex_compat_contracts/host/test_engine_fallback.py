import re

from codex_compat.api import Broken, Provider, assert_knows, contract, say
from codex_compat.hosts.api import DECLINE_MARKER, Conversation, Engine, Host, filler
from codex_compat_contracts.host.stories import assert_forgot

FALLBACK = ["byte-guard", "bounded-fallback", "context-engine"]
FAILING_ENGINES: tuple[Engine, ...] = ("declining", "ineffective")
# The last of these turns takes the mirror over its limit.
TURNS = range(1, 7)
LEFT_OUT = "which the bounded history should have left out"


async def outgrown(host: Host, official: Provider, engine: Engine = "declining") -> Conversation:
    await host.set_up(byte_guard=True, engine=engine)
    chat = await host.conversation()
    await chat.instruct("RULES-1")
    for number in TURNS:
        official.will(say(f"ANSWER-{number}"))
        await chat.turn(f"ASK-{number} {filler(host.limits.mirror_bytes * 18 // 100)}")
    return chat


@contract("HOST.fallback-runs-on-whole-turns", needs=FALLBACK, rules=["bounded-fallback"])
async def test_whole_turns(host: Host, official: Provider) -> None:
    """If the engine declines or falls short, the model gets the most recent turns, each of them whole."""
    for engine in FAILING_ENGINES:
        chat = await outgrown(host, official, engine)

        await chat.turn("ASK-7")

        context = official.last_context
        asks, answers = ([n for n in TURNS if f"{kind}-{n}" in context.markers] for kind in ("ASK", "ANSWER"))
        assert_knows(official, ["ANSWER-6"])
        assert_forgot(official, ["ASK-1", "ANSWER-1"], LEFT_OUT)
        if not asks == answers == list(TURNS[-len(answers) :]):
            raise Broken(
                f"With the {engine} engine, the model's history was not a run of whole recent turns.",
                seen=context.transcript(),
            )


@contract("HOST.fallback-bounds-native-thread", needs=FALLBACK, rules=["bounded-fallback"])
async def test_native_thread_follows(host: Host, official: Provider) -> None:
    """What the fallback leaves out is gone from the native thread, also while retries are suppressed."""
    chat = await outgrown(host, official)

    for ask in ("ASK-7", "ASK-8"):
        await chat.turn(ask)

        assert_knows(official, ["ANSWER-6", ask])
        assert_forgot(official, ["ASK-1", "ANSWER-1"], LEFT_OUT)


@contract("HOST.fallback-tells-user", needs=FALLBACK, rules=["bounded-fallback"])
async def test_notice(host: Host, official: Provider) -> None:
    """A turn on bounded history shows a notice to resend what matters."""
    chat = await outgrown(host, official)

    outcome = await chat.try_turn("ASK-7")

    assert outcome.ok, f"The turn failed: {outcome.text}"
    assert re.search(host.driver.resend_notice, outcome.text), "The user was not asked to resend anything."


@contract("HOST.fallback-changes-nothing-else", needs=FALLBACK, rules=["bounded-fallback"])
async def test_nothing_else(host: Host, official: Provider) -> None:
    """The fallback leaves the saved history, the system instructions and the current request unchanged."""
    chat = await outgrown(host, official)
    saved = await chat.history()
    request = f"ASK-7 {filler(host.limits.mirror_bytes // 2)} ASK-8"

    await chat.turn(request)

    context = official.last_context
    assert (await chat.history())[: len(saved)] == saved, "The fallback changed the saved history."
    assert "RULES-1" in context.instructions, "The fallback dropped the system instructions."
    assert any(request in entry.text for entry in context.of_kind("user")), "The fallback cut the request."


@contract("HOST.failed-compaction-is-logged-not-counted", needs=FALLBACK, rules=["bounded-fallback"])
async def test_logged(host: Host, official: Provider) -> None:
    """The engine's reason for declining is logged as a warning, and no compaction is counted."""
    chat = await outgrown(host, official)

    await chat.turn("ASK-7")

    counted = await chat.saved("summary") or await chat.native_compactions()
    assert not counted, "The failed attempt was counted as a compaction."
    assert any("warn" in line.lower() for line in host.log().splitlines() if DECLINE_MARKER in line), (
        "The engine's reason was not logged as a warning."
    )
