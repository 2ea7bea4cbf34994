"""The Anthropic Messages provider: its dialects, and its answers as Anthropic's SDK reads them."""

import anthropic
import pytest

from codex_compat_upstream.anthropic.protocol import Anthropic
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import call_tool, refuse, say, think
from tests.upstream.asking import asked, broken_rule

TEXT = {"type": "text", "text": "TEXT-1"}
MARK = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "f", "input_schema": {"type": "object"}}
USE = {"type": "tool_use", "id": "c", "name": "f", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": "TOOL-1"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
ASK = {"role": "user", "content": "ASK-1"}
SYSTEM = {"role": "system", "content": "RULES-2"}
REQUEST = {"model": "m", "max_tokens": 4096, "system": "RULES-1", "tools": [TOOL], "messages": [ASK]}
DROPPING = {"thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}}
BINDING_BETA = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
ALL = Anthropic.dialects


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def after_asking(*messages):
    return {"messages": [ASK, *messages]}


# The fields, the rule that they break, and the dialects that have it.
RULES = [
    (after_asking(ASK, assistant(USE), assistant(TEXT), user(RESULT), user(TEXT, IMAGE)), None, ()),
    ({"tools": [{"type": "web_search_20250305", "name": "web_search"}], "temperature": 1}, None, ()),
    ({"max_tokens": None}, "missing_required_parameter", ALL),
    ({"max_tokens": 128_001}, "max_tokens_too_large", ALL),
    ({"prompt_cache_key": "k"}, "unknown_parameter", ALL),
    ({"context_management": {}}, "unknown_parameter", ALL),
    (DROPPING, "unknown_parameter", ALL),
    ({"tool_choice": "auto"}, "invalid_type", ALL),
    ({"output_config": {"effort": "minimal"}}, "invalid_value", ALL),
    ({"system": [TEXT | MARK] * 5}, "too_many_cache_marks", ALL),
    ({"thinking": {"type": "enabled", "budget_tokens": 1023}}, "thinking_budget", ALL),
    ({"thinking": {"type": "enabled", "budget_tokens": 4096}}, "thinking_budget", ALL),
    ({"tools": [TOOL, TOOL]}, "duplicate_tool", ALL),
    ({"tools": [{**TOOL, "name": "a.b"}]}, "bad_tool_name", ALL),
    ({"tools": [{**TOOL, "type": "function"}]}, "unknown_tool_type", ALL),
    ({"tools": [{**TOOL, "input_schema": {"type": "object", "oneOf": []}}]}, "schema_root", ALL),
    (after_asking(user()), "empty_message", ALL),
    (after_asking(user({**TEXT, "text": " \n"})), "blank_text", ALL),
    (after_asking(user({"type": "image_url"})), "unknown_part_type", ALL),
    (after_asking(user({"type": "image", "source": {"type": "url", "url": "data:,"}})), "bad_image", ALL),
    (after_asking({**ASK, "role": "developer"}), "unknown_role", ALL),
    (after_asking(assistant(USE), ASK), "call_without_result", ALL),
    (after_asking(assistant(USE), user(TEXT, RESULT)), "call_without_result", ALL),
    (
        after_asking(assistant(USE, {**USE, "id": "d"}), user(RESULT), assistant(TEXT), ASK),
        "call_without_result",
        ALL,
    ),
    (after_asking(user(RESULT)), "result_without_call", ALL),
    (after_asking(*[assistant(USE), user(RESULT)] * 2), "repeated_call", ALL),
    (after_asking(assistant({**USE, "id": "functions.f:0"})), "bad_call_id", ALL),
    (
        after_asking(assistant({"type": "thinking", "thinking": "", "signature": "x"}), ASK),
        "invalid_signature",
        ALL,
    ),
    (after_asking(SYSTEM, ASK), "system_role", ALL),
    (after_asking(SYSTEM), "system_role", ["claude-4.6"]),
    (after_asking(assistant(TEXT)), "prefill", ["claude-4.6", "claude-5.5"]),
    ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "manual_thinking_budget", ["claude-5.5"]),
]


def provider_of(dialect):
    return Provider("p", "key", protocol="anthropic", dialect=dialect)


@pytest.mark.parametrize(("fields", "rule", "dialects"), RULES)
def test_a_rule_holds_in_its_dialects_alone(fields, rule, dialects):
    broken = {name: broken_rule(provider_of(name), REQUEST | fields) for name in ALL}

    assert broken == {name: rule if name in dialects else None for name in ALL}


def test_the_version_header_is_required():
    assert broken_rule(provider_of("base"), REQUEST, {"anthropic-version": ""}) == "missing_header"


def thoughts_of(provider, fields=()):
    provider.will(think("THOUGHT-1") + think("THOUGHT-2", redacted=True) + say("ANSWER-1"))
    return provider.protocol.whole(*asked(provider, REQUEST | dict(fields)))["content"]


def test_thinking_returns_unaltered_and_in_order():
    first, second, text = thoughts_of(provider := provider_of("base"))

    def rule(*blocks):
        return broken_rule(provider, REQUEST | after_asking(assistant(*blocks, text), ASK))

    assert (rule(first, second), rule()) == (None, None)
    assert rule(second, first) == "thinking_reordered"
    assert rule({**first, "thinking": "Other words."}) == "invalid_signature"


def test_a_model_thinks_only_where_the_real_one_would():
    assert len(thoughts_of(provider_of("claude-4.6"))) == 1
    assert len(thoughts_of(provider_of("claude-4.6"), {"thinking": {"type": "adaptive"}})) == 3
    assert len(thoughts_of(provider_of("base"), {"thinking": {"type": "disabled"}})) == 1


@pytest.mark.parametrize("change", [{"system": "RULES-9"}, {"tools": []}])
def test_a_signature_is_bound_to_its_prefix_but_not_to_cache_marks(change):
    provider, unbinding = provider_of("claude-5.5"), provider_of("base")
    marked = user({**TEXT, "text": "ASK-1", **MARK})
    body = REQUEST | {"messages": [marked, assistant(*thoughts_of(provider)), ASK]}

    assert broken_rule(provider, body) is None
    assert "THOUGHT-2" in provider.last_context.markers
    assert broken_rule(provider, body | change) == "prefix_changed"
    assert broken_rule(unbinding, body | change) is None
    assert broken_rule(provider, body | change | DROPPING, BINDING_BETA) is None
    assert provider.last_context.markers[1:] == ("ASK-1", "ANSWER-1", "ASK-1")


@pytest.fixture
async def served(connect):
    return (await connect(protocol="anthropic", dialect="claude-5.5")).provider


@pytest.fixture
async def claude(served):
    options = {"max_retries": 0, "_strict_response_validation": True}
    async with anthropic.AsyncAnthropic(base_url=served.origin, api_key=served.key, **options) as client:
        yield client


@pytest.mark.parametrize("form", ["plain", None, *Anthropic.forms])
async def test_a_tool_loop_in_each_form_of_answer(served, claude, form):
    arguments = {"text": 'more than one fragment, 汉字 and "quotes"'}
    thoughts = think("THOUGHT-1") + think("THOUGHT-2", summary=()) + think("THOUGHT-3", redacted=True)
    reply = (thoughts + say("ANSWER-1") + call_tool("f", arguments) + call_tool("f", {})).using(
        500, cached=400
    )
    # The SDK passes over an unknown event only as it is usually set up.
    claude._strict_response_validation = form != "unknown-events"
    served.will(reply.in_form(form) if form in Anthropic.forms else reply)

    if form == "plain":
        answer = await claude.messages.create(**REQUEST)
    else:
        async with claude.messages.stream(**REQUEST) as stream:
            answer = await stream.get_final_message()
    calls = answer.content[-2:]
    results = user(*({**RESULT, "tool_use_id": call.id} for call in calls))
    await claude.messages.create(**REQUEST | after_asking(assistant(*answer.content), results))

    assert (answer.stop_reason, [call.input for call in calls]) == ("tool_use", [arguments, {}])
    assert (answer.usage.input_tokens, answer.usage.cache_read_input_tokens) == (100, 400)
    said = ("THOUGHT-1", "THOUGHT-2", "THOUGHT-3", "ANSWER-1")
    assert served.requests[0].said.markers == said
    assert served.last_context.markers == ("RULES-1", "ASK-1", *said, "TOOL-1", "TOOL-1")


async def test_an_incomplete_answer_has_its_stop_reason(served, claude):
    served.will(say("ANSWER-1 and much more text").ended("incomplete", code="max_output_tokens"))

    async with claude.messages.stream(**REQUEST) as stream:
        answer = await stream.get_final_message()

    assert (answer.stop_reason, answer.content[0].text) == ("max_tokens", "ANSWER-1 and muc")


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        (refuse(400, "context_length_exceeded"), 400, "prompt is too long"),
        (refuse(429, "rate_limit_exceeded"), 429, "rate_limit_error"),
        (refuse(429, "insufficient_quota"), 402, "billing_error"),
        (refuse(503, "server_is_overloaded"), 529, "overloaded_error"),
        (say("ANSWER-1").ended("failed", code="server_is_overloaded"), 200, "overloaded_error"),
    ],
)
async def test_a_scripted_error_comes_in_anthropics_words(served, claude, reply, status, words):
    served.will(reply)

    with pytest.raises(anthropic.APIStatusError, match=words) as refusal:
        async with claude.messages.stream(**REQUEST) as stream:
            await stream.until_done()

    assert refusal.value.status_code == status


async def test_models_and_a_wrong_key(claude):
    assert [model.id async for model in claude.models.list()] == ["gpt-6.1-sol"]
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        await claude.with_options(api_key="wrong").messages.create(**REQUEST)
