import json
from functools import partial

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat_reference.gateway.bridge import anthropic_request, chat_request
from codex_compat_reference.gateway.bridge.answer import Answer
from codex_compat_reference.gateway.bridge.anthropic_stream import AnthropicStream
from codex_compat_reference.gateway.bridge.chat_stream import ChatStream
from codex_compat_reference.gateway.bridge.request import Body, read_prompt
from codex_compat_reference.gateway.bridge.schemas import portable
from codex_compat_reference.gateway.bridge.seals import pack
from codex_compat_reference.gateway.bridge.tools import Declared, Toolbox
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.redaction import Secrets
from codex_compat_upstream.anthropic import order
from codex_compat_upstream.anthropic import rules as anthropic_rules
from codex_compat_upstream.chat import rules as chat_rules
from codex_compat_upstream.conversation import markers_in

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
KINDS = ["user", "developer", "assistant", "blank", "call", "cut call", "result", "hosted"]
IDS = ["call_1", "call_2", "functions.exec:0", "x" * 100]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "#/a", "object", "text", "message"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["$ref", "a", "anyOf", "allOf", "properties", "required", "type", "text"]), inner
        )
    ),
    max_leaves=12,
)


def item_of(kind, call_id, marker):
    if kind.endswith("call"):
        arguments = json.dumps({"a": marker})[: -1 if kind == "cut call" else None]
        return {"type": "function_call", "call_id": call_id, "name": "a tool", "arguments": arguments}
    if kind == "result":
        return {"type": "function_call_output", "call_id": call_id, "output": marker}
    if kind == "hosted":
        return {"type": "web_search_call", "action": {"query": marker}}
    return {"role": "assistant", "content": " "} if kind == "blank" else {"role": kind, "content": marker}


def as_chat(items):
    body = chat_request.write(read_prompt(Body("m", items), chat_request.VALID_ID), {})
    chat_rules.check_fields(body)
    chat_rules.check_messages(body["messages"])
    return body


def as_anthropic(items):
    prompt = read_prompt(Body("m", items), anthropic_request.VALID_ID)
    body = json.loads(msgspec.json.encode(anthropic_request.write(prompt, {}, anthropic_request.Prefix())))
    anthropic_rules.check_fields(body, "")
    anthropic_rules.check_messages(body)
    order.check_pairing(body["messages"])
    order.check_no_prefill(body["messages"])
    return body


@pytest.mark.parametrize("translate", [as_chat, as_anthropic])
@seeded
@given(st.lists(st.tuples(st.sampled_from(KINDS), st.sampled_from(IDS)), max_size=14))
def test_any_history_is_accepted_with_each_piece_once_and_the_talk_in_order(translate, story):
    names = {"user": "TALK", "developer": "TALK", "assistant": "TALK"}
    items = [item_of(kind, call, f"{names.get(kind, 'TOOL')}-{n}") for n, (kind, call) in enumerate(story)]
    sent, arrived = markers_in(json.dumps(items)), markers_in(json.dumps(translate(items)))
    assert sorted(arrived) == sorted(sent)
    assert [each for each in arrived if "TALK" in each] == [each for each in sent if "TALK" in each]


@seeded
@given(
    st.sampled_from(["message", "function_call", "function_call_output", "tool_search_output", "compaction"]),
    st.dictionaries(st.sampled_from(["role", "content", "call_id", "name", "output", "tools"]), values),
)
def test_an_odd_item_is_translated_or_refused(kind, fields):
    for translate in (as_chat, as_anthropic):
        try:
            assert translate([{"type": kind, **fields}])["messages"]
        except Refusal as refusal:
            assert refusal.status == 400


@seeded
@given(
    st.lists(st.tuples(st.text("a_.é", max_size=70), st.text("a_ ", min_size=1, max_size=70)), unique=True)
)
def test_every_tool_gets_a_valid_name_of_its_own_that_leads_back(origins):
    tools = Toolbox()
    declared = [Declared("namespace", space, tools=[Declared("function", name)]) for space, name in origins]
    names = tools.offer(declared)
    functions = [{"type": "function", "function": {"name": name}} for name in names]
    chat_rules.check_fields({"model": "m", "messages": [{}], "tools": functions})
    called = [tools.item(name, "{}") for name in names]
    assert [(item.get("namespace", ""), item["name"]) for item in called] == origins


@seeded
@given(values.filter(lambda value: isinstance(value, dict)))
def test_any_schema_gets_a_plain_root_and_stays_as_it_is_from_then_on(schema):
    once = portable(schema)
    assert once["type"] == "object"
    assert not any(isinstance(once.get(name), list) for name in ("anyOf", "allOf"))
    assert portable(once) == once


def test_a_root_of_alternatives_keeps_its_properties_and_what_all_of_them_require():
    branches = [{"properties": {"a": {"const": n}, f"b{n}": {}}, "required": ["a", f"b{n}"]} for n in (1, 2)]
    root = portable({"oneOf": branches})
    assert root["properties"] == {"a": {"anyOf": [{"const": 1}, {"const": 2}]}, "b1": {}, "b2": {}}
    assert root["required"] == ["a"]


def test_reasoning_is_left_out_for_a_vendor_that_refuses_its_own():
    seal = pack({"reasoning": {"reasoning_content": "THOUGHT-1"}}, Secrets([]))
    items = [{"type": "reasoning", "encrypted_content": seal}, item_of("assistant", "", "ANSWER-1")]
    prompt = read_prompt(Body("m", items), chat_request.VALID_ID)
    first = chat_request.write(prompt, {})
    conceded = chat_request.concessions("messages.1: property 'reasoning_content' is unsupported", first)
    assert first["messages"][1]["reasoning_content"] == "THOUGHT-1"
    assert chat_request.write(prompt, conceded)["messages"][1] == {"role": "assistant", "content": "ANSWER-1"}


def chat_events(pieces):
    calls = [{"index": 0, "function": {"name": "patch", "arguments": piece}} for piece in pieces]
    deltas = [{"delta": {"tool_calls": [call]}} for call in calls]
    return [{"choices": [choice]} for choice in (*deltas, {"finish_reason": "tool_calls"})]


def anthropic_events(pieces):
    return [
        {"type": "content_block_start", "content_block": {"type": "tool_use", "name": "patch"}},
        *({"type": "content_block_delta", "delta": {"partial_json": piece}} for piece in pieces),
        {"type": "content_block_stop"},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ]


@pytest.mark.parametrize(
    ("events_of", "reader_of"),
    [(chat_events, ChatStream), (anthropic_events, partial(AnthropicStream, prefix=0))],
)
@seeded
@given(st.text(), st.integers(1, 9), st.integers(0, 4))
def test_a_custom_input_is_exact_however_it_is_split_and_withheld_if_cut(
    events_of, reader_of, text, size, lost
):
    prompt = read_prompt(Body("m", "Go.", tools=[Declared("custom", "patch")]), chat_request.VALID_ID)
    reader = reader_of(answer := Answer(prompt, partial(pack, secrets=Secrets([]))))
    arguments = json.dumps({"input": text})
    events = events_of([arguments[at : at + size] for at in range(0, len(arguments), size)])
    for event in events[: len(events) - lost]:
        reader.read(json.dumps(event).encode())
    if not answer.ended:
        reader.end()
    got = (answer.response["status"], [item["input"] for item in answer.response["output"]])
    assert got == (("failed", []) if lost else ("completed", [text]))
