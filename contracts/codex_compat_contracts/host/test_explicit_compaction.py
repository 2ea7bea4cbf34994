from typing import Literal

from codex_compat.api import Gate, Provider, compaction, contract, expect, refuse
from codex_compat.hosts.api import COMPACT_START, COMPACTION_ITEM, Host
from codex_compat_contracts.host.stories import assert_remembers, begun, reached

ASKERS: tuple[Literal["user", "plugin"], ...] = ("user", "plugin")


@contract("HOST.explicit-compaction-is-native", rules=["explicit-compaction"])
async def test_native(host: Host, official: Provider) -> None:
    """`/compact` and a plugin's request each have Codex compact the bound thread."""
    for asker in ASKERS:
        chat, thread = await begun(host, official)

        await chat.compact(asker)

        expect(
            host.tap.seen(COMPACT_START, thread=thread),
            "compaction-skipped",
            f"A {asker}'s request sent no {COMPACT_START}.",
            place="on request",
        )
        await chat.turn("ASK-2")
        expect(
            official.last_context.of_kind("compaction"),
            "thread-replaced",
            "The next turn did not use the compacted thread.",
            place="after a compaction",
        )
        assert_remembers(official, ["ANSWER-1"])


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

    expect(
        not without.ok,
        "failure-hidden",
        "The host reported success, though the compaction item never completed.",
        place="a compaction",
    )
    expect(
        not mismatched.ok,
        "failure-hidden",
        "The host took another item's completion for that of its compaction.",
        place="a compaction",
    )
    reached(missing.met and other.met, "The host gave up before Codex had compacted.")


@contract("HOST.failed-turn-fails-compaction", rules=["explicit-compaction"])
async def test_failed_turn(host: Host, official: Provider) -> None:
    """A compaction that the provider rejects, or that Codex refuses to start, is reported as failed."""
    chat, _ = await begun(host, official)

    official.will_compact(refuse(400).always())
    rejected = await chat.try_compact()
    refusal = host.tap.refuse(COMPACT_START)
    refused = await chat.try_compact()

    reached(any(request.purpose == "compaction" for request in official.requests), "Codex never compacted.")
    expect(
        not rejected.ok,
        "failure-hidden",
        "The host reported success, though the compaction turn had failed.",
        place="a compaction",
    )
    expect(
        refusal.met and not refused.ok,
        "failure-hidden",
        f"The host did not report that Codex had refused {COMPACT_START}.",
        place="a compaction",
    )


@contract("HOST.closed-client-fails-compaction", rules=["explicit-compaction"])
async def test_closed_client(host: Host, official: Provider) -> None:
    """A compaction during which the connection to Codex closes is reported as failed."""
    chat, _ = await begun(host, official)
    official.will_compact(compaction().held(gate := Gate(None)))
    operation = host.meanwhile(chat.try_compact())
    await host.reaches(gate, operation)

    await host.lose_app_server()

    expect(
        not (await operation).ok,
        "failure-hidden",
        "The host reported success, though the connection had closed.",
        place="a compaction",
    )


@contract("HOST.cancelling-fails-compaction", rules=["explicit-compaction"])
async def test_cancelled(host: Host, official: Provider) -> None:
    """Cancelling a compaction interrupts its turn, and is reported as a failure."""
    chat, thread = await begun(host, official)
    official.will_compact(compaction().held(gate := Gate(None)))
    operation = host.meanwhile(chat.try_compact("user"))
    await host.reaches(gate, operation)

    await chat.cancel()

    expect(
        not (await operation).ok,
        "failure-hidden",
        "The host reported success for a cancelled compaction.",
        place="a compaction",
    )
    await host.tap.wait_for("turn/interrupt", thread=thread)
