"""The bridge against the strict Chat and Anthropic providers, in each of their dialects."""

import asyncio
import json

import pytest
from aiohttp import web

from codex_compat_reference.gateway.bridge import exchange
from codex_compat_upstream.provider import PROTOCOLS
from codex_compat_upstream.replies import Gate, call_tool, refuse, say, think

BRIDGED = {name: PROTOCOLS[name] for name in ("chat", "anthropic")}
DIALECTS = [(name, dialect) for name, protocol in BRIDGED.items() for dialect in protocol.dialects]
FORMS = [
    (name, form)
    for name, protocol in BRIDGED.items()
    for form in (*protocol.forms, *getattr(protocol, "off_spec_forms", ()))
]
each_dialect = pytest.mark.parametrize("bridged", DIALECTS, indirect=True, ids="-".join)
each_protocol = pytest.mark.parametrize(
    "bridged", [(name, "base") for name in BRIDGED], indirect=True, ids=min
)

PATCH = '*** Begin Patch\n+"é\\ 你好"\n'
LONG = "mcp__a_server-" + "x" * 60
AWKWARD = {
    "anyOf": [{"$ref": "#/$defs/path", "description": "One."}, {"properties": {"id": {"type": "integer"}}}],
    "$defs": {"path": {"properties": {"path": {"type": "string"}}}},
}
TOOLS = [
    {"type": "function", "name": "read", "description": "TOOL-1", "parameters": AWKWARD},
    {
        "type": "custom",
        "name": "patch",
        "format": {"type": "grammar", "syntax": "lark", "definition": "a: b"},
    },
    {
        "type": "namespace",
        "name": LONG,
        "tools": [{"type": "function", "name": "read", "description": "TOOL-2"}],
    },
    {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}},
    {"type": "web_search"},
]
CALLS = (
    call_tool("read", {"path": "一"}, marker="TOOL-1")
    + call_tool("patch", PATCH)
    + call_tool("read", {}, marker="TOOL-2")
    + call_tool("tool_search", {"query": "q"})
)
EXPECTED = [
    {"type": "function_call", "name": "read", "arguments": '{"path":"一"}'},
    {"type": "custom_tool_call", "name": "patch", "input": PATCH},
    {"type": "function_call", "name": "read", "namespace": LONG, "arguments": "{}"},
    {"type": "tool_search_call", "execution": "client", "arguments": {"query": "q"}},
]
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,iVBORw0KGgo="}
CODEX = {
    "tools": TOOLS,
    "reasoning": {"effort": "xhigh"},
    "parallel_tool_calls": True,
    "prompt_cache_key": "k",
}


@pytest.fixture
async def bridged(bench, request):
    protocol, dialect = request.param
    provider = await bench.provider("bridged", protocol=protocol, dialect=dialect)
    table = {"url": provider.url, "key": provider.key, "protocol": protocol}
    await bench.restart(providers={**bench.settings()["providers"], "bridged": table})
    await bench.switch("bridged")
    return provider


def calls_in(output):
    ours = ("id", "call_id", "status")
    return [
        {name: it for name, it in item.items() if name not in ours} for item in output if "call_id" in item
    ]


def result(call, output):
    if call["type"] == "tool_search_call":
        found = [{"type": "function", "name": "found"}]
        return {"type": "tool_search_output", "call_id": call["call_id"], "tools": found}
    return {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": output}


def refusals(provider):
    return [str(each.rejection.message) for each in provider.exchanges if each.rejection]


@each_dialect
async def test_a_tool_loop_keeps_instructions_calls_results_and_images(bench, bridged):
    bridged.will(say("ANSWER-1") + CALLS, say("ANSWER-2"))
    opening = [bench.user("RULE-2", "developer"), "ASK-1"]
    output = (await bench.ask(*opening, instructions="RULE-1", **CODEX)).output
    assert calls_in(output) == EXPECTED
    first, second, *others = [item for item in output if "call_id" in item]
    seen = result(first, [{"type": "input_text", "text": "RESULT-1"}, IMAGE])
    results = [
        seen,
        bench.user("RULE-3", "developer"),
        result(second, "RESULT-2"),
        *(result(c, "") for c in others),
    ]
    await bench.ask(*opening, *output, *results, instructions="RULE-1", **CODEX)
    context = bridged.last_context
    assert context.markers == ("RULE-1", "RULE-2", "ASK-1", "ANSWER-1", "RESULT-1", "RESULT-2", "RULE-3")
    assert sum(entry.images for entry in context.entries) == 1
    assert "found" in [tool.name for tool in context.tools]
    assert refusals(bridged) == []


@pytest.mark.parametrize("bridged", [it for it in DIALECTS if it[1] != "openai"], indirect=True, ids="-".join)
async def test_reasoning_returns_within_a_tool_loop(bench, bridged):
    history = ["ASK-1"]
    for number in (1, 2):
        thoughts = think(f"THOUGHT-{number}", summary=()) + think(f"HIDDEN-{number}", redacted=True)
        bridged.will(thoughts + call_tool("patch", PATCH))
        output = (await bench.ask(*history, **CODEX)).output
        history += [*output, result(output[-1], "Done.")]
    await bench.ask(*history, **CODEX)
    assert all(name in str(bridged.last_context.entries) for name in ("THOUGHT-1", "HIDDEN-1", "THOUGHT-2"))
    assert refusals(bridged) == []
    # Other tools void a bound signature.
    await bench.ask(*history, "Summarise.", tools=[], tool_choice="auto", parallel_tool_calls=False)
    assert refusals(bridged) == []


@pytest.mark.parametrize(
    ("bridged", "form"), [((p, "base"), form) for p, form in FORMS], indirect=["bridged"]
)
async def test_every_form_of_stream_is_read(bench, bridged, form):
    reply = think("THOUGHT-1") + say("ANSWER-1 你好") + CALLS + call_tool("patch", PATCH)
    bridged.will(reply.using(900, cached=600, cache_written=100).in_form(form))
    answer = await bench.ask("ASK-1", **CODEX)
    assert calls_in(answer.output) == [*EXPECTED, EXPECTED[1]]
    assert len({item["call_id"] for item in answer.output[2:]}) == 5
    assert [answer.output[0]["type"], answer.output[1]["content"][0]["text"]] == [
        "reasoning",
        "ANSWER-1 你好",
    ]
    usage = answer.events[-1]["response"]["usage"]
    assert (usage["input_tokens"], usage["input_tokens_details"], usage["output_tokens"]) == (
        900,
        {"cached_tokens": 600},
        10,
    )


@each_dialect
async def test_a_thread_crosses_from_the_official_provider_in_mid_loop_compacts_and_goes_back(bench, bridged):
    await bench.switch("official")
    history = [await bench.compact("ASK-1"), "ASK-2"]
    bench.official.will(think("THOUGHT-1") + call_tool("patch", PATCH))
    output = (await bench.ask(*history, **CODEX)).output
    history += [*output, result(output[-1], "RESULT-1")]
    await bench.switch("bridged")
    bridged.will(think("THOUGHT-2") + say("ANSWER-2"))
    history += (await bench.ask(*history, **CODEX)).output
    markers = ("ASK-1", "ASK-2", "RESULT-1")
    assert bridged.last_context.markers == markers
    seal = await bench.compact(*history, **CODEX)
    for provider, items in ((bridged, [seal]), (bench.official, [seal]), (bench.official, history)):
        await bench.switch(provider.name)
        await bench.ask(*items, "ASK-3", **CODEX)
        own_thought = ["THOUGHT-1"] if items is history else []
        assert provider.last_context.markers == (*markers[:2], *own_thought, "RESULT-1", "ANSWER-2", "ASK-3")


@each_protocol
async def test_the_compact_route_and_a_request_that_is_not_streamed(bench, bridged):
    compacted = await bench.call("POST", "/v1/responses/compact", json=bench.body("ASK-1", stream=None))
    bridged.will(say("ANSWER-2"))
    answer = await bench.ask(compacted.json["output"][-1], "ASK-2", stream=False)
    assert bridged.last_context.markers == ("ASK-1", "ASK-2")
    assert answer.json["output"][0]["content"][0]["text"] == "ANSWER-2"


@each_protocol
@pytest.mark.parametrize("after", ["text", "arguments", "item done"])
@pytest.mark.parametrize(
    ("ending", "code"),
    [("cut", ""), ("failed", "server_error"), ("incomplete", ""), ("incomplete", "some_new_reason")],
)
async def test_an_unfinished_answer_stays_unfinished_and_the_thread_goes_on(
    bench, bridged, after, ending, code
):
    bridged.will((say("ANSWER-1") + call_tool("patch", PATCH)).ended(ending, after=after, code=code))
    async with bench.socket() as socket:
        done = await bench.frame(socket, "ASK-1", **CODEX)
    assert done["type"] in ("response.failed", "response.incomplete")
    assert calls_in(done["response"]["output"]) == []
    again = await bench.ask("ASK-1", *done["response"]["output"], **CODEX)
    assert again.events[-1]["type"] == "response.completed"


@each_dialect
async def test_errors_keep_their_meaning(bench, bridged):
    for status, code, message in (
        (429, "insufficient_quota", "You exceeded your current quota."),
        (429, "rate_limit_exceeded", "Too many requests."),
        (503, "server_is_overloaded", "The server is overloaded."),
    ):
        bridged.will(refuse(status, code, message).with_headers({"Retry-After": "7"}))
        answer = await bench.ask("ASK-1")
        assert (answer.status, answer.code, answer.headers["Retry-After"]) == (status, code, "7")
    bridged.settings.window = 10
    assert (await bench.ask("x" * 1000)).events[-1]["response"]["error"]["code"] == "context_length_exceeded"
    assert (await bench.ask("x" * 1000, stream=False)).code == "context_length_exceeded"
    assert len(refusals(bridged)) == 5


@each_protocol
async def test_a_socket_warms_up_chains_and_streams(bench, bridged):
    gate = Gate()
    bridged.will(say("ANSWER-1"), say("ANSWER-2").held(gate))
    async with asyncio.timeout(20):
        async with bench.socket() as socket:
            done = await bench.frame(socket, bench.user("RULE-1", "developer"), generate=False)
            done = await bench.frame(socket, "ASK-1", previous_response_id=done["response"]["id"])
            body = bench.body("ASK-2", previous_response_id=done["response"]["id"])
            await socket.send_json({"type": "response.create", **body})
            await bench.until(socket, "response.output_text.delta")
        await gate.abandoned.wait()
    assert bridged.last_context.markers == ("RULE-1", "ASK-1", "ANSWER-1", "ASK-2")


@each_protocol
async def test_what_cannot_be_carried_is_refused_before_forwarding(bench, bridged):
    audio = {"role": "user", "content": [{"type": "input_audio", "audio_url": "data:"}]}
    foreign = {"type": "compaction", "encrypted_content": "unknown"}
    damaged = {"type": "compaction", "encrypted_content": "bridge1.e"}
    codes = [(await bench.ask(item)).code for item in (audio, foreign, damaged, {"type": "function_call"})]
    assert codes == ["untranslatable", "compaction_unmatched", "compaction_unmatched", "invalid_json"]
    assert not bridged.exchanges


@pytest.mark.parametrize(
    ("protocol", "complaints", "left"),
    [
        ("chat", ["Unknown: reasoning_effort", "No response_format."], {"reasoning_effort": None}),
        (
            "anthropic",
            [
                "max_tokens: 32000 > 8192, which is the most",
                "adaptive thinking is unsupported",
                "No output_config.",
            ],
            {
                "max_tokens": 8192,
                "thinking": {"type": "enabled", "budget_tokens": 4096},
                "output_config": None,
            },
        ),
    ],
)
async def test_an_option_is_given_up_once_refused_and_for_that_thread(bench, protocol, complaints, left):
    sent = []

    async def provider(request):
        sent.append(await request.json())
        return web.json_response(
            {"error": {"message": [*complaints, "Still no."][: len(sent)][-1]}}, status=400
        )

    await bench.stub(provider, protocol=protocol)
    options = {
        **CODEX,
        "text": {"format": {"type": "json_schema", "name": "a", "schema": {"title": "SHAPE-1"}}},
    }
    for thread in ("one", "one", "two"):
        assert (await bench.ask("ASK-1", thread=thread, **options)).json["error"]["message"] == "Still no."
    first, *_, last, same_thread, other_thread = sent
    assert {name: last.get(name) for name in left} == left
    assert "SHAPE-1" in json.dumps(last)
    assert (same_thread, other_thread) == (last, first)


@each_protocol
async def test_codex_hears_of_a_long_call_that_is_held_back(bench, bridged, monkeypatch):
    monkeypatch.setattr(exchange, "HEARTBEAT_SECONDS", 0)
    bridged.will(call_tool("patch", PATCH).held(Gate("arguments", dripping=True)))
    async with bench.socket() as socket:
        await socket.send_json({"type": "response.create", **bench.body("ASK-1", **CODEX)})
        assert await bench.until(socket, "response.in_progress")
