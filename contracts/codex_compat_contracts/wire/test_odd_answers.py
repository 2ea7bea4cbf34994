"""What a model answers only now and then, and what a gateway's guards therefore take for a fault."""

from codex_compat.api import (
    Codex,
    Gateway,
    Provider,
    Reply,
    Scenario,
    Scripted,
    contract,
    emit,
    expect,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import assert_answered, control_turn
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.sending import assert_completed

REPEATS = 3
# Sizes of 11 to 12 MB are reported for answers with one image.
IMAGE_CHARACTERS = 11 * 2**20


@contract("WIRE.repeated-call-runs-again", protocol="responses", rules=["turns"])
async def test_repeated_call(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A call that the model makes again, with the same arguments, runs again, as when it waits for a build."""
    official.will(*[run_tool(printing="TOOL-1")] * REPEATS, say("ANSWER-1"))
    thread = await scripted.start_thread(via=gateway)

    turn = await thread.turn("ASK-1")

    runs = thread.tool_runs
    said = f"The model made {REPEATS} calls, and {runs} ran."
    expect(runs == REPEATS, "tool-miscounted", said, sent=f"{REPEATS} calls", arrived=f"{runs} runs")
    assert_answered(turn, "ANSWER-1")


@contract("WIRE.silent-ending", protocol="responses", rules=["responses"])
async def test_silent_ending(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A turn completes where the model has nothing to add to a tool's result. Codex would retry an error.

    The response then holds an empty message, only reasoning, or nothing. A gateway may ask again first.
    """
    for number, silence in enumerate((say(""), think("THOUGHT-1"), Reply()), 1):
        official.clear_script()
        official.will(run_tool(printing="TOOL-1"), silence.always())
        thread = await scripted.start_thread(via=gateway)

        assert_answered(await thread.turn(f"ASK-{number}"))


@contract("WIRE.calls-in-any-form", protocol="responses", rules=["streams"])
async def test_calls_in_any_form(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Calls arrive whole where their deltas alternate, and where they have none. Codex reads the finished item."""
    calls = run_tool(printing="TOOL-1") + run_tool(printing="TOOL-2")
    for number, reply in enumerate((calls.in_form("interleaved"), calls.in_form("whole-calls")), 1):
        gateway.provider.will(reply)
        thread = await scripted.start_thread(via=gateway)

        assert_completed(await thread.send(thread.request(thread.ask(f"ASK-{number}"))))

    scenario.assert_intact("output")


@contract("WIRE.searched-answer", protocol="responses", rules=["responses"])
async def test_searched_answer(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """Commentary, a hosted search, raw reasoning and a final answer with citations and markup all arrive."""
    official.will(emit(*samples.searched_answer(official.sealer.seal("", ""))))
    thread = await scripted.start_thread(via=gateway)

    assert_completed(await thread.send(thread.request(thread.ask("ASK-1"), tools=samples.TOOLS)))

    scenario.assert_intact("output", "events[response.{output_text,reasoning_text}.delta]")


@contract("WIRE.large-image", protocol="responses", rules=["streams"])
async def test_large_image(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """An image of 11 MB arrives. It is one event, and it is billed whether or not it gets through."""
    await control_turn(scripted, gateway)
    image = {"type": "image_generation_call", "id": "ig_1", "status": "completed"}
    official.will(emit(image | {"result": "A" * IMAGE_CHARACTERS}).with_response(output=[]))
    thread = await scripted.start_thread(via=gateway)

    answer = await thread.send(thread.request(thread.ask("ASK-1"), tools=samples.ALL_TOOLS))

    size = sum(len(item.get("result") or "") for item in answer.items)
    # Where a gateway gives images another form whatever their size, `WIRE.output-items` judges that.
    recast = any(item.get("type") == "message" for item in answer.items)
    expect(
        answer.completed and (size == IMAGE_CHARACTERS or recast),
        "wrong-answer",
        "The image arrived cut, or not at all.",
        place="a large event",
        sent=f"{IMAGE_CHARACTERS} characters",
        arrived=f"{size} characters",
    )


@contract(
    "WIRE.refused-upgrade-recovers", protocol="responses", transports=["websocket"], rules=["websocket"]
)
async def test_refused_upgrade_recovers(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Where the provider answers an upgrade with 404, the turn succeeds over HTTP. The key is not to blame."""
    codex.allow_fallback()
    official.settings.upgrade_status = 404
    official.drop_sockets()
    official.will(say("ANSWER-1"))

    assert_answered(await (await codex.start_thread(via=gateway, retries=1)).turn("ASK-1"), "ANSWER-1")
