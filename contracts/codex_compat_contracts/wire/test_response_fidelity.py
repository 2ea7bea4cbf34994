from collections.abc import Sequence

from codex_compat.api import (
    Answer,
    Codex,
    Gateway,
    Json,
    Provider,
    Reply,
    Scripted,
    contract,
    emit,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import assert_answered
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.meaning import assert_same, differences, plain_items
from codex_compat_contracts.wire.tool_forms import ToolForms, tools_in

ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}


# Some gateways refuse output from a tool that the request did not declare.
ALL_TOOLS = [*samples.TOOLS, {"type": "local_shell"}, {"type": "image_generation"}]


async def relayed(scripted: Scripted, gateway: Gateway, reply: Reply) -> Answer:
    gateway.provider.will(reply)
    thread = await scripted.start_thread(via=gateway)
    answer = await thread.send(thread.request(thread.ask("ASK-1"), tools=ALL_TOOLS))
    assert answer.completed, f"The request failed: {answer}"
    return answer


async def as_offered(scripted: Scripted, gateway: Gateway, items: Sequence[Json]) -> Reply:
    """These items, with each call in the form in which the gateway offers its tool to a model."""
    await relayed(scripted, gateway, say("ANSWER-0"))
    request = gateway.provider.last_request
    forms = ToolForms(tools_in({"tools": ALL_TOOLS}, []), tools_in(request.body, request.items))
    return emit(*forms.convert(items))


@contract("WIRE.output-items", rules=["responses"])
async def test_output_items(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Every type of output item reaches the client in order with its fields.

    Codex cannot dispatch a call that lost its namespace, and takes commentary without its phase for an answer.
    """
    items = samples.model_items(official.sealer.seal("", ""))

    answer = await relayed(scripted, gateway, await as_offered(scripted, gateway, items))

    sent, got = (plain_items(side, to_client=True) for side in (items, answer.items))
    assert_same(differences("output", sent, got), "the client")


@contract("WIRE.output-ids-are-valid", rules=["ids"])
async def test_output_ids_are_valid(scripted: Scripted, gateway: Gateway) -> None:
    """Each output item's id has its type's prefix and at most 64 characters, and reasoning has its seal.

    Codex stores these items, and the service refuses every later request that holds a bad one.
    """
    output = await as_offered(scripted, gateway, samples.model_items("")[:4])

    answer = await relayed(scripted, gateway, think("THOUGHT-1") + output)

    faults = []
    for item in answer.items:
        kind, item_id = str(item.get("type")), str(item.get("id") or "")
        if item_id and not item_id.startswith(ID_PREFIXES.get(kind, "")):
            faults.append(f"output[{kind}].id does not start with {ID_PREFIXES[kind]}")
        faults += [
            f"output[{kind}].{key} is too long" for key in ("id", "call_id") if len(str(item.get(key))) > 64
        ]
        if kind == "reasoning" and item_id and not item.get("encrypted_content"):
            faults.append("output[reasoning] has an id but no encrypted_content")
    ids = [str(item["id"]) for item in answer.items if item.get("id")]
    assert answer.items, "The client got no output item."
    assert_same(faults + ["two output items share an id"] * (len(set(ids)) < len(ids)), "the client")


@contract("WIRE.deltas-add-up", rules=["responses"])
async def test_deltas_add_up(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Text, reasoning summaries and custom tool input arrive as deltas that add up to the whole.

    The deltas are what the user watches. They may be regrouped.
    """
    message = samples.model_items("")[0]
    patch = {
        "type": "custom_tool_call",
        "id": "ctc_1",
        "call_id": "call_1",
        "name": "apply_patch",
        "input": "*** " * 9,
    }
    output = await as_offered(scripted, gateway, [message, patch])

    answer = await relayed(scripted, gateway, think("THOUGHT-1") + output)

    summary = official.last_request.output[0]["summary"]
    wholes = {
        "response.reasoning_summary_text.delta": summary[0]["text"],
        "response.output_text.delta": message["content"][0]["text"],
        "response.custom_tool_call_input.delta": patch["input"],
    }
    sums = {
        kind: "".join(str(e.get("delta")) for e in answer.events if e["type"] == kind) or None
        for kind in wholes
    }
    reasoning = next((item for item in answer.items if item.get("type") == "reasoning"), {})
    found = [
        *differences("sum", wholes, sums),
        *differences("reasoning.summary", summary, reasoning.get("summary")),
    ]
    assert_same(found, "the client")


@contract("WIRE.usage", rules=["usage"])
async def test_usage(scripted: Scripted, gateway: Gateway) -> None:
    """Token counts arrive with their details. Codex decides from them when to compact, and shows them."""
    answer = await relayed(scripted, gateway, say("ANSWER-1").with_response(usage=samples.USAGE))

    assert_same(differences("usage", samples.USAGE, answer.response.get("usage")), "the client")


@contract("WIRE.sparse-usage-is-readable", rules=["usage"])
async def test_sparse_usage_is_readable(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Codex can read a response whose usage has no details, or is absent.

    A gateway that fills the gaps with nulls or empty objects makes Codex reject the whole response.
    """
    counts = {"input_tokens": 1_000, "output_tokens": 20, "total_tokens": 1_020}
    official.will(say("ANSWER-1").with_response(usage=counts), say("ANSWER-2").with_response(usage=None))
    thread = await codex.start_thread(via=gateway)

    first = await thread.turn("ASK-1")
    second = await thread.turn("ASK-2")

    assert first.usage.get("totalTokens") == 1_020, (
        f"Codex counted {first.usage.get('totalTokens')} of 1020 tokens."
    )
    assert_answered(second, "ANSWER-2")


@contract("WIRE.unfinished-turn-goes-on", rules=["responses"])
async def test_unfinished_turn_goes_on(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """`end_turn: false` reaches Codex, which then asks again. Without it the agent stops in mid-task."""
    official.will(say("ANSWER-1").with_response(end_turn=False), say("ANSWER-2"))
    thread = await codex.start_thread(via=gateway)

    assert_answered(await thread.turn("ASK-1"), "ANSWER-1", "ANSWER-2")


@contract("WIRE.rate-limits-reach-codex", rules=["usage"])
async def test_rate_limits_reach_codex(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Codex learns how much of the plan is used, so that it can warn before the limit.

    A gateway that pools accounts may report figures of its own.
    """
    official.will(
        say("ANSWER-1").with_headers(samples.RATE_LIMIT_HEADERS).with_events(samples.RATE_LIMIT_EVENT)
    )
    thread = await codex.start_thread(via=gateway)

    turn = await thread.turn("ASK-1")

    updates = (
        note["params"] for note in turn.notifications if note["method"] == "account/rateLimits/updated"
    )
    assert any(update["rateLimits"].get("primary") for update in updates), "Codex got no rate limits."


@contract("WIRE.turn-state-returns", transports=["http"], rules=["responses"])
async def test_turn_state_returns(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """The provider's `x-codex-turn-state` comes back with the turn's next request.

    It keeps a turn on the server that holds its cache; without it every tool call starts cold.
    """
    official.will(
        run_tool(printing="TOOL-1").with_headers({"x-codex-turn-state": "STATE-1"}), say("ANSWER-1")
    )
    thread = await codex.start_thread(via=gateway)

    await thread.turn("ASK-1")

    request = official.last_request
    # An open socket to the provider pins the turn by itself.
    returned = request.transport == "websocket" or request.headers.get("x-codex-turn-state") == "STATE-1"
    assert returned, "The turn's second request came without the provider's x-codex-turn-state."


@contract("WIRE.response-headers", transports=["http"], rules=["responses"])
async def test_response_headers(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """The headers that Codex acts on arrive.

    They tell the user that another model answered, keep reasoning from being counted twice, and refresh the
    catalog.
    """
    headers = {"openai-model": "gpt-6-luna", "x-reasoning-included": "true"}
    await scripted.get("/models?client_version=0", via=gateway)
    # The provider's tag matters only where Codex gets the provider's own catalog.
    if any(exchange.purpose == "models" for exchange in official.exchanges) and not gateway.claims(
        "basic-catalog"
    ):
        headers["x-models-etag"] = '"synthetic-1"'

    answer = await relayed(scripted, gateway, say("ANSWER-1").with_headers(headers))

    if official.last_request.transport == "http":
        assert_same(differences("headers", headers, answer.headers), "the client")


@contract("WIRE.metadata-events", rules=["responses"])
async def test_metadata_events(scripted: Scripted, gateway: Gateway) -> None:
    """`response.metadata` events arrive. They carry the serving model and the turn state inside a stream."""
    event = {
        "type": "response.metadata",
        "headers": {"openai-model": "gpt-6-luna", "x-codex-turn-state": "STATE-1"},
    }

    answer = await relayed(scripted, gateway, say("ANSWER-1").with_events(event))

    assert_same(differences("events", [event], answer.events), "the client")
