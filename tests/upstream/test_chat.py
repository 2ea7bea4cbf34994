"""The Chat Completions provider: its dialects, and its answers as OpenAI's SDK reads them."""

import openai
import orjson
import pytest

from codex_compat_upstream.chat.protocol import Chat
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import call_tool, refuse, say, think
from tests.upstream.asking import asked, broken_rule

ASK = {"role": "user", "content": "ASK-1"}
SYSTEM = {"role": "system", "content": "RULES-1"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
SIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}, **SIGNED}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "TOOL-1"}
ARGUMENTS = {"text": 'more than one fragment, 汉字 and "quotes"'}
ALL = Chat.dialects


def tool(name="f", **fields):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}, **fields}}


def calling(*calls, **fields):
    return {"role": "assistant", "tool_calls": list(calls), "reasoning_content": "", **fields}


def loop(call=CALL, result=RESULT, **fields):
    return {"messages": [ASK, calling(call, **fields), {**result, "tool_call_id": call["id"]}]}


# The fields, the rule that they break, and the dialects that have it.
RULES = [
    (loop(), None, ()),
    ({"messages": [ASK, calling(CALL)]}, "call_without_result", ALL),
    ({"messages": [ASK, calling(CALL), SYSTEM, RESULT]}, "call_without_result", ALL),
    ({"messages": [ASK, RESULT]}, "result_without_call", ALL),
    ({"messages": [ASK, calling(CALL), RESULT, RESULT]}, "result_without_call", ALL),
    ({"messages": [{**ASK, "content": [{"type": "input_text", "text": "x"}]}]}, "unknown_part_type", ALL),
    ({"tools": [tool("a.b")]}, "bad_tool_name", ALL),
    ({"tools": [tool("x" * 65)]}, "string_above_max_length", ALL),
    ({"tools": [{"type": "web_search"}]}, "unknown_tool_type", ALL),
    ({"tools": [{"type": "function", "name": "f"}]}, "missing_required_parameter", ALL),
    ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "unknown_tool_type", ALL[2:]),
    ({"client_metadata": {}}, "unknown_parameter", ["openai"]),
    ({"tools": None, "tool_choice": "auto"}, "option_without_tools", ["openai"]),
    ({"stream_options": {"include_usage": True}}, "option_without_stream", ["openai"]),
    ({"web_search_options": {}}, "unsupported_parameter", ["openai"]),
    ({"model": "gpt-5.5", "max_tokens": 5}, "unsupported_parameter", ["openai"]),
    (loop({**CALL, "id": "x" * 65}), "string_above_max_length", ["openai"]),
    (loop(result={**RESULT, "content": [IMAGE]}), "image_outside_user", ["openai"]),
    ({"messages": [{**SYSTEM, "role": "developer"}, ASK]}, "developer_role", ["deepseek", "qwen"]),
    ({"tools": [tool(parameters={"anyOf": []})]}, "schema_root", ["deepseek"]),
    (loop(reasoning_content=None), "reasoning_not_returned", ["deepseek", "kimi"]),
    ({"tools": [tool(), tool()]}, "duplicate_tool", ["kimi"]),
    (
        {"tools": [tool(parameters={"type": "object", "items": {"$ref": "#", "title": "t"}})]},
        "ref_with_siblings",
        ["kimi"],
    ),
    ({"messages": [ASK, {"role": "assistant", "content": ""}, ASK]}, "empty_message", ["kimi"]),
    ({"messages": [SYSTEM, SYSTEM, ASK]}, "late_system_message", ["qwen"]),
    ({"tools": []}, "empty_tools", ["qwen"]),
    (loop({**CALL, "function": {"name": "f", "arguments": '{"cut'}}), "arguments_not_json", ["qwen"]),
    (loop({**CALL, "extra_content": None}), "missing_signature", ["gemini"]),
    (
        loop({**CALL, "extra_content": {"google": {"thought_signature": "x"}}}),
        "invalid_signature",
        ["gemini"],
    ),
]


@pytest.mark.parametrize(("fields", "rule", "dialects"), RULES)
def test_a_rule_holds_in_its_dialects_alone(fields, rule, dialects):
    body = {"model": "m", "messages": [ASK], "tools": [tool()], **fields}

    broken = {name: broken_rule(Provider("p", "key", protocol="chat", dialect=name), body) for name in ALL}

    assert broken == {name: rule if name in dialects else None for name in ALL}


@pytest.fixture
async def sdk(connect):
    async def sdk(dialect=None):
        provider = (await connect(protocol="chat", dialect=dialect)).provider
        client.base_url, client.api_key = provider.url, provider.key
        return provider, client

    options = {"max_retries": 0, "_strict_response_validation": True}
    async with openai.AsyncOpenAI(base_url="http://127.0.0.1", api_key="unset", **options) as client:
        yield sdk


@pytest.mark.parametrize("dialect", ALL)
async def test_a_tool_loop_keeps_its_thought_where_the_dialect_has_one(sdk, dialect):
    provider, client = await sdk(dialect)
    provider.will(think("THOUGHT-1") + call_tool("lookup", "TEXT-1", marker="FIND-1"), say("ANSWER-1"))
    schema = {"type": "object", "properties": {"n": {"type": "integer"}, "payload": {"type": "string"}}}
    options = {"model": "m", "tools": [tool(), tool("x_9f", description="FIND-1", parameters=schema)]}

    [choice] = (await client.chat.completions.create(messages=[SYSTEM, ASK], **options)).choices
    [call] = choice.message.tool_calls
    history = [SYSTEM, ASK, choice.message.to_dict(), {**RESULT, "tool_call_id": call.id}]
    answer = await client.chat.completions.create(messages=history, **options)

    assert (choice.finish_reason, call.function.name) == ("tool_calls", "x_9f")
    assert orjson.loads(call.function.arguments) == {"payload": "TEXT-1"}
    assert answer.choices[0].message.content == "ANSWER-1"
    thought = () if dialect == "openai" else ("THOUGHT-1",)
    assert provider.last_context.markers == ("RULES-1", "ASK-1", *thought, "TEXT-1", "TOOL-1")


@pytest.mark.parametrize("form", [None, *Chat.forms, "no-done"])
async def test_each_form_of_stream_adds_up(sdk, form):
    provider, client = await sdk()
    reply = think("THOUGHT-1") + say("ANSWER-1 " * 5) + call_tool("f", ARGUMENTS) + call_tool("g", ARGUMENTS)
    provider.will(reply.using(500, cached=400).in_form(*filter(None, [form])))

    stream = await client.chat.completions.create(
        model="m", messages=[ASK], stream=True, stream_options={"include_usage": True}
    )
    chunks = [chunk async for chunk in stream]

    deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
    assert "".join(delta.content or "" for delta in deltas) == "ANSWER-1 " * 5
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "THOUGHT-1"
    for index, name in enumerate("fg"):
        parts = [call.function for delta in deltas for call in delta.tool_calls or () if call.index == index]
        assert (parts[0].name, orjson.loads("".join(part.arguments for part in parts))) == (name, ARGUMENTS)
    assert (chunks[-1].usage.prompt_tokens, chunks[-1].usage.prompt_tokens_details.cached_tokens) == (
        500,
        400,
    )


def test_the_forms_differ_and_usage_comes_only_on_request():
    provider, streams = Provider("p", "key", protocol="chat"), set()
    reply = think("THOUGHT-1") + call_tool("f", ARGUMENTS) + call_tool("g", ARGUMENTS)
    exchange, _ = asked(provider, {"model": "m", "messages": [ASK], "stream": True})
    exchange.output[:] = [provider._item(part, exchange) for part in reply.parts]

    for form in (*Chat.forms, *Chat.off_spec_forms):
        chunks = provider.protocol.stream(exchange, reply.in_form(form).with_response(created=0))
        streams.add(orjson.dumps(chunks))
        assert ("prompt_tokens" in str(chunks)) == form.startswith("usage")

    assert len(streams) == len(Chat.forms + Chat.off_spec_forms)


@pytest.mark.parametrize(("code", "reason"), [("max_output_tokens", "length"), ("content_filter",) * 2])
async def test_an_incomplete_answer_has_its_finish_reason(sdk, code, reason):
    provider, client = await sdk()
    provider.will(say("ANSWER-1").ended("incomplete", code=code).always())

    plain = await client.chat.completions.create(model="m", messages=[ASK])
    stream = await client.chat.completions.create(model="m", messages=[ASK], stream=True)

    assert (
        plain.choices[0].finish_reason
        == [chunk async for chunk in stream][-1].choices[0].finish_reason
        == reason
    )


async def test_an_error_can_come_in_mid_stream(sdk):
    provider, client = await sdk()
    provider.will(say("ANSWER-1").ended("failed", code="server_error", message="It broke."))

    with pytest.raises(openai.APIError, match="It broke"):
        async for _ in await client.chat.completions.create(model="m", messages=[ASK], stream=True):
            pass


@pytest.mark.parametrize(
    ("dialect", "scripted", "status", "words"),
    [
        ("openai", (400, "context_length_exceeded"), 400, "'code': 'context_length_exceeded'"),
        ("deepseek", (400, "context_length_exceeded"), 400, "'code': 'invalid_request_error'"),
        ("kimi", (400, "context_length_exceeded"), 400, "exceeded model token limit"),
        ("qwen", (400, "context_length_exceeded"), 400, "BadRequestError"),
        ("gemini", (400, "context_length_exceeded"), 400, "[{'error': {'code': 400"),
        ("deepseek", (429, "insufficient_quota"), 402, "Insufficient Balance"),
        ("kimi", (503, "server_is_overloaded"), 429, "overloaded"),
    ],
)
async def test_a_scripted_error_comes_in_the_vendors_words(sdk, dialect, scripted, status, words):
    provider, client = await sdk(dialect)
    provider.will(refuse(*scripted))

    with pytest.raises(openai.APIStatusError) as refusal:
        await client.chat.completions.create(model="m", messages=[ASK], stream=True)

    assert refusal.value.status_code == status
    assert words in str(refusal.value.response.json())
    assert provider.requests[-1].rejection.rule == "scripted"
