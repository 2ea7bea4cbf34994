"""The comparison across a bridge, with Chat requests and Responses answers that are written out here."""

import copy
import json
import random
import time

import orjson
import pytest
from multidict import CIMultiDict

from codex_compat.clients.payloads import PIXEL
from codex_compat.clients.scripted import message, request_body
from codex_compat.comparison.hops import Hops
from codex_compat.recording.calls import Call
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.renaming import counterparts
from codex_compat_upstream.replies import Gate, call_tool, say
from codex_compat_upstream.tools import Tool
from tests.comparison.crossed import HEADERS

MODE = {"type": "string", "enum": ["read", "write"]}
SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string", "description": "Which file."},
        "mode": {"$ref": "#/$defs/mode"},
    },
    "required": ["path"],
    "$defs": {"mode": MODE},
}
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
OPEN = {"type": "function", "name": "open", "description": "Opens a file.", "parameters": SCHEMA}
TOOLS = [
    {"type": "namespace", "name": "files", "tools": [OPEN]},
    {"type": "custom", "name": "patch", "description": "Edits a file."},
    {"type": "web_search"},
]
ITEMS = [
    message("user", "ASK-1"),
    {
        "type": "function_call",
        "call_id": "a",
        "namespace": "files",
        "name": "open",
        "arguments": '{"path":"x"}',
    },
    {"type": "custom_tool_call", "call_id": "b", "name": "patch", "input": "+line\n"},
    {"type": "function_call_output", "call_id": "a", "output": "TOOL-1"},
    {"type": "custom_tool_call_output", "call_id": "b", "output": "TOOL-2"},
    message("assistant", "ANSWER-1"),
    message("developer", "RULES-2"),
    message("user", "ASK-2", images=[PIXEL]),
]


def called(call_id, name, **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


CHAT = {
    "model": "m",
    "stream": True,
    "tools": [
        {
            "type": "function",
            "function": {"name": "t1", "description": "Opens a file.", "parameters": SCHEMA},
        },
        {"type": "function", "function": {"name": "t2", "description": "Edits a file.", "parameters": TEXT}},
    ],
    "messages": [
        {"role": "system", "content": "RULES-1\n\nRULES-2"},
        {"role": "user", "content": "ASK-1"},
        {"role": "assistant", "tool_calls": [called("1", "t1", path="x"), called("2", "t2", text="+line\n")]},
        {"role": "tool", "tool_call_id": "1", "content": "TOOL-1"},
        {"role": "tool", "tool_call_id": "2", "content": "TOOL-2"},
        {"role": "assistant", "content": "ANSWER-1"},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "ASK-2"},
                {"type": "image_url", "image_url": {"url": PIXEL}},
            ],
        },
    ],
}
REPLY = say("ANSWER-2") + call_tool("t1", {"path": "y"}) + call_tool("t2", "-line\n")
RESPONSE = {
    "output": [
        message("assistant", "ANSWER-2"),
        {
            "type": "function_call",
            "call_id": "c",
            "namespace": "files",
            "name": "open",
            "arguments": '{"path": "y"}',
        },
        {"type": "custom_tool_call", "call_id": "d", "name": "patch", "input": "-line\n"},
    ],
    "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
}


def harms(there=None, back=None, reply=REPLY):
    """`there` changes the Chat request and `back` the client's answer, each in place."""
    body = request_body("m", "thread", ITEMS, "RULES-1") | {"tools": TOOLS}
    call = Call("http", time.monotonic(), "POST", "/v1/responses", HEADERS, body, status=200)
    chat, response = copy.deepcopy((CHAT, RESPONSE))
    for change, value in ((there, chat), (back, response)):
        if change:
            change(value)
    provider = Provider("official", "key", protocol="chat")
    provider.will(reply)
    exchange = provider.begin("http", "POST", "/v1/chat/completions", CIMultiDict(HEADERS))
    given = provider.answer(exchange, orjson.dumps(chat))
    assert exchange.response_id, exchange.rejection
    exchange.events = provider.protocol.stream(exchange, given)
    call.text, call.answered_at = json.dumps(response), time.monotonic()
    return [each.statement() for each in Hops([call], provider.exchanges).differences if each.harmful]


def entry(number, **fields):
    return lambda chat: chat["messages"][number].update(fields)


def schema(**fields):
    return lambda chat: chat["tools"][0]["function"].update(parameters=SCHEMA | fields)


def mode(given):
    return schema(properties=SCHEMA["properties"] | {"mode": given})


def swap(first, second):
    def change(chat):
        sent = chat["messages"]
        sent[first], sent[second] = sent[second], sent[first]

    return change


def item(number, **fields):
    return lambda response: response["output"][number].update(fields)


FREE = {
    "nothing": None,
    "instructions in the user's name": entry(0, role="user"),
    "results in another order": swap(3, 4),
    "a result as JSON": entry(3, content='[{"type": "input_text", "text": "TOOL-1"}]'),
    "a prompt of its own": lambda chat: chat["messages"].append({"role": "user", "content": "Go on."}),
    "a note for an image": entry(6, content="ASK-2 [This model cannot see the image.]"),
    "an inlined reference": mode(MODE),
    "a strict schema": schema(
        properties=SCHEMA["properties"] | {"mode": {"anyOf": [MODE, {"type": "null"}]}},
        required=["path", "mode"],
    ),
}
REQUEST_FAULTS = {
    "instructions were lost or changed": entry(0, content="RULES-1"),
    "input[user message].role was changed": entry(1, role="system"),
    "input[user message] was repeated": entry(1, content="ASK-1 ASK-1"),
    "input[assistant message] was lost": lambda chat: chat["messages"].pop(5),
    "input[user message] was moved": swap(5, 6),
    "input[function_call_output].output was changed": entry(3, content="(cut)"),
    "input[function_call_output].call_id was changed": lambda chat: (
        entry(3, content="TOOL-2")(chat),
        entry(4, content="TOOL-1")(chat),
    ),
    "input[custom_tool_call].input was changed": entry(
        2, tool_calls=[called("1", "t1", path="x"), called("2", "t2", text="+line")]
    ),
    "input[function_call].name was changed": entry(
        2, tool_calls=[called("1", "t2", path="x"), called("2", "t2", text="+line\n")]
    ),
    "input[user message].content[input_image] was lost": entry(6, content="ASK-2"),
    "input[user message].content[input_image] was changed": entry(6, content=f"ASK-2 {PIXEL}"),
    "tools[custom] was lost": lambda chat: chat["tools"].pop(),
    "tools[function].parameters.enum was lost": mode({"type": "string"}),
    "tools[function].parameters.type was changed": mode(MODE | {"type": "integer"}),
    "tools[function].parameters.required was lost": schema(required=[]),
    "tools[function].parameters.required was changed": schema(required=["path", "mode"]),
    "tools[function].parameters.properties was lost": schema(properties={"mode": MODE}),
    "tool_choice was changed": lambda chat: chat.update(tool_choice="none"),
    "store was changed": lambda chat: chat.update(store=True),
}
ANSWER_FAULTS = {
    "output[assistant message] was lost": lambda response: response["output"].pop(0),
    "output[assistant message].content[output_text].text was changed": item(
        0, **message("assistant", "ANSWER")
    ),
    "output[function_call].namespace was lost": item(1, namespace=None),
    "output[function_call].name was changed": item(1, name="t1"),
    "output[function_call].arguments was changed": item(1, arguments="{}"),
    "output[function_call].call_id was changed": item(1, call_id="d"),
    "output[function_call] was moved": lambda response: response["output"].reverse(),
    "output[custom_tool_call].type was changed": item(2, type="function_call"),
    "output[custom_tool_call].input was changed": item(2, input='{"text":"-line\\n"}'),
    "output[custom_tool_call] was lost": lambda response: response["output"].pop(),
    "usage.input_tokens was lost": lambda response: response.pop("usage"),
}


@pytest.mark.parametrize("freedom", FREE)
def test_what_a_bridge_may_do_is_no_harm(freedom):
    assert harms(FREE[freedom]) == []


@pytest.mark.parametrize("harm", REQUEST_FAULTS)
def test_a_fault_on_the_way_to_the_model_is_named(harm):
    assert harm in harms(REQUEST_FAULTS[harm])


@pytest.mark.parametrize("harm", ANSWER_FAULTS)
def test_a_fault_on_the_way_back_is_named(harm):
    assert harm in harms(back=ANSWER_FAULTS[harm])


def test_empty_arguments_in_place_of_none_are_told_from_lost_ones():
    bare = say("ANSWER-2") + call_tool("t1", {}) + call_tool("t2", "-line\n")

    assert harms(back=item(1, arguments=""), reply=bare) == ["output[call without arguments] was changed"]
    assert harms(back=item(1, arguments="")) == ["output[function_call].arguments was lost"]


def test_the_repeated_delta_of_a_dripping_gate_is_not_the_bridges_fault():
    doubled = item(0, **message("assistant", "ANSWER-2ANSWER-2"))

    assert harms(back=doubled, reply=REPLY.held(Gate(dripping=True))) == []
    assert harms(back=doubled, reply=REPLY.held(Gate())) != []


@pytest.mark.parametrize("ending", ["cut", "failed", "incomplete"])
def test_an_unfinished_answer_must_not_complete(ending):
    assert harms(reply=REPLY.ended(ending)) == ["ending was changed"]


@pytest.mark.parametrize("seed", range(20))
def test_tools_are_recognised_under_any_names_and_a_lost_one_is_missed(seed):
    chance = random.Random(seed)
    names = [(space, name) for space in ("", "mcp__a", "mcp__ab") for name in ("find", "find_all", "add")]
    declared = [
        Tool(name, namespace=space, description=f"Does {name} in <{space}>.") for space, name in names
    ]
    # Like code mode's, this one quotes all the others.
    declared.append(
        Tool("exec", "custom", description=" ".join(["Runs.", *(it.description for it in declared)]))
    )
    rename = chance.choice(
        [
            lambda it: f"{it.namespace}__{it.name}",
            lambda it: f"t{chance.getrandbits(32)}",
            lambda it: it.name.upper(),
        ]
    )
    kept = chance.sample(declared[:-1], 7) + declared[-1:]
    offered = {tool: Tool(rename(tool), description=f"A tool. {tool.description}") for tool in kept}

    assert counterparts(declared, chance.sample(list(offered.values()), 8)) == offered
