from typing import Literal

from codex_compat.api import Gate, Provider, assert_knows, compaction, contract, refuse
from codex_compat.hosts.api import COMPACTION_ITEM, Host
from codex_compat_contracts.host.stories import COMPACT_START, begun

ASKERS: tuple[Literal["user", "plugin"], ...] = ("user", "plugin")


@contract("HOST.explicit-compaction-is-native", rules=["explicit-compaction"])
async def test_native(host: Host, official: Provider) -> None:
    """`/compact` and a plugin's request each have Codex compact the bound thread."""
    for asker in ASKERS:
        chat, thread = await begun(host, official)

        await chat.compact(asker)

        assert host.tap.seen(COMPACT_START, thread=thread), f"A {asker}'s request sent no {COMPACT_START}."
        await chat.turn("ASK-2")
        assert official.last_context.of_kind("compaction"), "The next turn did not use the compacted thread."
        assert_knows(official, ["ANSWER-1"])


@contract("HOST.compaction-needs-its-completion", rules=["explicit-compaction"])
async def test_completion(host: Host, official: Provider) -> None:
    """A compaction succeeds only once the matching `contextCompaction` item has completed."""
    chat, _ = await begun(host, official)
    await chat.compact()

    missing = host.tap.drop("item/completed", item=COMPACTION_ITEM)
    without = await chat.try_compact()
    missing.lift()
    other = host.tap.alter("item/completed", lambda sent: sent.item.update(id="other"), item=COMPACTION_ITEM)
    mismatched = await chat.try_compact()

    assert not without.ok, "The host reported success, though the compaction item never completed."
    assert not mismatched.ok, "The host took another item's completion for that of its compaction."
    assert missing.met and other.met, "The host gave up before Codex had compacted."


@contract("HOST.failed-turn-fails-compaction", rules=["explicit-compaction"])
async def test_failed_turn(host: Host, official: Provider) -> None:
    """A compaction that the provider rejects, or that Codex refuses to start, is reported as failed."""
    chat, _ = await begun(host, official)

    official.will_compact(refuse(400).always())
    rejected = await chat.try_compact()
    refusal = host.tap.refuse(COMPACT_START)
    refused = await chat.try_compact()

    assert any(request.purpose == "compaction" for request in official.requests), "Codex never compacted."
    assert not rejected.ok, "The host reported success, though the compaction turn had failed."
    assert refusal.met and not refused.ok, f"The host did not report that Codex had refused {COMPACT_START}."


@contract("HOST.closed-client-fails-compaction", rules=["explicit-compaction"])
async def test_closed_client(host: Host, official: Provider) -> None:
    """A compaction during which the connection to Codex closes is reported as failed."""
    chat, _ = await begun(host, official)
    official.will_compact(compaction().held(gate := Gate(None)))
    operation = host.meanwhile(chat.try_compact())
    await host.reaches(gate, operation)

    await host.lose_app_server()

    assert not (await operation).ok, "The host reported success, though the connection had closed."


@contract("HOST.cancelling-fails-compaction", rules=["explicit-compaction"])
async def test_cancelled(host: Host, official: Provider) -> None:
    """Cancelling a compaction interrupts its turn, and is reported as a failure."""
    chat, thread = await begun(host, official)
    official.will_compact(compaction().held(gate := Gate(None)))
    operation = host.meanwhile(chat.try_compact("user"))
    await host.reaches(gate, operation)

    await chat.cancel()

    assert not (await operation).ok, "The host reported success for a cancelled compaction."
    await host.tap.wait_for("turn/interrupt", thread=thread)
