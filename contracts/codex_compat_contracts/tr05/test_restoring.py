"""Replacing a seal that the current provider cannot read with the conversation behind it."""

from codex_compat.api import (
    Codex,
    CodexThread,
    Gateway,
    Provider,
    Scenario,
    Scripted,
    Snapshot,
    assert_knows,
    contract,
    expect,
    message,
    premise,
    say,
    think,
)
from codex_compat_contracts.restore_stories import (
    RESTORED,
    assert_history,
    capture,
    continue_on_relay,
    conversation,
    exchange,
    native_thread,
)
from codex_compat_contracts.stories import assert_tool_ran_once, compacted_turn


@contract("TR05.native-compaction", needs=["restore"], rules=["R3", "R6", "R12"])
async def test_native_compaction(codex: Codex, scenario: Scenario, snapshot: Snapshot) -> None:
    """A thread compacted before the gateway existed continues on a relay with its exact history.

    Each tool call comes back with its result, and no tool runs again.
    """
    thread = await native_thread(scenario)

    context = await continue_on_relay(scenario, thread)

    assert context == snapshot
    assert_tool_ran_once(thread)


@contract("TR05.gateway-compaction", needs=["restore"], rules=["R2"])
async def test_gateway_compaction(
    codex: Codex,
    gateway: Gateway,
    official: Provider,
    relay: Provider,
    scenario: Scenario,
    snapshot: Snapshot,
) -> None:
    """A compaction that the gateway saw is replaced by its source, once, under the newest instructions only."""
    thread = await codex.start_thread(via=gateway)
    await tell(thread, "RULES-1")
    await compacted_turn(thread, official)
    with premise():
        expect(
            "RULES-1" in official.requests[-1].context.markers,
            "history-lost",
            "The old instructions were not in the source.",
            place="instructions",
            sent="RULES-1",
        )

    await tell(thread, "RULES-2")
    await gateway.switch_to(relay)
    await exchange(scenario, thread, 2)

    if relay.bridged:
        # Late instructions may come in the user's name there.
        said = tuple(marker for marker in relay.last_context.markers if not marker.startswith("RULES"))
        expect(
            said == RESTORED,
            "history-wrong",
            f"The model saw {said}.",
            sent=" ".join(RESTORED),
            arrived=" ".join(said),
        )
    else:
        assert conversation(relay.last_context) == snapshot
    assert_only_newest_rules(relay)


@contract("TR05.source-survives-restart", needs=["restore"], rules=["R2"])
async def test_source_survives_restart(
    scripted: Scripted, gateway: Gateway, official: Provider, relay: Provider
) -> None:
    """The gateway restores from its own record after a restart, for a thread that is not in Codex's store."""
    thread = await scripted.start_thread(via=gateway)
    thread.instructions = "RULES-1"
    await compacted_turn(thread, official)

    await gateway.restart()
    await gateway.switch_to(relay)
    thread.instructions = "RULES-2"
    await thread.turn("ASK-2")

    assert_history(relay.last_context, RESTORED)
    assert_only_newest_rules(relay)


@contract("TR05.old-instructions-stay-out", needs=["restore"], transports=["http"], rules=["R2"])
async def test_old_instructions_stay_out(
    codex: Codex, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """Restoring from Codex's files brings back no developer message and no AGENTS.md text that was replaced."""
    (rules := scenario.folder / "project" / "AGENTS.md").parent.mkdir()
    rules.write_text("RULES-0")
    thread = await codex.start_thread(via=official, cwd=str(rules.parent))
    await tell(thread, "RULES-1")
    official.will(say("ANSWER-1"))
    await thread.turn("ASK-1")
    rules.write_text("RULES-2")
    await thread.resume()
    await thread.compact()

    await continue_on_relay(scenario, thread)

    assert_knows(relay, ["ASK-1", "ANSWER-1"])
    assert_only_newest_rules(relay)


@contract("TR05.record-builds-on-native-history", needs=["restore"], transports=["http"], rules=["R3"])
async def test_record_builds_on_native_history(
    codex: Codex, gateway: Gateway, scenario: Scenario, snapshot: Snapshot
) -> None:
    """Where the gateway's record starts at an older seal, the part before it comes from Codex's store."""
    thread = await native_thread(scenario)
    await thread.resume(via=gateway)
    with premise():
        await exchange(scenario, thread, 2)
        await thread.compact()

    assert await continue_on_relay(scenario, thread, 3) == snapshot


@contract("TR05.nothing-later-leaks", needs=["restore"], transports=["http"], rules=["R7"])
async def test_nothing_later_leaks(codex: Codex, scenario: Scenario) -> None:
    """An earlier seal restores the history up to that point, and nothing that came after it."""
    thread = await native_thread(scenario)
    at_first_seal = await capture(scenario, thread)
    await exchange(scenario, thread, 3)
    await thread.compact()
    await codex.quit()

    await at_first_seal.assert_restored("a later compaction in the same file")


@contract("TR05.native-files-untouched", needs=["restore"], rules=["R5"])
async def test_native_files_untouched(codex: Codex, gateway: Gateway, scenario: Scenario) -> None:
    """Restoring changes only the outgoing copy: the rollout, the index row and auth.json keep every byte."""
    request = await capture(scenario, await native_thread(scenario))
    if not (login := gateway.codex_home / "auth.json").exists():
        login.write_text('{ "auth_mode": "apikey",\n  "OPENAI_API_KEY": "synthetic" }\n')
    before = request.thread.native.files()

    with premise():
        await request.assert_restored()

    after = request.thread.native.files()
    changed = sorted(name for name in before | after if before.get(name) != after.get(name))
    expect(
        not changed,
        "native-files-changed",
        f"Restoring changed Codex's own files.\n{', '.join(changed)}",
        arrived=", ".join(changed),
    )


@contract("TR05.foreign-reasoning-is-removed", protocol="only-responses", needs=["restore"], rules=["R2"])
async def test_foreign_reasoning_is_removed(
    scripted: Scripted, gateway: Gateway, official: Provider, relay: Provider
) -> None:
    """Reasoning that another provider sealed is left out, and the provider's own still reaches it.

    Nearly every real turn has some, so without this no thread could move at all.
    """
    official.will(think("THOUGHT-1") + say("ANSWER-1"))
    relay.will(think("THOUGHT-2") + say("ANSWER-2"))
    thread = await scripted.start_thread(via=gateway)
    with premise():
        await thread.turn("ASK-1")

    await gateway.switch_to(relay)
    await thread.turn("ASK-2")
    await thread.resume()
    await thread.turn("ASK-3")

    assert_history(relay.last_context, ("ASK-1", "ANSWER-1", "ASK-2", "THOUGHT-2", "ANSWER-2", "ASK-3"))


async def tell(thread: CodexThread, rules: str) -> None:
    """Add a developer message, as Codex does when a setting changes."""
    await thread.request("thread/inject_items", items=[message("developer", rules)])


def assert_only_newest_rules(provider: Provider) -> None:
    rules = sorted({marker for marker in provider.last_context.markers if marker.startswith("RULES")})
    expect(
        rules == ["RULES-2"],
        "history-wrong" if "RULES-2" in rules else "history-lost",
        f"The model should see only the newest instructions, RULES-2, but saw {rules}.",
        place="old instructions" if "RULES-2" in rules else "instructions",
        sent="RULES-2",
        arrived=" ".join(rules),
    )
