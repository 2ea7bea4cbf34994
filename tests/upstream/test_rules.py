import pytest

from codex_compat.api import message, say, think

ASK = message("user", "ASK-1")
TRIGGER = {"type": "compaction_trigger"}
CALL = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "c", "output": "x"}
NAMESPACED = {
    "type": "additional_tools",
    "role": "developer",
    "tools": [{"type": "namespace", "name": "n", "tools": [{"type": "function", "name": "f"}]}],
}
REASONING = {"type": "reasoning", "summary": []}

REFUSED = {
    "foreign compaction": (
        [{"type": "compaction", "encrypted_content": "gAAA汉"}],
        400,
        "invalid_encrypted_content",
        None,
    ),
    "foreign reasoning": ([{**REASONING, "encrypted_content": "x"}], 400, "invalid_encrypted_content", None),
    "reasoning with content": (
        [{**REASONING, "content": [{}]}],
        400,
        "array_above_max_length",
        "input[0].content",
    ),
    "reasoning with status": (
        [{**REASONING, "status": "completed"}],
        400,
        "unknown_parameter",
        "input[0].status",
    ),
    "bare reasoning": ([{**REASONING, "id": "rs_1"}], 404, None, "input"),
    "reference": ([{"type": "item_reference", "id": "msg_1"}], 404, None, "input"),
    "wrong prefix": ([ASK, {**ASK, "id": "resp_1"}], 400, "invalid_value", "input[1].id"),
    "long id": ([{**ASK, "id": "msg_" + "x" * 61}], 400, "string_above_max_length", "input[0].id"),
    "long call id": ([{**CALL, "call_id": "x" * 65}], 400, "string_above_max_length", "input[0].call_id"),
    "repeated id": ([{**ASK, "id": "msg_1"}] * 2, 400, None, "input"),
    "result without call": ([RESULT], 400, None, "input"),
    "call without result": ([CALL], 400, None, "input"),
    "lost namespace": ([NAMESPACED, CALL, RESULT], 400, None, "input[1].namespace"),
    "trigger not last": ([TRIGGER, ASK], 400, "invalid_value", "input"),
    "not an item": (["text"], 400, "invalid_type", "input"),
}


@pytest.mark.parametrize("case", REFUSED)
async def test_refusals_have_the_real_form(line, case):
    items, status, code, param = REFUSED[case]

    answer = await line.send(*items)

    assert (answer.status, answer.error["code"], answer.error["param"]) == (status, code, param)
    assert [request.outcome for request in line.provider.requests] == ["refused"]


async def test_the_limits_themselves_are_allowed(line):
    call_id = {"call_id": "x" * 64}
    items = (
        NAMESPACED,
        {**ASK, "id": "msg_" + "x" * 60},
        {**CALL, **call_id, "namespace": "n"},
        {**RESULT, **call_id},
    )

    assert (await line.send(*items)).completed


async def test_a_wrong_key_gets_401(line):
    line.headers["Authorization"] = "Bearer key-relay"

    assert (await line.send(ASK)).status == 401


async def test_a_seal_opens_only_for_its_issuer_and_under_its_id(line, connect):
    [seal] = (await line.send(ASK, message("assistant", "ANSWER-1"), TRIGGER)).items

    assert "ANSWER" not in seal["encrypted_content"]
    assert (await line.send(seal, message("user", "ASK-2"))).completed
    assert line.provider.last_context.transcript() == ["1 compaction  ASK-1 ANSWER-1", "2 user        ASK-2"]
    assert "item_id" in (await line.send({**seal, "id": "cmp_other"})).error["message"]
    relay = await connect(line.transport, "relay")
    assert (await relay.send(seal)).error["code"] == "invalid_encrypted_content"


async def test_reasoning_pairs_are_enforced_on_request(line):
    line.provider.will(think("THOUGHT-1") + say("ANSWER-1"))
    reasoning, answer = (await line.send(ASK)).items
    assert (await line.send(reasoning, ASK)).completed

    line.provider.settings.reasoning_pairs = True

    assert "following item" in (await line.send(reasoning, ASK)).error["message"]
    assert reasoning["id"] in (await line.send(answer, ASK)).error["message"]
    assert (await line.send(reasoning, answer, ASK)).completed


async def test_overflow_fails_a_stream_but_refuses_a_plain_request(connect):
    line = await connect()
    line.provider.settings.window = 10

    streamed, plain = await line.send(ASK), await line.send(ASK, stream=None)

    assert (streamed.status, streamed.ending["type"]) == (200, "response.failed")
    assert plain.status == 400
    assert streamed.error["code"] == plain.error["code"] == "context_length_exceeded"


@pytest.mark.parametrize(
    "field", [{"store": True}, {"max_output_tokens": 5}, {"previous_response_id": "resp_1"}]
)
async def test_the_chatgpt_backend_refuses_with_a_detail(connect, field):
    answer = await (await connect(dialect="chatgpt")).send(ASK, **field)

    assert (answer.status, list(answer.json)) == (400, ["detail"])


async def test_the_chatgpt_backend_gives_items_only_in_events(connect):
    answer = await (await connect(dialect="chatgpt")).send(ASK)

    assert (len(answer.items), answer.response["output"]) == (1, [])


async def test_the_compact_route_knows_no_stream_or_store(connect):
    line = await connect()

    assert (await line.send(ASK, path="/responses/compact")).error["param"] == "stream"
    assert (await line.send(ASK, path="/responses/compact", stream=None)).error["param"] == "store"
    output = (await line.send(ASK, path="/responses/compact", stream=None, store=None)).json["output"]
    assert [item["type"] for item in output] == ["compaction"]
