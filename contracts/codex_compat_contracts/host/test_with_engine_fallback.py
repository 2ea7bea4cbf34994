import re

from codex_compat.api import Broken, Provider, Scenario, call_tool, contract, expect, say
from codex_compat.hosts.api import DECLINE_MARKER, Conversation, Engine, Host, filler
from codex_compat_contracts.host.stories import assert_forgot, assert_remembers

FALLBACK = ["byte-guard", "bounded-fallback", "context-engine"]
FAILING_ENGINES: tuple[Engine, ...] = ("declining", "ineffective")
# The last of these turns takes the mirror over its limit.
TURNS = range(1, 7)
LEFT_OUT = (
    "which the bounded history should have left out",
    "projection-wrong",
    "the size of the bounded history",
)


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
        assert_remembers(official, ["ANSWER-6"])
        assert_forgot(official, ["ASK-1", "ANSWER-1"], *LEFT_OUT)
        if not asks == answers == list(TURNS[-len(answers) :]):
            raise Broken(
                f"With the {engine} engine, the model's history was not a run of whole recent turns.",
                code="context-lost",
                place="half a turn, in the bounded fallback",
                seen=context.transcript(),
            )


@contract("HOST.fallback-bounds-native-thread", needs=FALLBACK, rules=["bounded-fallback"])
async def test_native_thread_follows(host: Host, official: Provider, scenario: Scenario) -> None:
    """What the fallback leaves out is gone from the native thread, also while retries are suppressed."""
    chat = await outgrown(host, official)
    # The other stories meet the fallback first with a user's turn.
    first = chat.heartbeat if host.claims("heartbeats") else chat.turn

    for ask, run in (("ASK-7", first), ("ASK-8", chat.turn)):
        await run(ask)

        assert_remembers(official, ["ANSWER-6", ask])
        assert_forgot(official, ["ASK-1", "ANSWER-1"], *LEFT_OUT)
    # A host is free to ask its engine again, so this is shown and not judged.
    scenario.note("second attempt", "made" if host.log().count(DECLINE_MARKER) > 1 else "suppressed")


@contract("HOST.fallback-keeps-summaries-and-last-turn", needs=FALLBACK, rules=["bounded-fallback"])
async def test_what_is_kept(host: Host, official: Provider) -> None:
    """The bounded history has the saved summaries, and the last turn however much its tools printed."""
    await host.set_up(byte_guard=True, engine="declining")
    for kind in ("summary", "branch summary"):
        chat = await host.conversation()
        await chat.save_summary(kind, "SUMMARY-1")
        official.will(say("ANSWER-1"))
        first = await chat.turn(f"ASK-1 {filler(host.limits.mirror_bytes * 7 // 10)}")
        printing = {"cmd": f"yes and so on | head -c {host.limits.mirror_bytes * 7 // 10}", "login": False}
        official.will(call_tool("exec_command", printing), say("ANSWER-2"))
        await chat.turn("ASK-2")

        bounded = await chat.turn("ASK-3") != first

        # A host may have saved less of the output than that, and then has nothing to bound.
        if not bounded:
            await chat.overfill()
            await chat.turn("ASK-4")
        assert_remembers(official, ["SUMMARY-1", *["ASK-2", "ANSWER-2"] * bounded])


@contract("HOST.fallback-tells-user", needs=FALLBACK, rules=["bounded-fallback"])
async def test_notice(host: Host, official: Provider) -> None:
    """A turn on bounded history shows a notice to resend what matters."""
    chat = await outgrown(host, official)

    outcome = await chat.try_turn("ASK-7")

    expect(outcome.ok, "operation-failed", f"The turn failed: {outcome.text}", place="turn")
    expect(
        re.search(host.driver.resend_notice, outcome.text),
        "notice-missing",
        "The user was not asked to resend anything.",
        place="the bounded fallback",
    )


@contract("HOST.fallback-changes-nothing-else", needs=FALLBACK, rules=["bounded-fallback"])
async def test_nothing_else(host: Host, official: Provider) -> None:
    """The fallback leaves the saved history, the system instructions and the current request unchanged."""
    chat = await outgrown(host, official)
    saved = await chat.history()
    request = f"ASK-7 {filler(host.limits.mirror_bytes // 2)} ASK-8"

    await chat.turn(request)

    context = official.last_context
    expect(
        (await chat.history())[: len(saved)] == saved,
        "mirror-wrong",
        "The fallback changed the saved history.",
        place="saved history",
    )
    expect(
        "RULES-1" in context.instructions,
        "instructions-stale",
        "The fallback dropped the system instructions.",
        place="after a change",
    )
    expect(
        any(request in entry.text for entry in context.of_kind("user")),
        "request-changed",
        "The fallback cut the request.",
    )


@contract("HOST.failed-compaction-is-logged-not-counted", needs=FALLBACK, rules=["bounded-fallback"])
async def test_logged(host: Host, official: Provider) -> None:
    """Why the engine declined or fell short is logged as a warning, and no compaction is counted."""
    for engine in FAILING_ENGINES:
        chat = await outgrown(host, official, engine)
        earlier = len(host.log())

        await chat.turn("ASK-7")

        counted = await chat.saved("summary") or await chat.native_compactions()
        said = "The failed attempt was counted as a compaction."
        expect(not counted, "guard-wrong", said, place="a failed one is counted")
        lines = host.log().splitlines() if engine == "declining" else host.log()[earlier:].splitlines()
        warnings = [
            it for it in lines if "warn" in it.lower() and (DECLINE_MARKER in it or engine != "declining")
        ]
        said = "The engine's reason was not logged as a warning."
        expect(warnings, "notice-missing", said, place="the engine's refusal")
