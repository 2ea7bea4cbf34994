from collections.abc import Sequence
from copy import deepcopy

from codex_compat.api import (
    Answer,
    Broken,
    Codex,
    Gateway,
    Json,
    Provider,
    Reply,
    Scenario,
    Scripted,
    as_offered,
    contract,
    emit,
    expect,
    failure,
    premise,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import assert_answered, opening_turn
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.sending import assert_arrives, assert_completed

ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}


async def relayed(scripted: Scripted, gateway: Gateway, reply: Reply) -> Answer:
    gateway.provider.will(reply)
    thread = await scripted.start_thread(via=gateway)
    answer = await thread.send(thread.request(thread.ask("ASK-1"), tools=samples.ALL_TOOLS))
    assert_completed(answer)
    return answer


async def output_of(scripted: Scripted, gateway: Gateway, items: Sequence[Json]) -> Reply:
    """These items, with each call in the form in which the gateway offers its tool to a model."""
    with premise():
        await relayed(scripted, gateway, say("ANSWER-0"))
    return emit(*as_offered(items, samples.ALL_TOOLS, gateway.provider.last_request))


@contract("WIRE.output-items", protocol="responses", rules=["responses"])
async def test_output_items(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """Every type of output item reaches the client in order with its fields.

    Codex cannot dispatch a call that lost its namespace, and takes commentary without its phase for an answer.
    """
    items = samples.model_items(official.sealer.seal("", ""))

    await relayed(scripted, gateway, await output_of(scripted, gateway, items))

    scenario.assert_intact("output")


@contract("WIRE.later-items", protocol="responses", rules=["requests", "responses"])
async def test_later_items(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """Every type of item crosses in both directions in a later turn too, and after a compaction."""
    thread = await scripted.start_thread(via=gateway)
    thread.fields = {"tools": samples.ALL_TOOLS}
    await opening_turn(thread, official)

    async def exchange_every_item(number: int) -> None:
        seal, other_seal = (official.sealer.seal("", "") for _ in range(2))
        output = samples.renumbered(samples.model_items(seal), number)
        official.will(emit(*as_offered(deepcopy(output), samples.ALL_TOOLS, official.last_request)))
        attached = {"type": "message", "role": "user", "content": samples.CONTENT_PARTS}
        thread.history += [attached, thread.ask(f"ASK-{number}")]
        answer = await assert_arrives(scenario, thread, thread.request(*thread.history), "input", "output")
        # A gateway may wrap a seal, and must then know its own wrapping again.
        for item, got in zip(output, answer.items, strict=False):
            item.update({key: got[key] for key in ["encrypted_content"] if key in item and key in got})
        thread.history += [*output, *samples.renumbered(samples.client_items(other_seal), number)]
        await assert_arrives(
            scenario, thread, thread.request(*thread.history), "input", "tools", "instructions"
        )

    await exchange_every_item(2)
    await thread.disconnect()
    # Whether a gateway can compact at all is another contract's claim.
    if (await thread.try_compact()).completed:
        await exchange_every_item(3)


@contract("WIRE.output-ids-are-valid", protocol="responses", rules=["ids"])
async def test_output_ids_are_valid(scripted: Scripted, gateway: Gateway) -> None:
    """Each output item's id has its type's prefix and at most 64 characters, and reasoning has its seal.

    Codex stores these items, and the service refuses every later request that holds a bad one.
    """
    output = await output_of(scripted, gateway, samples.model_items("")[:4])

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
    expect(answer.items, "lost", "The client got no output item.", place="output")
    if faults := faults + ["two output items share an id"] * (len(set(ids)) < len(ids)):
        said = "\n  ".join(["On the way to the client:", *faults])
        raise Broken(said, failures=[failure("ids-invalid", fault, place=fault) for fault in faults])


@contract("WIRE.deltas-add-up", protocol="responses", rules=["responses"])
async def test_deltas_add_up(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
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
    output = await output_of(scripted, gateway, [message, patch])

    await relayed(scripted, gateway, think("THOUGHT-1", summary=("First é汉字.", "Then more.")) + output)

    deltas = "events[response.{output_text,reasoning_summary_text,custom_tool_call_input}.delta]"
    scenario.assert_intact(deltas, "output[reasoning].summary")


@contract("WIRE.usage", protocol="responses", rules=["usage"])
async def test_usage(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Token counts arrive with their details. Codex decides from them when to compact, and shows them."""
    await relayed(scripted, gateway, say("ANSWER-1").with_response(usage=samples.USAGE))

    scenario.assert_intact("usage")


@contract("WIRE.sparse-usage-is-readable", protocol="responses", rules=["usage"])
async def test_sparse_usage_is_readable(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Codex can read a response whose usage has no details, or is absent.

    A gateway that fills the gaps with nulls or empty objects makes Codex reject the whole response.
    """
    counts = {"input_tokens": 1_000, "output_tokens": 20, "total_tokens": 1_020}
    official.will(say("ANSWER-1").with_response(usage=counts), say("ANSWER-2").with_response(usage=None))
    thread = await codex.start_thread(via=gateway)

    first = await thread.turn("ASK-1")
    second = await thread.turn("ASK-2")

    counted = first.usage.get("totalTokens")
    said = f"Codex counted {counted} of 1020 tokens."
    expect(
        counted == 1_020, "changed" if counted else "lost", said, place="usage", sent=1_020, arrived=counted
    )
    assert_answered(second, "ANSWER-2")


@contract("WIRE.unfinished-turn-goes-on", protocol="responses", rules=["responses"])
async def test_unfinished_turn_goes_on(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """`end_turn: false` reaches Codex, which then asks again. Without it the agent stops in mid-task."""
    official.will(say("ANSWER-1").with_response(end_turn=False), say("ANSWER-2"))
    thread = await codex.start_thread(via=gateway)

    assert_answered(await thread.turn("ASK-1"), "ANSWER-1", "ANSWER-2")


@contract("WIRE.rate-limits-reach-codex", protocol="responses", rules=["usage"])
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
    told = any(update["rateLimits"].get("primary") for update in updates)
    place = (
        "headers.x-codex-primary-used-percent" if codex.transport == "http" else "events[codex.rate_limits]"
    )
    expect(told, "lost", "Codex got no rate limits.", place=place, sent="42.5", severity="minor")


@contract("WIRE.turn-state-returns", protocol="responses", transports=["http"], rules=["responses"])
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
    echoed = any("x-codex-turn-state" in call.headers for call in gateway.calls)
    place = f"{'request-headers' if echoed else 'headers'}.x-codex-turn-state"
    said = "The turn's second request came without the provider's x-codex-turn-state."
    expect(returned, "lost", said, place=place, sent="STATE-1", severity="minor")


@contract("WIRE.response-headers", protocol="responses", transports=["http"], rules=["responses"])
async def test_response_headers(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """The headers that Codex acts on arrive.

    They tell the user that another model answered, and keep reasoning from being counted twice.
    """
    await relayed(scripted, gateway, say("ANSWER-1").with_headers(samples.HANDSHAKE_HEADERS))

    # Over a socket to the provider, these come once, in its handshake.
    if official.last_request.transport == "http":
        scenario.assert_intact("headers.{openai-model,x-reasoning-included}")


@contract("WIRE.metadata-events", protocol="responses", rules=["responses"])
async def test_metadata_events(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """`response.metadata` events arrive. They carry the serving model and the turn state inside a stream."""
    await relayed(scripted, gateway, say("ANSWER-1").with_events(samples.METADATA_EVENT))

    scenario.assert_intact("events[response.metadata]")
