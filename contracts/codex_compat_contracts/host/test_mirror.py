import asyncio

from codex_compat.api import Gate, Provider, contract, expect, run_tool, say, think
from codex_compat.hosts.api import COMPACTION_ITEM, OVERFULL_TOKENS, Host
from codex_compat_contracts.host.stories import begun, compact_under_pressure, reached


@contract("HOST.mirror-keeps-typed-reasoning", rules=["mirror"])
async def test_reasoning(host: Host, official: Provider) -> None:
    """The mirror keeps the prompt, the answer, and reasoning as `thinking` that the host can hide."""
    chat = await host.conversation()
    official.will(think("THOUGHT-1") + say("ANSWER-1"))

    await chat.turn("ASK-1")

    thought = official.last_request.output[0]["summary"][0]["text"]
    await chat.entry("user", "ASK-1")
    await chat.entry("assistant", "ANSWER-1")
    kinds = {entry.kind for entry in await chat.history() if thought in entry.text}
    expect(
        kinds == {"thinking"},
        "mirror-wrong",
        f"The mirror keeps the reasoning as {' and '.join(sorted(kinds)) or 'nothing'}.",
        place="reasoning",
    )
    shown = " ".join(entry.text for entry in await chat.history(reasoning=False))
    expect(
        "ANSWER-1" in shown and thought not in shown,
        "mirror-wrong",
        "Hiding reasoning does not hide just the reasoning.",
        place="reasoning",
    )


@contract("HOST.mirror-records-compaction-without-summary", rules=["mirror"])
async def test_compaction_record(host: Host, official: Provider) -> None:
    """A native compaction's start and end are recorded, with no summary and no list of what it kept."""
    chat, _ = await begun(host, official)

    await compact_under_pressure(chat, official, "ASK-2")

    recorded, history = await chat.native_compactions(), await chat.history()
    expect(
        recorded == ["started", "completed"],
        "compaction-misrecorded",
        f"The native compaction was recorded as {recorded}.",
        place="an automatic one is missing",
    )
    expect(
        not any(entry.kind == "summary" for entry in history),
        "mirror-wrong",
        "The mirror holds a summary of it.",
        place="what a native compaction kept",
    )
    for marker in ("ASK-1", "ANSWER-1"):
        expect(
            sum(marker in entry.text for entry in history) == 1,
            "mirror-wrong",
            f"The mirror does not hold {marker} once.",
            place="what a native compaction kept",
        )


@contract("HOST.repeated-completion-counts-once", rules=["mirror"])
async def test_counted_once(host: Host, official: Provider) -> None:
    """A completion that Codex sends twice for one compaction item is counted once."""
    chat, _ = await begun(host, official)

    repeated = host.tap.repeat("item/completed", item=COMPACTION_ITEM)
    await compact_under_pressure(chat, official, "ASK-2")

    reached(len(repeated.met) == 1, f"Codex completed {len(repeated.met)} compactions instead of one.")

    count = (await chat.native_compactions()).count("completed")
    expect(
        count == 1,
        "compaction-misrecorded",
        f"One compaction was counted {count} times.",
        place="counted twice",
    )


@contract("HOST.repeated-completion-acts-once", needs=["hooks"], rules=["mirror"])
async def test_acted_on_once(host: Host, official: Provider) -> None:
    """A repeated completion repeats neither the completion hook nor the restoration of the active plan."""
    chat, thread = await begun(host, official)
    gate, pressure = Gate(None), run_tool(printing="TOOL-1").using(OVERFULL_TOKENS)
    official.will(host.driver.plan_call("PLAN-1"), pressure, say("ANSWER-2").held(gate))
    repeated = host.tap.repeat("item/completed", item=COMPACTION_ITEM)

    await host.reaches(gate, turn := host.meanwhile(chat.turn("ASK-2")))
    # A real model takes longer than the host does, so a restoration arrives in mid-turn.
    restoring = host.meanwhile(host.tap.wait_for("thread/inject_items reply", thread=thread))
    await asyncio.wait([restoring], timeout=host.seconds / 30)
    restoring.cancel()
    gate.release()
    await turn
    reached(len(repeated.met) == 1, f"Codex completed {len(repeated.met)} compactions instead of one.")
    await chat.turn("ASK-3")

    injected = sum("PLAN-1" in sent.markers for sent in host.tap.seen("thread/inject_items", thread=thread))
    told = (it for it in official.last_context.entries if it.kind in ("instructions", "user"))
    restored = injected or sum("PLAN-1" in entry.markers for entry in told)
    expect(restored, "plan-lost", "The plan was restored 0 times.")
    expect(
        restored == 1,
        "compaction-misrecorded",
        f"The plan was restored {restored} times.",
        place="counted twice",
    )
    expect(
        (calls := await chat.hook_calls("compaction")) == 1,
        "compaction-misrecorded",
        f"The completion hook ran {calls} times.",
        place="counted twice",
    )
