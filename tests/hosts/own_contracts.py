"""Stories for what the reference host does beyond the rules. test_with_codex.py plays them as a user's contracts."""

import asyncio
import contextlib
import sqlite3
from pathlib import Path

from codex_compat.api import Gate, assert_knows, call_tool, compaction, contract, refuse, run_tool, say
from codex_compat.hosts.api import OVERFULL_TOKENS, HostUser


@contract("OWN.plan-is-there-after-a-compaction-in-mid-turn")
async def test_plan(host, official):
    """The request right after an automatic compaction has the active plan, and the turn has one answer."""
    chat = await host.conversation()
    official.will(host.driver.plan_call("PLAN-1"), say("ANSWER-1"))
    await chat.turn("ASK-1")
    earlier = len(official.requests)
    official.will(run_tool(printing="TOOL-2").using(OVERFULL_TOKENS), say("ANSWER-2"))

    outcome = await chat.try_turn("ASK-2")

    assert [request.purpose for request in official.requests[earlier:]] == ["turn", "compaction", "turn"]
    assert "PLAN-1" in official.last_context.instructions
    assert outcome.text.strip() == "ANSWER-2"
    assert [entry.text for entry in await chat.saved("assistant")] == ["ANSWER-1", "ANSWER-2"]


@contract("OWN.cancelled-command-is-mirrored")
async def test_cancelled_command(host, official):
    """A shell call that a cancel cuts short is in the mirror, and in the next bootstrap projection."""
    await host.set_up(engine="bootstrap")
    chat = await host.conversation()
    official.will(call_tool("exec_command", {"cmd": "sleep 5; true ARGUMENT-1", "login": False}))
    turn = host.meanwhile(chat.try_turn("ASK-1"))
    await host.during(turn, host.tap.wait_for("item/started", item="commandExecution"))

    await chat.cancel()

    assert not (await turn).ok
    call = await chat.entry("tool call", "ARGUMENT-1")
    await host.driver.change_epoch(chat.key)
    await chat.turn("ASK-2")
    assert any(call.call_id in entry.text for entry in official.last_context.entries)


@contract("OWN.lease-outlasts-a-reload")
async def test_lease(host, official):
    """A compaction keeps its connection when the settings name another app-server, and loses it afterwards."""
    chat, other = await host.conversation(), await host.conversation()
    await chat.turn("ASK-1")
    official.will_compact(compaction().held(gate := Gate(None)))
    compacting = host.meanwhile(chat.try_compact())
    await host.reaches(gate, compacting)
    first = host.tap.turn_with("ASK-1").link

    await host.set_up(native_token_limit=300_000)
    await other.turn("ASK-2")
    gate.release()

    assert host.tap.turn_with("ASK-2").link is not first
    assert (await compacting).ok
    since = host.tap.now()
    await other.turn("ASK-3")
    assert (await host.tap.wait_for("closed", after=since)).link is first


@contract("OWN.long-instructions-reach-an-incognito-thread")
async def test_long_instructions(host, official):
    """Codex cuts a long piece of additional context, so the host gives it several."""
    chat = await host.conversation("incognito")
    await chat.turn("ASK-1")
    await chat.instruct("汉" * 9000)
    await chat.turn("ASK-2")
    await chat.compact()

    await chat.turn("ASK-3")

    assert official.last_context.instructions.count("汉") >= 9000


@contract("OWN.released-mirror-goes-on")
async def test_released_mirror(host, official):
    """The state that release 0.1.0 wrote opens whole, and its conversation goes on."""
    await host.set_up()
    folder = host.driver.subject.state / "host"
    for file in await asyncio.to_thread(list, folder.iterdir()):
        file.unlink()
    with contextlib.closing(sqlite3.connect(folder / "mirror.sqlite")) as old:
        old.executescript(Path(__file__).with_name("released_mirror.sql").read_text())
        [(key,)] = old.execute("SELECT key FROM conversations")
        [(other_branch,)] = old.execute("SELECT id FROM entries WHERE text = 'ANSWER-2'")
    await host.crash_and_restart()
    driver = host.driver

    kinds = [entry.kind for entry in await driver.history(key, reasoning=True)]
    assert kinds[:8] == [
        *("branch summary", "user", "thinking", "tool call", "tool result", "assistant", "user", "assistant")
    ]
    assert await driver.native_compactions(key) == ["started", "failed"]
    assert (await driver.send(key, "ASK-4")).ok
    assert_knows(official, ["SUMMARY-1", "ASK-1", "ANSWER-1", "ASK-3", "ANSWER-3"])
    assert official.last_request.body["service_tier"] == "priority"
    assert (await driver.switch_branch(key, str(other_branch))).ok
    assert (await driver.send(key, "ASK-5")).ok
    assert_knows(official, ["ANSWER-1", "ANSWER-2"])


@contract("OWN.new-instructions-outlast-a-compaction-before-the-turn")
async def test_late_instructions(host):
    """Codex compacts an overfull thread before the turn, which would drop instructions that were injected."""
    user = HostUser(host)
    await user.ask("error of size")
    await user.instruct()
    await user.ask()
    await user.compact()
    await user.ask()


@contract("OWN.config-applies-after-a-failed-turn")
async def test_config_after_failure(host, official):
    """Codex ignores the config of a resume while a thread's last turn has failed, unless the host unloads it."""
    chat = await host.conversation()
    official.will(say("ANSWER-1"), refuse(400, "invalid_value"))
    thread = await chat.turn("ASK-1")
    assert not (await chat.try_turn("ASK-2")).ok
    await chat.set_speed("ultrafast")
    official.will(run_tool(printing="TOOL-3").using(260_000), say("ANSWER-3"))

    assert await chat.turn("ASK-3") == thread

    assert official.last_context.of_kind("compaction")


@contract("OWN.isolated-turn-leaves-an-incognito-thread-whole")
async def test_isolated_in_incognito(host, official):
    """The turn after an isolated one runs on the same ephemeral thread, and has its shell again."""
    chat = await host.conversation("incognito")
    thread = await chat.turn("ASK-1")
    assert "exec_command" in str(official.last_request.body)
    await chat.isolated_turn("ASK-2")
    assert "exec_command" not in str(official.last_request.body)
    official.will(run_tool(printing="TOOL-3"), say("ANSWER-3"))

    assert await chat.turn("ASK-3") == thread

    await chat.entry("tool result", "TOOL-3")


@contract("OWN.side-question-compacts-only-its-fork")
async def test_side_question_under_pressure(host, official):
    """The invariants ask for no record of a compaction that the conversation's thread never had."""
    user = HostUser(host)
    await user.ask()

    await user.ask_as("side question", "token pressure")

    assert any(request.purpose == "compaction" for request in official.requests)
    await user.ask()
    assert not official.last_context.of_kind("compaction")
