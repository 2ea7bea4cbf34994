from codex_compat.api import (
    Answer,
    Broken,
    CannotPlay,
    Codex,
    Gateway,
    Json,
    Provider,
    Reply,
    Scenario,
    Scripted,
    ScriptedThread,
    assert_knows,
    compaction,
    contract,
    expect,
    message,
    premise,
    refuse,
    run_tool,
    say,
)
from codex_compat_contracts.stories import (
    HISTORY,
    LARGE_SEAL_BYTES,
    assert_answered,
    assert_compacted_once,
    compacted_turn,
    first_turn,
    opening_turn,
)
from codex_compat_contracts.wire.sending import send_to_compact_route


@contract("WIRE.compaction-replaces-history", rules=["compaction"])
async def test_compaction_replaces_history(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """After a compaction in mid-turn, the provider gets the compacted history and not the old one as well.

    Otherwise the thread overflows right after it was compacted.
    """
    official.will(run_tool(printing="TOOL-1").using(60_000), say("ANSWER-1"))
    thread = await codex.start_thread(via=gateway, config={"model_auto_compact_token_limit": 50_000})

    turn = await thread.turn("ASK-1")

    with premise():
        assert_compacted_once(turn)
    assert_answered(turn, "ANSWER-1")
    assert_knows(official, ["ASK-1", "TOOL-1"])
    assert_replaced(official, "The compacted tool result was sent again in full.")


@contract("WIRE.second-compaction", rules=["compaction"])
async def test_second_compaction(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A second compaction keeps what the first one held, as every long thread needs."""
    official.settings.seal_bytes = LARGE_SEAL_BYTES
    thread = await scripted.start_thread(via=gateway)
    await compacted_turn(thread, official)
    await opening_turn(thread, official, 2)

    await thread.compact()
    await thread.turn("ASK-3")

    assert_knows(official, [*HISTORY, "ASK-2", "ANSWER-2", "ASK-3"])


@contract("WIRE.failed-compaction-keeps-history", rules=["compaction"])
async def test_failed_compaction_keeps_history(
    scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """When the provider fails a compaction, no made-up success takes the history's place."""
    thread = await scripted.start_thread(via=gateway)
    await first_turn(thread, official)
    fail_compactions(official, compaction().ended("failed", after="response.created", code="invalid_prompt"))

    require_attempt(official, completed=(await thread.try_compact()).completed)
    await thread.turn("ASK-2")

    assert_knows(official, [*HISTORY, "ASK-2"])


@contract("WIRE.local-compaction", rules=["compaction"])
async def test_local_compaction(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Under another provider name Codex compacts by asking for a summary, and the history survives that too."""
    thread = await codex.start_thread(via=gateway, config={"model_providers.compat.name": "Gateway"})
    await first_turn(thread, official)

    await thread.compact()
    if any(call.asks_model and not call.asks_for_turn for call in gateway.calls):
        raise CannotPlay("This Codex asks for a seal under any provider name.")
    await thread.turn("ASK-2")

    assert_knows(official, [*HISTORY, "ASK-2"])


@contract("WIRE.compaction-sees-everything", rules=["compaction"])
async def test_compaction_sees_everything(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """A compaction request arrives whole. What is trimmed from it is gone from the thread for good."""
    thread = await long_thread(scripted, gateway)

    await thread.compact()

    await assert_compacted_whole(scenario, thread, official)


@contract("WIRE.compact-endpoint", needs=["compact-endpoint"], transports=["http"], rules=["compaction"])
async def test_compact_endpoint(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """`/responses/compact` works, and its output carries the history into the next turn. Older Codex needs it."""
    thread = await long_thread(scripted, gateway)
    body = thread.request(*thread.history)

    answer = await compact_by_route(thread, body)

    assert_compacted(answer)
    await assert_compacted_whole(scenario, thread, official)
    assert_replaced(official, "The reply was the old history, not a compacted one.")


@contract(
    "WIRE.zstd-compact-endpoint", needs=["compact-endpoint", "zstd"], transports=["http"], rules=["zstd"]
)
async def test_zstd_compact_endpoint(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """zstd is understood on the compact route too, or a logged-in user's thread works until it must compact."""
    thread = await scripted.start_thread(via=gateway)
    await first_turn(thread, official)

    answer = await compact_by_route(thread, thread.request(*thread.history), compress=True)

    assert_compacted(answer)
    await thread.turn("ASK-2")
    assert_knows(official, [*HISTORY, "ASK-2"])


@contract(
    "WIRE.failed-compact-endpoint-keeps-history",
    needs=["compact-endpoint"],
    transports=["http"],
    rules=["compaction"],
)
async def test_failed_compact_endpoint(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """When the provider refuses `/responses/compact`, no made-up success takes the history's place."""
    thread = await scripted.start_thread(via=gateway)
    await first_turn(thread, official)
    fail_compactions(official, refuse(400, "invalid_prompt"))

    answer = await compact_by_route(thread, thread.request(*thread.history))
    require_attempt(official, completed=answer.status == 200)
    await thread.turn("ASK-2")

    assert_knows(official, [*HISTORY, "ASK-2"])


def fail_compactions(provider: Provider, failing: Reply) -> None:
    """A gateway may ask for a summary in place of a seal."""
    provider.will_compact(failing.always())
    provider.will_summarise(failing.always())


def require_attempt(provider: Provider, *, completed: bool) -> None:
    """A gateway that refuses every compaction never meets one that fails."""
    with premise():
        attempted = completed or any(request.purpose != "turn" for request in provider.requests)
        expect(attempted, "request-failed", "The compaction failed before it reached the provider.")


def assert_replaced(provider: Provider, said: str) -> None:
    seen = provider.last_context
    expect(
        not seen.of_kind("tool result"),
        "history-wrong",
        said,
        place="what a compaction replaced",
        arrived=seen,
    )


def assert_compacted(answer: Answer) -> None:
    expect(answer.status == 200, "request-failed", f"The compaction failed: {answer}", arrived=answer)


async def long_thread(scripted: Scripted, gateway: Gateway) -> ScriptedThread:
    """Its last marker stands in the middle of a long tool result, and many items follow."""
    thread = await scripted.start_thread(via=gateway)
    await first_turn(thread, gateway.provider)
    call = {"type": "function_call", "call_id": "call_log", "name": "exec_command", "arguments": "{}"}
    lines = "a line of the log\n" * 800
    thread.history += [
        call,
        {"type": "function_call_output", "call_id": "call_log", "output": f"{lines}TOOL-2 {lines}"},
    ]
    thread.history += [message(role, f"Point {n}.") for n in range(40) for role in ("user", "assistant")]
    return thread


async def compact_by_route(thread: ScriptedThread, body: Json, *, compress: bool = False) -> Answer:
    """As in Codex, the output of a 200 becomes the history."""
    answer = await send_to_compact_route(thread, body, compress=compress)
    if answer.status == 200:
        output = answer.json.get("output")
        if not (isinstance(output, list) and all(isinstance(item, dict) for item in output)):
            place = "the output of /responses/compact"
            raise Broken("The reply has no output.", code="lost", place=place, arrived=answer.text)
        thread.history = output
    return answer


async def assert_compacted_whole(scenario: Scenario, thread: ScriptedThread, provider: Provider) -> None:
    # A gateway that asks for a summary instead is judged by what the model knows afterwards.
    if provider.requests[-1].purpose == "compaction":
        scenario.assert_intact("input", "instructions", "tools")
    await thread.turn("ASK-2")
    assert_knows(provider, [*HISTORY, "TOOL-2", "ASK-2"])
