import asyncio
import os

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_compat.api import Gate, message, run_tool, say
from codex_compat.recording.compression import compress_like_codex
from codex_compat_upstream.conversation import markers_in
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.settings import MAX_REQUEST_BYTES

ASK = message("user", "ASK-1")
TOOLS = [{"type": "function", "name": "exec_command"}]


async def test_a_chain_resolves_to_the_whole_context(connect):
    line = await connect("websocket")
    line.provider.will(say("ANSWER-1"))
    warm_up = await line.send(message("developer", "RULES-1"), generate=False)
    first = await line.send(ASK, previous_response_id=warm_up.response["id"])

    await line.send(message("user", "ASK-2"), previous_response_id=first.response["id"])

    assert warm_up.items == []
    assert line.provider.last_context.markers == ("RULES-1", "ASK-1", "ANSWER-1", "ASK-2")
    stale = await line.send(ASK, previous_response_id=first.response["id"])
    assert stale.error["code"] == "previous_response_not_found"


async def test_chains_expire_and_sockets_age(connect):
    line = await connect("websocket")
    first = await line.send(ASK)
    line.provider.expire_chains()
    line.provider.settings.bare_lost_anchor = True

    lost = await line.send(ASK, previous_response_id=first.response["id"])
    line.provider.age_sockets()

    assert (lost.status, lost.error["code"], lost.error["param"]) == (400, None, None)
    assert (await line.send(ASK)).error["code"] == "websocket_connection_limit_reached"


async def test_lanes_are_limited(connect):
    line = await connect("websocket")
    for lane in range(32):
        assert (await line.send(ASK, stream_id=f"lane-{lane}")).completed

    assert (await line.send(ASK, stream_id="one more")).error["code"] == "websocket_stream_limit_reached"


@pytest.mark.parametrize(
    ("last", "tools", "purpose"),
    [
        ("Write a handoff summary.", TOOLS, "summary"),
        ("Summarise this: ASK-1 ANSWER-1", None, "summary"),
        ("Here is a summary: ANSWER-1. Now ASK-2", TOOLS, "turn"),
    ],
)
async def test_a_summary_is_honest_and_takes_no_scripted_reply(line, last, tools, purpose):
    line.provider.will(say("SCRIPTED-1"))

    answer = await line.send(ASK, message("assistant", "ANSWER-1"), message("user", last), tools=tools)

    assert line.provider.requests[-1].purpose == purpose
    expected = ("ASK-1", "ANSWER-1") if purpose == "summary" else ("SCRIPTED-1",)
    assert markers_in(answer.items[0]["content"][0]["text"]) == expected


async def test_a_tool_call_does_not_hold_its_marker(line):
    line.provider.will(run_tool(printing="TOOL-1"))

    assert "TOOL-1" not in str((await line.send(ASK)).events)


@pytest.mark.parametrize("ending", ["cut", "reset", "failed", "incomplete", "error-event"])
async def test_a_broken_reply_never_completes(line, ending):
    line.provider.will(say("ANSWER-1").ended(ending, code="server_error"))

    answer = await line.send(ASK)

    assert not answer.completed
    assert answer.items == []
    assert line.provider.requests[-1].outcome == "broken"


async def test_a_held_reply_learns_that_its_client_left(line):
    line.provider.will(say("ANSWER-1").held(gate := Gate()))
    sending = asyncio.create_task(line.send(ASK))
    await asyncio.wait_for(gate.reached.wait(), 10)

    sending.cancel()
    if line.socket:
        await line.socket.close()

    await asyncio.wait_for(gate.abandoned.wait(), 10)
    assert line.provider.requests[-1].outcome == "abandoned"


async def test_zstd_is_decoded(connect):
    line = await connect()

    assert (await line.send(ASK, compress=True)).completed
    assert line.provider.last_context.markers == ("ASK-1",)


@pytest.mark.parametrize(
    ("data", "encoding", "status"),
    [
        (lambda: compress_like_codex(bytes(MAX_REQUEST_BYTES * 4)), "zstd", 413),
        (lambda: os.urandom(100), "zstd", 400),
        (lambda: b"[" * 100_000 + b"]" * 100_000, "identity", 400),
    ],
)
async def test_bombs_and_garbage_are_refused(connect, data, encoding, status):
    line = await connect()
    headers = {**line.headers, "Content-Encoding": encoding}

    async with line.session.post(f"{line.provider.url}/responses", data=data(), headers=headers) as reply:
        assert reply.status == status


async def test_the_journal_is_bounded(connect):
    line = await connect(journal_exchanges=5, journal_bytes=10_000)
    for _ in range(8):
        await line.send(ASK)
    assert (len(line.provider.exchanges), line.provider.journal.dropped) == (5, 3)

    await line.send(message("user", "x" * 10_000))

    assert len(line.provider.exchanges) == 1


KEYS = st.sampled_from(
    [
        "type",
        "id",
        "role",
        "content",
        "output",
        "call_id",
        "name",
        "tools",
        "text",
        "encrypted_content",
        "namespace",
    ]
)
WORDS = st.sampled_from(
    [
        "message",
        "user",
        "reasoning",
        "compaction",
        "compaction_trigger",
        "function_call",
        "function_call_output",
        "namespace",
        "summary",
    ]
)
JUNK = st.recursive(
    st.none() | st.integers(0, 9) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(
    st.lists(st.dictionaries(KEYS, JUNK, max_size=5), max_size=4),
    st.dictionaries(st.sampled_from(["tools", "instructions", "previous_response_id"]), JUNK),
)
def test_any_json_is_answered_or_refused(items, fields):
    provider = Provider("official", "key")
    exchange = provider.begin("http", "POST", "/v1/responses", {"Authorization": "Bearer key"})

    reply = provider.answer(exchange, orjson.dumps({"model": "m", "input": items, **fields}))

    assert reply.rejection or provider.protocol.stream(exchange, reply)[-1]["type"] == "response.completed"
    assert exchange.as_json()["purpose"] in ("turn", "summary", "compaction")


async def test_the_journal_lists_each_whole_context_of_a_chain(connect):
    line, anchor = await connect("websocket", journal_exchanges=4), None
    line.provider.will(run_tool(printing="TOOL-1"), say("ANSWER-1").always())
    results = []
    for number in range(6):
        given = (*results, message("user", f"ASK-{number}"))
        answer = await line.send(*given, previous_response_id=anchor, instructions=f"RULES-{number // 4}")
        calls = [item["call_id"] for item in answer.items if "call_id" in item]
        results = [{"type": "function_call_output", "call_id": call, "output": "TOOL-1"} for call in calls]
        anchor = answer.response["id"]

    async with line.session.get(f"{line.provider.origin}/journal", headers=line.headers) as listing:
        contexts = [entry["context"] for entry in await listing.json()]

    assert contexts == [exchange.context.transcript() for exchange in line.provider.exchanges]
    assert len(contexts[-1]) == 13
