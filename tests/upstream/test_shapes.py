"""What each dialect of the Responses API refuses of a request's shape, and what it lets pass."""

import openai.types.responses
import pytest

from codex_compat.api import message, say, think
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.responses.rules import LITE_HEADER
from tests.upstream.asking import asked

ASK = message("user", "ASK-1")
FUNCTION = {"type": "function", "name": "f", "parameters": {"type": "object"}}
IMAGE_GEN = {"type": "namespace", "name": "image_gen", "tools": [{**FUNCTION, "name": "imagegen"}]}
LITE = {"parallel_tool_calls": False, "reasoning": {"context": "all_turns"}}
BOTH, CHATGPT = ("api", "chatgpt"), ("chatgpt",)


def judged(provider, fields, headers=()):
    body = {"model": "gpt-6.1-sol", "stream": True, "store": False, "input": [ASK], **fields}
    return asked(provider, body, {"originator": "tests", **dict(headers)})


def refusal(dialect, fields, headers=()):
    return judged(Provider("official", "key", dialect=dialect), fields, headers)[1].rejection


# The fields, the parameter that is named, and the dialects that refuse it.
SHAPES = [
    ({"max_tokens": 5}, "max_tokens", BOTH),
    ({"stream_options": {"include_usage": True}}, "stream_options.include_usage", BOTH),
    ({"temperature": 0.7}, "temperature", BOTH),
    ({"generate": False}, "generate", BOTH),
    ({"type": "response.create"}, "type", BOTH),
    ({"include": {}}, "include", BOTH),
    ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, "tool_choice.name", BOTH),
    ({"tools": [{"type": "function", "function": FUNCTION}]}, "tools[0].name", BOTH),
    ({"tools": [{**FUNCTION, "name": "a.b"}]}, "tools[0].name", BOTH),
    ({"tools": [{**FUNCTION, "parameters": []}]}, "tools[0].parameters", BOTH),
    ({"tools": [{"type": "novel"}]}, "tools[0].type", BOTH),
    ({"tools": [IMAGE_GEN, {"type": "image_generation"}]}, "tools", BOTH),
    ({"input": [{"type": "novel"}]}, "input[0]", BOTH),
    ({"input": [{**ASK, "novel": 1}]}, "input[0].novel", BOTH),
    ({"input": [{**ASK, "role": "assistant"}]}, "input[0].content[0]", BOTH),
    ({"input": [{**ASK, "role": "tool"}]}, "input[0]", BOTH),
    ({"input": [{**ASK, "role": "system"}]}, "input[0].role", CHATGPT),
    ({"input": "ASK-1"}, "input", CHATGPT),
    ({"stream": False}, "stream", CHATGPT),
    ({"user": "u"}, "user", CHATGPT),
    ({"temperature": 0.7, "reasoning": {"effort": "none"}}, "temperature", CHATGPT),
    ({"input": [{"role": "user", "content": "ASK-1"}], "service_tier": "priority", "user": None}, None, ()),
]


@pytest.mark.parametrize(("fields", "param", "refusing"), SHAPES)
@pytest.mark.parametrize("dialect", BOTH)
def test_a_shape_is_refused_by_its_dialects_alone(dialect, fields, param, refusing):
    refused = refusal(dialect, fields)

    assert (refused and (refused.status, refused.param)) == ((400, param) if dialect in refusing else None)


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({}, None),
        ({"parallel_tool_calls": True}, "parallel_tool_calls"),
        ({"reasoning": {"effort": "low"}}, "reasoning.context"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"model": "gpt-5.5"}, "model"),
    ],
)
def test_a_lite_request_must_have_the_lite_shape(fields, param):
    refused = refusal("chatgpt", LITE | fields, {LITE_HEADER: "true"})

    assert (refused and refused.param) == param
    assert refusal("chatgpt", LITE | fields) is None


def test_only_the_chatgpt_backend_needs_an_originator():
    assert refusal("chatgpt", {}, {"originator": ""}).status == 403
    assert refusal("api", {}, {"originator": ""}) is None


def test_what_the_client_itself_sent_is_accepted_wherever_it_was_moved():
    provider = Provider("official", "key")
    provider.client_requests = lambda _: [{"novel": 1, "input": [{"type": "novel"}]}]

    assert judged(provider, {"novel": 1, "input": [ASK, {"type": "novel"}]})[1].rejection is None
    assert judged(provider, {"novel": 1, "added": 1})[1].rejection.param == "added"


def test_every_response_object_is_whole_and_echoes_the_request():
    provider = Provider("official", "key")
    provider.will(think("THOUGHT-1") + say("ANSWER-1"))
    exchange, reply = judged(provider, {"instructions": "Be brief.", "tools": [FUNCTION]})

    responses = [
        event["response"] for event in provider.protocol.stream(exchange, reply) if "response" in event
    ]

    assert len(responses) == 3
    for response in map(openai.types.responses.Response.model_validate, responses):
        assert (response.instructions, response.tools[0].name, response.store) == ("Be brief.", "f", False)


async def test_the_chatgpt_catalog_needs_a_client_version(connect):
    line = await connect(dialect="chatgpt")

    for query, status in (("", 400), ("?client_version=0.173.0", 200)):
        async with line.session.get(f"{line.provider.url}/models{query}", headers=line.headers) as reply:
            assert reply.status == status
