import re

from codex_compat.api import Provider, assert_knows, contract
from codex_compat.hosts.api import Host, Speed
from codex_compat_contracts.host.stories import begun, compacts_at

ULTRAFAST_CAP = 260_000
LIMIT_KEY = "model_auto_compact_token_limit"
SLOWER_SPEEDS: tuple[Speed, ...] = ("fast", "standard")


def limits_set(host: Host) -> list[object]:
    """The limit in each thread config that the host has sent."""
    requests = host.tap.seen("thread/start", "thread/resume")
    return [(request.params.get("config") or {}).get(LIMIT_KEY) for request in requests]


@contract("HOST.ultrafast-caps-compaction", needs=["speed-tiers", "ultrafast"], rules=["speed-tier"])
async def test_ultrafast_cap(host: Host, official: Provider) -> None:
    """From the first Ultrafast turn on, the thread's config has Codex compact at 260,000 tokens."""
    chat, _ = await begun(host, official)

    await chat.set_speed("ultrafast")
    at_cap = await compacts_at(ULTRAFAST_CAP, chat, official, "ASK-2")
    below_cap = await compacts_at(ULTRAFAST_CAP - 5000, chat, official, "ASK-3")

    assert at_cap, "Codex did not compact at 260,000 tokens in the first Ultrafast turn."
    assert not below_cap, "Codex compacted an Ultrafast thread well below 260,000 tokens."
    assert limits_set(host)[-1] == ULTRAFAST_CAP, "The thread's config does not hold the limit of 260,000."


@contract("HOST.ultrafast-keeps-lower-limit", needs=["speed-tiers", "ultrafast"], rules=["speed-tier"])
async def test_lower_limit(host: Host, official: Provider) -> None:
    """Ultrafast keeps a configured limit that is below its cap."""
    await host.set_up(native_token_limit=100_000)
    chat, _ = await begun(host, official)

    await chat.set_speed("ultrafast")

    assert await compacts_at(100_000, chat, official, "ASK-2"), "Ultrafast raised a lower configured limit."


@contract("HOST.leaving-ultrafast-restores-limit", needs=["speed-tiers", "ultrafast"], rules=["speed-tier"])
async def test_restored_limit(host: Host, official: Provider) -> None:
    """The first turn back at Fast or Standard speed has the configured limit again."""
    await host.set_up(native_token_limit=300_000)
    chat, _ = await begun(host, official)
    for number, speed in enumerate(SLOWER_SPEEDS, 1):
        await chat.set_speed("ultrafast")
        assert await compacts_at(280_000, chat, official, f"ASK-{number}1"), "Ultrafast set no cap."

        await chat.set_speed(speed)

        assert not await compacts_at(280_000, chat, official, f"ASK-{number}2"), (
            f"The Ultrafast cap still applied at {speed} speed."
        )
        assert await compacts_at(300_000, chat, official, f"ASK-{number}3"), (
            f"The configured limit did not come back at {speed} speed."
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

    assert tier == "priority", "The Fast turn did not ask for the priority tier."
    assert not compacted, "Codex compacted a Fast thread well below its limit."
    limits = set(limits_set(host))
    assert len(limits) == 1 and ULTRAFAST_CAP not in limits, (
        "The host changed the compaction limit for Fast or Standard."
    )


@contract("HOST.incognito-allows-same-limit", needs=["speed-tiers", "incognito"], rules=["incognito"])
async def test_incognito_same_limit(host: Host, official: Provider) -> None:
    """An incognito conversation stays on its ephemeral thread at a speed that needs no other limit."""
    chat, thread = await begun(host, official, "incognito")
    assert host.tap.seen("thread/start")[-1].params.get("ephemeral"), "The incognito thread is not ephemeral."

    await chat.set_speed("fast")

    assert await chat.turn("ASK-2") == thread, "The incognito conversation lost its thread."
    assert_knows(official, ["ANSWER-1"])


@contract(
    "HOST.incognito-refuses-other-limit", needs=["speed-tiers", "ultrafast", "incognito"], rules=["incognito"]
)
async def test_incognito(host: Host, official: Provider) -> None:
    """An incognito conversation sends no turn at a speed that needs another limit, says why, and is kept."""
    chat, thread = await begun(host, official, "incognito")

    change = await chat.try_speed("ultrafast")
    refusal = await chat.try_turn("ASK-2") if change.ok else change
    assert not host.tap.turn_with("ASK-2"), "The turn was sent, though the thread's limit cannot change."
    await chat.set_speed("standard")

    assert await chat.turn("ASK-3") == thread, "The incognito conversation lost its thread."
    assert_knows(official, ["ANSWER-1"])
    assert re.search(host.driver.incognito_notice, refusal.text), (
        f"The user was not asked to go back or to start a new conversation, but told: {refusal.text}"
    )
