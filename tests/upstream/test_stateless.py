"""What holds alike for Chat Completions and Anthropic Messages."""

import asyncio
import copy

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat_upstream.provider import PROTOCOLS, Provider
from codex_compat_upstream.replies import Gate, call_tool, run_tool, say, think
from tests.upstream import test_anthropic, test_chat
from tests.upstream.asking import asked

PATHS = {"chat": "/chat/completions", "anthropic": "/messages"}
# What shows that an answer is whole.
ENDS = {"chat": b'"finish_reason":"', "anthropic": b"message_stop"}
ASK = {"role": "user", "content": "ASK-1"}
BODY = {"model": "m", "max_tokens": 9, "stream": True, "messages": [ASK]}
REPLY = think("THOUGHT-1", summary=["THOUGHT-1"]) + say("ANSWER-1") + call_tool("f", {"a": "CALL-1"})


@pytest.fixture(params=PATHS)
async def bridged(request, connect):
    line = await connect(protocol=request.param)
    headers = {**line.headers, "anthropic-version": "2023-06-01"}
    url = line.provider.url + PATHS[request.param]
    return line.provider, lambda **fields: line.session.post(url, json=BODY | fields, headers=headers)


@pytest.mark.parametrize(
    ("point", "seen"), [("start", 0), ("reasoning", 1), ("item done", 1), ("text", 2), ("arguments", 3)]
)
async def test_a_gate_holds_at_each_point_and_sees_its_client_leave(bridged, point, seen):
    provider, post = bridged
    provider.will(REPLY.held(gate := Gate(point)))

    async with post():
        await asyncio.wait_for(gate.reached.wait(), 10)
        written = str(provider.requests[-1].events)

    assert sum(marker in written for marker in ("THOUGHT-1", "ANSWER-1", "CALL-1")) == seen
    await asyncio.wait_for(gate.abandoned.wait(), 10)


async def test_a_gate_at_the_end_holds_nothing_back(bridged):
    provider, post = bridged
    provider.will(REPLY.held(Gate("end")))

    async with post() as answer, asyncio.timeout(10):
        await answer.content.readuntil(b"[DONE]" if provider.protocol.name == "chat" else b"message_stop")

    assert provider.requests[-1].outcome != "completed"


@pytest.mark.parametrize("point", ["text", "arguments", "item done"])
async def test_a_cut_stream_has_no_end(bridged, point):
    provider, post = bridged
    provider.will(REPLY.ended("cut", after=point))

    async with post() as answer:
        body = await answer.read()

    assert b"THOUGHT-1" in body
    assert ENDS[provider.protocol.name] not in body
    assert b"[DONE]" not in body


async def test_a_cut_answer_that_is_no_stream_breaks_off(bridged):
    provider, post = bridged
    provider.will(REPLY.ended("cut"))

    with pytest.raises(aiohttp.ClientError):
        async with post(stream=False) as answer:
            await answer.read()


async def test_input_beyond_the_window_is_refused_before_the_stream(bridged):
    provider, post = bridged
    provider.settings.window = 5

    async with post() as answer:
        assert (answer.status, provider.requests[-1].rejection.rule) == (400, "context_length_exceeded")


@pytest.mark.parametrize("protocol", PATHS)
def test_a_summary_is_honest_even_with_instructions_behind_the_question(protocol):
    provider = Provider("p", "key", protocol=protocol)
    provider.will(say("SCRIPTED-1"))
    later = [("assistant", "ANSWER-1"), ("user", "Write a summary."), ("system", "RULES-1")]

    exchange, _ = asked(provider, BODY | {"messages": [ASK, *({"role": r, "content": c} for r, c in later)]})

    assert (exchange.purpose, exchange.said.markers) == ("summary", ("ASK-1", "ANSWER-1"))


@pytest.mark.parametrize(("padding", "purpose"), [(0, "summary"), (5000, "turn")])
def test_only_a_short_system_prompt_asks_for_a_summary(padding, purpose):
    prompt = {"role": "system", "content": "Summarise the conversation.".ljust(padding)}

    assert (
        asked(Provider("p", "key", protocol="chat"), BODY | {"messages": [prompt, ASK]})[0].purpose == purpose
    )


def test_a_shell_command_goes_through_code_mode_as_a_bridge_offers_it():
    provider = Provider("p", "key", protocol="anthropic")
    provider.will(run_tool(printing="TOOL-1"))
    schema = {"type": "object", "properties": {"code": {"type": "string"}}}

    exchange, _ = asked(provider, BODY | {"tools": [{"name": "functions__exec", "input_schema": schema}]})

    assert exchange.output[0]["content"][0]["input"]["code"].startswith("text((await tools.exec_command(")
    assert exchange.said.transcript() == ["1 tool call   #1 exec"]


SAMPLES = [
    (protocol, dialect, usual | fields)
    for protocol, usual, rules in (
        ("chat", BODY | {"tools": [test_chat.tool()]}, test_chat.RULES),
        ("anthropic", test_anthropic.REQUEST, test_anthropic.RULES),
    )
    for dialect in PROTOCOLS[protocol].dialects
    for fields, _, _ in rules
]
JUNK = st.sampled_from([None, 0, True, "", "x", "assistant", "thinking", [], [[]], [{}], {}, {"type": []}])


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=600)
@given(st.sampled_from(SAMPLES), st.data())
def test_junk_anywhere_is_answered_or_refused(sample, data):
    protocol, dialect, body = copy.deepcopy(sample)
    holder, key = data.draw(st.sampled_from(list(places(body))))
    holder[key] = data.draw(JUNK)
    provider = Provider("p", "key", protocol=protocol, dialect=dialect)
    provider.will(REPLY)

    exchange, reply = asked(provider, body)

    assert reply.rejection or provider.protocol.stream(exchange, reply)
    assert exchange.as_json()["purpose"] == "turn"
