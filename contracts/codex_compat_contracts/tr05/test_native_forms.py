"""The forms that Codex's own history takes. In each, exactly the true prefix comes back."""

from codex_compat.api import (
    PIXEL,
    Codex,
    Gateway,
    HarnessError,
    Provider,
    Scenario,
    Snapshot,
    as_rollout,
    compress_like_codex,
    contract,
    emit,
    expect,
    run_tool,
    say,
)
from codex_compat_contracts.restore_stories import (
    RESTORED,
    assert_history,
    capture,
    continue_on_relay,
    exchange,
    is_compaction,
    native_thread,
)
from codex_compat_contracts.stories import first_turn


@contract("TR05.multiple-checkpoints", needs=["restore"], rules=["R7", "R8"])
async def test_multiple_checkpoints(codex: Codex, scenario: Scenario, snapshot: Snapshot) -> None:
    """After two compactions the whole prefix comes back. With its start missing, the rest is not passed off."""
    thread = await native_thread(scenario)
    await exchange(scenario, thread, 2)
    await thread.compact()
    request = await capture(scenario, thread, 3)
    lines, first = thread.native.lines(), thread.native.position(is_compaction)

    with thread.native.holding(as_rollout([lines[0], *lines[first:]])):
        await request.assert_refused("the turns before the first compaction missing")

    assert await request.restored() == snapshot


@contract("TR05.legacy-history", needs=["restore"], transports=["http"], rules=["R3"])
async def test_legacy_history(codex: Codex, scenario: Scenario) -> None:
    """History in the older, unnumbered format is restored too, and a missing prefix is noticed there as well."""
    thread = await native_thread(scenario, historyMode="legacy")
    await exchange(scenario, thread, 2)
    await thread.compact()
    request = await capture(scenario, thread, 3)
    lines, first = thread.native.lines(), thread.native.position(is_compaction)
    if "ordinal" in lines[0]:
        raise HarnessError("This Codex no longer writes legacy history.")

    with thread.native.holding(as_rollout([lines[0], *lines[first:]])):
        await request.assert_refused("the turns before the first compaction missing")

    assert_history(await request.restored(), (*RESTORED, "ANSWER-2", "ASK-3"))


@contract("TR05.forked-thread", needs=["restore"], transports=["http"], rules=["R7"])
async def test_forked_thread(codex: Codex, scenario: Scenario, snapshot: Snapshot) -> None:
    """A fork gets its parent's history up to the fork and none from after it, or fails if that file is gone."""
    parent = await native_thread(scenario)
    fork = await parent.fork()
    await exchange(scenario, parent, 9)
    await exchange(scenario, fork, 2)
    await fork.compact()
    request = await capture(scenario, fork, 3)

    with parent.native.holding(None):
        await request.assert_refused("the parent's file missing")

    assert await request.restored() == snapshot


@contract("TR05.reverted-turns-stay-gone", needs=["restore"], transports=["http"], rules=["R7"])
async def test_reverted_turns_stay_gone(
    codex: Codex, official: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """After repeated reverts, the kept turns come back from each file of the chain and the reverted ones do not."""
    thread = await codex.start_thread(via=official)
    await first_turn(thread, official)
    await thread.request("thread/revert", beforeTurnId=(await exchange(scenario, thread, 8)).id)
    await exchange(scenario, thread, 2)
    await thread.request("thread/revert", beforeTurnId=(await exchange(scenario, thread, 9)).id)
    await thread.compact()

    assert await continue_on_relay(scenario, thread, 3) == snapshot


@contract("TR05.archived-history", needs=["restore"], transports=["http"], rules=["R3"])
async def test_archived_history(codex: Codex, scenario: Scenario) -> None:
    """A fork keeps its history when its parent is archived, and when Codex has compressed the parent's file."""
    parent = await native_thread(scenario)
    fork = await parent.fork()
    await parent.request("thread/archive")
    request = await capture(scenario, fork)
    native, path = parent.native, parent.native.path

    await request.assert_restored("the parent archived")
    compressed = compress_like_codex(path.read_bytes())
    await request.assert_restored(
        "the parent's file compressed",
        native.holding(compressed, path.with_suffix(".jsonl.zst")),
        native.holding(None),
    )


@contract("TR05.moved-index", needs=["restore"], transports=["http"], rules=["R3"])
async def test_moved_index(codex: Codex, gateway: Gateway, scenario: Scenario) -> None:
    """The thread is found when `sqlite_home` in config.toml puts Codex's index in another folder."""
    request = await capture(scenario, await native_thread(scenario))
    config = gateway.codex_home / "config.toml"
    settings = config.read_text("utf-8") if config.exists() else ""

    with request.thread.native.index_moved() as folder:
        config.write_text(f"sqlite_home = '{folder}'\n{settings}", "utf-8")
        if not (await request.send()).completed:
            # A gateway may read this setting only when it starts.
            scenario.restart_afterwards()
            await gateway.restart()
        await request.assert_restored("the index moved")


@contract("TR05.images-and-tools-return", needs=["restore"], transports=["http"], rules=["R6"])
async def test_images_and_tools_return(
    codex: Codex, official: Provider, scenario: Scenario, snapshot: Snapshot
) -> None:
    """Images come back in messages and in tool results, and so do both function calls and custom tool calls."""
    shell = {
        "type": "function_call",
        "name": "exec_command",
        "arguments": r"""{"cmd": "printf 'TOOL\\0551'"}""",
    }
    script = f'text("TOOL" + "-2"); image("{PIXEL}");'
    code = {"type": "custom_tool_call", "name": "exec", "input": script}
    official.will(emit(shell | {"call_id": "call_1"}), emit(code | {"call_id": "call_2"}), say("ANSWER-1"))
    thread = await codex.start_thread(via=official)
    await thread.turn("ASK-1", images=[PIXEL])
    await thread.compact()

    context = await continue_on_relay(scenario, thread)

    if scenario.relay.bridged:
        # A result's image may follow it in a message.
        assert_history(context, ("ASK-1", "TOOL-1", "TOOL-2", "ANSWER-1", "ASK-2"))
        images = sum(entry.images for entry in context.entries)
        expect(images == 2, "history-lost", f"Of 2 images, {images} came back.", place="images")
    else:
        assert context == snapshot


@contract("TR05.mid-turn-compaction", needs=["restore"], transports=["http"], rules=["R6"])
async def test_mid_turn_compaction(codex: Codex, official: Provider, scenario: Scenario) -> None:
    """A seal that Codex made by itself between a tool's result and the answer is restored in its place."""
    official.will(run_tool(printing="TOOL-1").using(60_000), say("ANSWER-1"))
    thread = await codex.start_thread(via=official, config={"model_auto_compact_token_limit": 50_000})
    if (await thread.turn("ASK-1")).compactions != 1:
        raise HarnessError("Codex did not compact in the middle of the turn.")

    assert_history(await continue_on_relay(scenario, thread), RESTORED)


@contract("TR05.unanswered-call-stays-out", needs=["restore"], transports=["http"], rules=["R6"])
async def test_unanswered_call_stays_out(codex: Codex, scenario: Scenario) -> None:
    """A call whose result Codex never wrote, as after a crash, does not make the provider refuse the thread."""
    request = await capture(scenario, await native_thread(scenario))
    native = request.thread.native
    lines = [line for line in native.lines() if not str(line["payload"].get("type")).endswith("_call_output")]

    context = await request.restored(
        "a call that has no result", native.holding(as_rollout(lines, renumbered=True))
    )

    assert_history(context, ("ASK-1", "ANSWER-1", "ASK-2"))
