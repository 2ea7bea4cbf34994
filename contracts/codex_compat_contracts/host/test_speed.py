import re

from codex_compat.api import Provider, contract, expect, refuse, say
from codex_compat.hosts.api import Host, Speed
from codex_compat_contracts.host.stories import assert_remembers, begun, compacts_at

ULTRAFAST_CAP = 260_000
LIMIT_KEY = "model_auto_compact_token_limit"
SLOWER_SPEEDS: tuple[Speed, ...] = ("fast", "standard")


def limits_set(host: Host) -> list[object]:
    """The limit in each thread config that the host has sent."""
    requests = host.tap.seen("thread/start", "thread/resume")
    return [(request.params.get("config") or {}).get(LIMIT_KEY) for request in requests]


@contract("HOST.ultrafast-caps-compaction", needs=["speed-tiers", "ultrafast"], rules=["speed-tier"])
async def test_ultrafast_cap(host: Host, official: Provider) -> None:
    """From the first Ultrafast turn on, also after a failed one, Codex compacts the thread at 260,000 tokens."""
    failed, _ = await begun(host, official)
    official.will(refuse(400, "invalid_value"))
    await failed.try_turn("ASK-4")
    await failed.set_speed("ultrafast")
    after_failure = await compacts_at(ULTRAFAST_CAP, failed, official, "ASK-5")
    chat, _ = await begun(host, official)

    await chat.set_speed("ultrafast")
    at_cap = await compacts_at(ULTRAFAST_CAP, chat, official, "ASK-2")
    below_cap = await compacts_at(ULTRAFAST_CAP - 5000, chat, official, "ASK-3")

    expect(
        at_cap,
        "limit-wrong",
        "Codex did not compact at 260,000 tokens in the first Ultrafast turn.",
        place="at Ultrafast",
    )
    expect(
        not below_cap,
        "limit-wrong",
        "Codex compacted an Ultrafast thread well below 260,000 tokens.",
        place="at Ultrafast",
    )
    expect(
        limits_set(host)[-1] == ULTRAFAST_CAP,
        "limit-wrong",
        "The thread's config does not hold the limit of 260,000.",
        place="at Ultrafast",
    )
    said = "Codex did not compact at 260,000 tokens in an Ultrafast turn that followed a failed one."
    expect(after_failure, "limit-wrong", said, place="after a failed turn")


@contract("HOST.ultrafast-keeps-lower-limit", needs=["speed-tiers", "ultrafast"], rules=["speed-tier"])
async def test_lower_limit(host: Host, official: Provider) -> None:
    """Ultrafast keeps a configured limit that is below its cap."""
    await host.set_up(native_token_limit=100_000)
    chat, _ = await begun(host, official)

    await chat.set_speed("ultrafast")

    expect(
        await compacts_at(100_000, chat, official, "ASK-2"),
        "limit-wrong",
        "Ultrafast raised a lower configured limit.",
        place="at Ultrafast",
    )


@contract("HOST.leaving-ultrafast-restores-limit", needs=["speed-tiers", "ultrafast"], rules=["speed-tier"])
async def test_restored_limit(host: Host, official: Provider) -> None:
    """The first turn back at Fast or Standard speed has the configured limit again."""
    await host.set_up(native_token_limit=300_000)
    chat, _ = await begun(host, official)
    for number, speed in enumerate(SLOWER_SPEEDS, 1):
        await chat.set_speed("ultrafast")
        expect(
            await compacts_at(280_000, chat, official, f"ASK-{number}1"),
            "limit-wrong",
            "Ultrafast set no cap.",
            place="at Ultrafast",
        )

        await chat.set_speed(speed)

        expect(
            not await compacts_at(280_000, chat, official, f"ASK-{number}2"),
            "limit-wrong",
            f"The Ultrafast cap still applied at {speed} speed.",
            place="at another speed",
        )
        expect(
            await compacts_at(300_000, chat, official, f"ASK-{number}3"),
            "limit-wrong",
            f"The configured limit did not come back at {speed} speed.",
            place="at another speed",
        )


@contract("HOST.other-speeds-keep-limit", needs=["speed-tiers"], rules=["speed-tier"])
async def test_other_speeds(host: Host, official: Provider) -> None:
    """Changing between Standard and Fast leaves native compaction as it is."""
    chat, _ = await begun(host, official)

    await chat.set_speed("fast")
    compacted = await compacts_at(200_000, chat, official, "ASK-2")
    tier = official.last_request.body.get("service_tier")
    await chat.set_speed("standard")
    await chat.turn("ASK-3")

    expect(
        tier == "priority", "speed-wrong", "The Fast turn did not ask for the priority tier.", place="fast"
    )
    expect(
        not compacted,
        "limit-wrong",
        "Codex compacted a Fast thread well below its limit.",
        place="at another speed",
    )
    limits = set(limits_set(host))
    expect(
        len(limits) == 1 and ULTRAFAST_CAP not in limits,
        "limit-wrong",
        "The host changed the compaction limit for Fast or Standard.",
        place="at another speed",
    )


@contract("HOST.incognito-allows-same-limit", needs=["speed-tiers", "incognito"], rules=["incognito"])
async def test_incognito_same_limit(host: Host, official: Provider) -> None:
    """An incognito conversation stays on its ephemeral thread at a speed that needs no other limit."""
    chat, thread = await begun(host, official, "incognito")
    expect(
        host.tap.seen("thread/start")[-1].params.get("ephemeral"),
        "thread-kept",
        "The incognito thread is not ephemeral.",
        place="an incognito one that is saved",
    )

    await chat.set_speed("fast")

    expect(
        await chat.turn("ASK-2") == thread,
        "thread-replaced",
        "The incognito conversation lost its thread.",
        place="in an incognito conversation",
    )
    assert_remembers(official, ["ANSWER-1"])
    if host.claims("ultrafast"):
        # Below the cap, Ultrafast needs no other limit either.
        await host.set_up(native_token_limit=100_000)
        chat, thread = await begun(host, official, "incognito")
        await chat.set_speed("ultrafast")
        said = "The incognito conversation lost its thread."
        expect(
            await chat.turn("ASK-2") == thread, "thread-replaced", said, place="in an incognito conversation"
        )


@contract(
    "HOST.incognito-refuses-other-limit", needs=["speed-tiers", "ultrafast", "incognito"], rules=["incognito"]
)
async def test_incognito(host: Host, official: Provider) -> None:
    """An incognito conversation sends no turn at a speed that needs another limit, says why, and is kept."""
    chat, thread = await begun(host, official, "incognito")

    change = await chat.try_speed("ultrafast")
    refusal = await chat.try_turn("ASK-2") if change.ok else change
    expect(
        not host.tap.turn_with("ASK-2"),
        "limit-wrong",
        "The turn was sent, though the thread's limit cannot change.",
        place="in an incognito conversation",
    )
    await chat.set_speed("standard")

    expect(
        await chat.turn("ASK-3") == thread,
        "thread-replaced",
        "The incognito conversation lost its thread.",
        place="in an incognito conversation",
    )
    assert_remembers(official, ["ANSWER-1"])
    expect(
        re.search(host.driver.incognito_notice, refusal.text),
        "notice-missing",
        f"The user was not asked to go back or to start a new conversation, but told: {refusal.text}",
        place="a refused speed",
    )


@contract(
    "HOST.incognito-keeps-ultrafast-limit",
    needs=["speed-tiers", "ultrafast", "incognito"],
    rules=["incognito"],
)
async def test_incognito_from_ultrafast(host: Host, official: Provider) -> None:
    """An incognito conversation that began at Ultrafast has the cap, and sends no turn at a slower speed."""
    chat = await host.conversation("incognito")
    await chat.set_speed("ultrafast")
    official.will(say("ANSWER-1"))
    thread = await chat.turn("ASK-1")

    for number, speed in enumerate(SLOWER_SPEEDS, 2):
        if (await chat.try_speed(speed)).ok:
            await chat.try_turn(f"ASK-{number}")
        said = "The turn was sent, though the thread's limit cannot change."
        expect(
            not host.tap.turn_with(f"ASK-{number}"), "limit-wrong", said, place="in an incognito conversation"
        )
    await chat.set_speed("ultrafast")

    said = "The incognito conversation lost its thread."
    expect(await chat.turn("ASK-4") == thread, "thread-replaced", said, place="in an incognito conversation")
    host.assert_invariants("limit-wrong")


@contract("HOST.incognito-follows-instructions", needs=["incognito"], rules=["settings"])
async def test_incognito_instructions(host: Host) -> None:
    """An incognito conversation follows new instructions, also after a compaction, or else sends no turn."""
    chat = await host.conversation("incognito")
    await chat.instruct("RULES-1")
    await chat.turn("ASK-1")
    await chat.instruct("RULES-2")

    if (await chat.try_turn("ASK-2")).ok:
        await chat.compact()
        await chat.turn("ASK-3")
    else:
        expect(
            not host.tap.turn_with("ASK-2"),
            "operation-failed",
            "The turn was sent, and failed.",
            place="turn",
        )

    host.assert_invariants("instructions-stale")
