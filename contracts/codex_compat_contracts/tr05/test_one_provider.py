from codex_compat.api import (
    Client,
    Codex,
    Gateway,
    Provider,
    Snapshot,
    assert_knows,
    contract,
    expect,
    premise,
    run_tool,
    say,
)
from codex_compat_contracts.stories import (
    HISTORY,
    LARGE_SEAL_BYTES,
    assert_answered,
    assert_compacted_once,
    compacted_turn,
    first_turn,
)

COMPACT_EARLY = {"model_auto_compact_token_limit": 50_000}


@contract("TR05.manual-compaction", rules=["G3"])
async def test_manual_compaction(client: Client, gateway: Gateway, official: Provider) -> None:
    """A thread can be compacted on request, and the model still knows its history afterwards.

    A thread that cannot compact ends for good when it fills the window.
    """
    thread = await client.start_thread(via=gateway)
    await first_turn(thread, official)

    await thread.compact()
    await thread.turn("ASK-2")

    assert_knows(official, [*HISTORY, "ASK-2"])


@contract("TR05.automatic-compaction", rules=["G3"])
async def test_automatic_compaction(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """High usage makes Codex compact before the next turn, and the model still knows the history afterwards."""
    official.will(run_tool(printing="TOOL-1"), say("ANSWER-1").using(60_000), say("ANSWER-2"))
    thread = await codex.start_thread(via=gateway, config=COMPACT_EARLY)
    with premise():
        first = await thread.turn("ASK-1")

    second = await thread.turn("ASK-2")

    assert_compacted_once(first, second)
    assert_answered(second, "ANSWER-2")
    assert_knows(official, [*HISTORY, "ASK-2"])


@contract("TR05.own-seal-untouched", protocol="responses", rules=["R1"])
async def test_own_seal_untouched(
    codex: Codex, gateway: Gateway, official: Provider, snapshot: Snapshot
) -> None:
    """A seal from before the gateway existed goes back to its issuer untouched, id included."""
    official.settings.seal_bytes = LARGE_SEAL_BYTES
    thread = await codex.start_thread(via=official)
    await compacted_turn(thread, official)
    [issued] = official.requests[-1].output

    await thread.resume(via=gateway)
    await thread.turn("ASK-2")

    assert_knows(official, [*HISTORY, "ASK-2"])
    assert official.last_context == snapshot
    [returned] = (item for item in official.last_request.items if item.get("type") == "compaction")
    for field in ("id", "encrypted_content"):
        expect(
            returned.get(field) == issued[field],
            "changed",
            f"The seal came back to its issuer without its own {field}.",
            place=f"the {field} of a seal",
            sent=issued[field],
            arrived=returned.get(field),
        )
