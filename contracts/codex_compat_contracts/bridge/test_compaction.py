"""Neither other protocol has seals, so a compaction is a summary that the model writes."""

from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Scenario,
    assert_knows,
    contract,
    premise,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.bridge.stories import HTTP, LOCAL_COMPACTION, bridged_provider, codex_thread
from codex_compat_contracts.catalog_stories import record_of_shape
from codex_compat_contracts.restore_stories import RESTORED, exchange
from codex_compat_contracts.stories import (
    HISTORY,
    answered_turn,
    assert_answered,
    assert_compacted_once,
    first_turn,
)


@contract("BRIDGE.compaction-in-a-tool-loop", protocol="bridged", transports=HTTP, rules=["B10"])
async def test_compaction_in_a_tool_loop(codex: Codex, scenario: Scenario) -> None:
    """A thinking model's thread is summarised amid its calls, and goes on with its history.

    That request has calls and signed thoughts but no tools, and still the options for tools.
    """
    await bridged_provider(scenario)
    config = await record_of_shape(scenario, lite=False) | {"model_auto_compact_token_limit": 50_000}
    thread, provider = await codex_thread(scenario, config=config | LOCAL_COMPACTION)
    await first_turn(thread, provider)
    provider.will((think("THOUGHT-1") + run_tool(printing="TOOL-2")).using(60_000), say("ANSWER-2"))

    turn = await thread.turn("ASK-2")

    with premise():
        assert_compacted_once(turn)
    assert_answered(turn, "ANSWER-2")
    assert_knows(provider, [*HISTORY, "ASK-2", "TOOL-2"])


@contract("BRIDGE.remote-compaction", protocol="bridged-compaction", transports=HTTP, rules=["B10"])
async def test_remote_compaction(codex: Codex, scenario: Scenario) -> None:
    """A bridge that declares remote compaction answers `compaction_trigger` with one item, which holds the history."""
    thread, provider = await codex_thread(scenario, config={"model_providers.compat.name": "OpenAI"})
    await first_turn(thread, provider)

    await thread.compact()
    await thread.resume()
    await answered_turn(thread, provider, 2)

    assert_knows(provider, [*HISTORY, "ASK-2"])


@contract("BRIDGE.there-and-back", protocol="mixed", needs=["restore"], rules=["B11"])
async def test_there_and_back(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """A thread compacted on the official provider thinks and runs a tool on a relay of another protocol, and goes back.

    Each side refuses the other's seals, signatures and ids.
    """
    thread = await codex.start_thread(via=official)
    official.will(think("THOUGHT-1") + run_tool(printing="TOOL-1"), say("ANSWER-1"))
    await thread.turn("ASK-1")
    await thread.compact()

    await gateway.switch_to(relay)
    await thread.resume(via=gateway)
    relay.will(think("THOUGHT-2") + run_tool(printing="TOOL-2"), think("THOUGHT-3") + say("ANSWER-2"))
    assert_answered(await thread.turn("ASK-2"), "ANSWER-2")
    assert_knows(relay, [*RESTORED, "TOOL-2"])

    await gateway.switch_to(official)
    await exchange(scenario, thread, 3)
    assert_knows(official, [*RESTORED, "TOOL-2", "ANSWER-2", "ASK-3"])
