import asyncio
import shutil
import sqlite3
import tracemalloc

import pytest

from codex_compat_reference.gateway import rollout
from codex_compat_reference.gateway.config import Limits
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.rollout_files import zstd
from codex_compat_upstream.replies import recall, say, think
from tests.reference_gateway.codex_files import CodexThread, message

TRIGGER = {"type": "compaction_trigger"}
HISTORY = ("ASK-1", "TOOL-1", "ANSWER-1", "ASK-2")


@pytest.fixture
async def thread(bench):
    await bench.switch("relay")
    thread = CodexThread(bench.home).begin()
    thread.turn("ASK-1", "ANSWER-1", "TOOL-1")
    return thread


async def test_a_recorded_source_replaces_its_seal_after_a_restart(bench):
    old, new = bench.user("OLD-RULES-1", "developer"), bench.user("NEW-RULES-1", "developer")
    seal = await bench.compact(old, "ASK-1", message("assistant", "ANSWER-1"))
    await bench.ask(new, "ASK-1", seal, "ASK-2")
    assert seal in bench.official.last_request.items
    await bench.restart()
    await bench.switch("relay")
    await bench.ask(new, "ASK-1", seal, "ASK-2")
    assert bench.relay.last_context.markers == ("NEW-RULES-1", "ASK-1", "ANSWER-1", "ASK-2")
    assert (await bench.ask(seal, "ASK-2", thread="another")).code == "compaction_unmatched"


async def test_the_compact_route_and_nested_seals_give_the_history_once(bench):
    body = bench.body("ASK-1", message("assistant", "ANSWER-1"))
    del body["stream"], body["store"]
    kept = (await bench.call("POST", "/v1/responses/compact", json=body)).json["output"]
    seal = await bench.compact(*kept, "ASK-2", message("assistant", "ANSWER-2"))
    await bench.switch("relay")
    await bench.ask("ASK-1", "ASK-2", seal, "ASK-3")
    assert bench.relay.last_context.markers == ("ASK-1", "ANSWER-1", "ASK-2", "ANSWER-2", "ASK-3")


async def test_a_compaction_at_the_end_of_a_chain_is_recorded_whole(bench):
    bench.official.will(say("ANSWER-1"))
    async with bench.socket() as socket:
        done = await bench.frame(socket, "ASK-1")
        done = await bench.frame(socket, TRIGGER, previous_response_id=done["response"]["id"])
        await bench.switch("relay")
        await bench.frame(socket, "ASK-1", *done["response"]["output"], "ASK-2")
    assert bench.relay.last_context.markers == ("ASK-1", "ANSWER-1", "ASK-2")


async def test_only_foreign_reasoning_is_removed(bench):
    bench.official.will(think("THOUGHT-1") + say("ANSWER-1"))
    bench.relay.will(think("THOUGHT-2") + say("ANSWER-2"))
    bench.official.settings.reasoning_pairs = bench.relay.settings.reasoning_pairs = True
    items = ["ASK-1", *(await bench.ask("ASK-1")).output, "ASK-2"]
    await bench.switch("relay")
    items += [*(await bench.ask(*items)).output, "ASK-3"]
    await bench.switch("official")
    await bench.ask(*items)
    assert bench.official.last_context.markers == (
        "ASK-1",
        "THOUGHT-1",
        "ANSWER-1",
        "ASK-2",
        "ANSWER-2",
        "ASK-3",
    )


async def test_a_wrong_presumption_is_corrected_on_the_next_attempt(bench, thread):
    await bench.switch("official")
    kept = thread.compact()
    assert (await bench.ask(*kept, "ASK-2", thread=thread.id)).code == "invalid_encrypted_content"
    await bench.ask(*kept, "ASK-2", thread=thread.id)
    assert bench.official.last_context.markers == HISTORY


def compress(thread):
    thread.path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(thread.path.read_bytes()))
    thread.path.unlink()


def archive(thread):
    (thread.home / "archived_sessions").mkdir()
    thread.index(shutil.move(thread.path, thread.home / "archived_sessions"))


def move_index(thread):
    (thread.home / "odd ?#% name").mkdir()
    shutil.move(thread.home / "state_5.sqlite", thread.home / "odd ?#% name")
    (thread.home / "config.toml").write_text(f'\ufeffsqlite_home = "{thread.home}/odd ?#% name"\r\n')


@pytest.mark.parametrize("change", [compress, archive, move_index])
async def test_native_history_is_found_where_codex_moves_it(bench, thread, change):
    thread.write(
        "response_item", {"type": "function_call", "call_id": "cut-off", "name": "f", "arguments": ""}
    )
    kept = thread.compact()
    thread.turn("LATER-1", "LATER-2")
    change(thread)
    await bench.ask(*kept, "ASK-2", thread=thread.id)
    assert bench.relay.last_context.markers == HISTORY


async def test_a_local_compaction_and_a_rollback_are_honoured(bench):
    await bench.switch("relay")
    thread = CodexThread(bench.home, legacy=True).begin()
    thread.turn("ASK-1", "ANSWER-1")
    thread.history = [thread.history[0], message("user", "SUMMARY-1")]
    thread.write("compacted", {"message": "SUMMARY-1", "replacement_history": thread.history})
    thread.turn("UNDONE-1", "UNDONE-2")
    thread.write("event_msg", {"type": "thread_rolled_back", "num_turns": 1})
    del thread.history[-2:]
    await bench.ask(*thread.compact(), "ASK-2", thread=thread.id)
    assert bench.relay.last_context.markers == ("ASK-1", "SUMMARY-1", "ASK-2")


@pytest.mark.parametrize("relation", ["forked_from_thread_id", "parent_thread_id"])
async def test_a_thread_that_inherited_a_seal_gets_the_history_from_its_parent(bench, thread, relation):
    kept = thread.compact()
    child = CodexThread(bench.home).begin()
    child.write("compacted", {"message": "", "replacement_history": kept})
    child.history = kept[:-1]
    child.turn("ASK-2", "ANSWER-2")
    own = child.compact()
    assert (await bench.ask(*own, "ASK-3", thread=child.id)).code == "history_prefix_missing"

    metadata = {"thread_id": child.id, "x-codex-turn-metadata": f'{{"{relation}": "{thread.id}"}}'}
    await bench.ask(*own, "ASK-3", client_metadata=metadata)
    assert bench.relay.last_context.markers == (*HISTORY, "ANSWER-2", "ASK-3")


def link_out(thread):
    outside = shutil.move(thread.path, thread.home.parent)
    thread.path.symlink_to(outside)


def drop_line(thread):
    lines = thread.path.read_bytes().splitlines(keepends=True)
    thread.path.write_bytes(b"".join(lines[:-2] + lines[-1:]))


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (link_out, "history_path_outside"),
        (lambda thread: thread.index("/a\0b"), "history_unreadable"),
        (lambda thread: thread.index(CodexThread(thread.home).begin().path), "history_conflict"),
        (lambda thread: thread.path.write_bytes(thread.path.read_bytes() + b'{"type'), "history_incomplete"),
        (drop_line, "history_prefix_missing"),
        (lambda thread: thread.path.unlink(), "history_prefix_missing"),
        (lambda thread: (thread.home / "state_5.sqlite").write_text("x" * 999), "history_unreadable"),
    ],
)
async def test_damaged_history_is_refused_before_forwarding(bench, thread, damage, code):
    kept = thread.compact()
    damage(thread)
    answer = await bench.ask(*kept, "ASK-2", thread=thread.id)
    async with bench.socket() as socket:
        frame = await bench.frame(socket, *kept, "ASK-2", thread=thread.id)
    assert (answer.status, answer.code) == (frame["status"], frame["error"]["code"]) == (400, code)
    assert not bench.relay.requests


@pytest.mark.parametrize(
    ("limit", "code"),
    [("history_bytes", "history_too_large"), ("context_bytes", "restored_context_too_large")],
)
async def test_limits(bench, thread, limit, code):
    thread.turn("x" * 5000, "y" * 5000)
    kept = thread.compact()
    await bench.restart(limits={limit: 10_000})
    assert (await bench.ask(*kept, "ASK-2", thread=thread.id)).code == code


def test_a_file_that_keeps_changing_asks_for_a_retry(tmp_path, monkeypatch):
    thread = CodexThread(tmp_path).begin()
    thread.turn("ASK-1", "ANSWER-1")
    seal = thread.compact()[-1]["encrypted_content"]
    with monkeypatch.context() as patch:
        patch.setattr(rollout, "_check_nothing_is_missing", lambda *_: thread.write("event_msg", {}))
        with pytest.raises(Refusal, match="Retry"):
            rollout.native_source(tmp_path, thread.id, seal, Limits())
    assert rollout.native_source(tmp_path, thread.id, seal, Limits()) == thread.history


@pytest.mark.parametrize("kind", ["event_msg", "response_item"])
def test_a_large_rollout_is_never_held_in_memory(tmp_path, kind):
    thread = CodexThread(tmp_path).begin()
    thread.turn("ASK-1", "ANSWER-1")
    for _ in range(60):
        thread.write(kind, message("assistant", "x" * 10**6))
    seal = thread.compact()[-1]["encrypted_content"]
    tracemalloc.start()
    try:
        outcome = rollout.native_source(tmp_path, thread.id, seal, Limits())
    except Refusal as refusal:
        outcome = refusal.code
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome == (thread.history if kind == "event_msg" else "restored_context_too_large")
    assert peak < 16 * 2**20


async def test_the_store_is_private_and_drops_the_oldest_sources(bench):
    await bench.restart(limits={"store_bytes": 25_000})
    seals = [await bench.compact("x" * 10_000, message("assistant", f"ANSWER-{n}")) for n in range(3)]
    await bench.switch("relay")
    assert [(await bench.ask(seal, "ASK-2")).status for seal in seals] == [400, 200, 200]
    state = bench.folder / "state"
    assert not any(path.stat().st_mode & 0o077 for path in (state, *state.iterdir()))


async def test_a_full_disk_fails_the_compaction_and_withholds_its_seal(bench):
    database: sqlite3.Connection = bench.gateway.store._db
    database.execute("PRAGMA max_page_count = 12")
    answer = await bench.ask("x" * 200_000, TRIGGER)
    assert not answer.output
    assert "disk is full" in answer.events[-1]["response"]["error"]["message"]
    async with bench.socket() as socket:
        assert "disk is full" in (await bench.frame(socket, "x" * 200_000, TRIGGER))["error"]["message"]


async def test_200_threads_never_cross_while_the_provider_switches(bench):
    bench.official.will(recall().always())
    bench.relay.will(recall().always())

    async def converse(n):
        ask, answer, thread = f"ASK-{n}", message("assistant", f"ANSWER-{n}"), f"thread-{n}"
        seal = await bench.compact(ask, answer, thread=thread)
        await bench.switch(["official", "relay"][n % 2])
        if n % 3:
            (reply,) = (await bench.ask(ask, seal, f"NEXT-{n}", thread=thread)).output
        else:
            async with bench.socket() as socket:
                (reply,) = (await bench.frame(socket, ask, seal, f"NEXT-{n}", thread=thread))["response"][
                    "output"
                ]
        assert reply["content"][0]["text"].split(": ")[1] == f"ASK-{n} ANSWER-{n} NEXT-{n}"

    await asyncio.gather(*map(converse, range(200)))
    assert bench.official.last_request and bench.relay.last_request
