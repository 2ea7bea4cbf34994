"""What the model is told. Codex's history has shapes that neither other protocol takes as they are."""

from codex_compat.api import (
    AWKWARD_TEXT,
    PIXEL,
    Codex,
    Scenario,
    Scripted,
    assert_knows,
    contract,
    expect,
    message,
    premise,
    say,
)
from codex_compat_contracts.bridge.stories import (
    HTTP,
    assert_history_arrives,
    bridged_provider,
    result,
    scripted_thread,
    shell_call,
)
from codex_compat_contracts.stories import answered_turn, opening_turn
from codex_compat_contracts.wire.sending import assert_arrives, assert_completed

OTHER_PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
SCREENSHOT = [{"type": "input_text", "text": "TOOL-1"}, {"type": "input_image", "image_url": OTHER_PIXEL}]


@contract("BRIDGE.codex-instructions-arrive", protocol="bridged", transports=HTTP, rules=["B1"])
async def test_codex_instructions_arrive(codex: Codex, scenario: Scenario) -> None:
    """Codex's own prompt, the user's settings, AGENTS.md and a rule that is added in mid-thread all reach the model."""
    provider = await bridged_provider(scenario)
    (workspace := scenario.folder / "project").mkdir()
    (workspace / "AGENTS.md").write_text("RULES-1", encoding="utf-8")
    thread = await codex.start_thread(
        via=scenario.gateway, workspace=workspace, developerInstructions="RULES-2"
    )
    await opening_turn(thread, provider)
    await thread.request("thread/inject_items", items=[message("developer", "RULES-3")])

    await answered_turn(thread, provider, 2)

    scenario.assert_intact("instructions")
    assert_knows(provider, ["RULES-1", "RULES-2", "RULES-3"])


@contract("BRIDGE.instructions-anywhere", protocol="bridged", transports=HTTP, rules=["B1"])
async def test_instructions_anywhere(scripted: Scripted, scenario: Scenario) -> None:
    """Every part of every developer message arrives, wherever it stands. Many providers take only one, at the start."""
    thread, _ = await scripted_thread(scenario)
    thread.instructions = "RULES-1"
    in_parts = message("developer", "RULES-2")
    in_parts["content"] += message("developer", f"RULES-3 {AWKWARD_TEXT}")["content"]
    opening = (
        in_parts,
        message("developer", "RULES-4"),
        thread.ask("ASK-1"),
        message("assistant", "ANSWER-1"),
    )
    loop = (shell_call("call_1", "ls"), result("call_1", "TOOL-1"), message("developer", "RULES-6"))

    body = thread.request(*opening, message("developer", "RULES-5"), thread.ask("ASK-2"), *loop)

    await assert_arrives(scenario, thread, body, "instructions", "input")


@contract("BRIDGE.message-between-results", protocol="bridged", transports=HTTP, rules=["B3"])
async def test_message_between_results(scripted: Scripted, scenario: Scenario) -> None:
    """An image and a notice between the results of parallel calls are moved behind them.

    Codex puts a notice there when it shrinks an image. The provider would refuse every later turn of the thread.
    """
    calls = (shell_call("call_1", "show"), shell_call("call_2", "ls"))
    results = (result("call_1", SCREENSHOT), message("developer", "RULES-1"), result("call_2", "TOOL-2"))
    await assert_history_arrives(scenario, *calls, *results, places=("input", "instructions"))


@contract("BRIDGE.text-between-call-and-result", protocol="bridged", transports=HTTP, rules=["B3"])
async def test_text_between_call_and_result(scripted: Scripted, scenario: Scenario) -> None:
    """What the model wrote between and after its calls stays in their step, before the results."""
    first, second = shell_call("call_1", "pwd"), shell_call("call_2", "ls")
    step = (message("assistant", "ANSWER-1"), first, message("assistant", "ANSWER-2"), second)
    results = (result("call_1", ""), result("call_2", f"TOOL-2 {AWKWARD_TEXT}"))
    await assert_history_arrives(scenario, *step, message("assistant", "ANSWER-3"), *results)


@contract("BRIDGE.history-ends-with-answer", protocol="bridged", transports=HTTP, rules=["B3"])
async def test_history_ends_with_answer(scripted: Scripted, scenario: Scenario) -> None:
    """A history that ends with the model's own words is accepted. Codex sends one when it retries a broken stream."""
    await assert_history_arrives(scenario, message("assistant", "ANSWER-1"))


@contract("BRIDGE.foreign-call-ids", protocol="bridged", transports=HTTP, rules=["B3"])
async def test_foreign_call_ids(scripted: Scripted, scenario: Scenario) -> None:
    """Calls with the ids that other providers gave them are accepted, each with its own result."""
    ids = ("functions.exec_command:0", "functions.exec_command:1")
    calls = (shell_call(call_id, f"cat {number}") for number, call_id in enumerate(ids))
    results = (result(call_id, f"TOOL-{number}") for number, call_id in enumerate(ids))
    await assert_history_arrives(scenario, *calls, *results)


@contract("BRIDGE.images-stay-images", protocol="bridged", transports=HTTP, rules=["B5"])
async def test_images_stay_images(scripted: Scripted, scenario: Scenario) -> None:
    """The user's images, and those in a tool's result, arrive as images. As text, one fills the window."""
    attached = message("user", "ASK-2", images=[PIXEL])
    await assert_history_arrives(
        scenario, attached, shell_call("call_1", "show"), result("call_1", SCREENSHOT)
    )


@contract("BRIDGE.foreign-compaction-is-not-dropped", protocol="bridged", transports=HTTP, rules=["B10"])
async def test_foreign_compaction(scripted: Scripted, scenario: Scenario) -> None:
    """A compaction that nobody can open is refused. Otherwise the model answers without the thread's history."""
    thread, provider = await scripted_thread(scenario)
    history = [thread.ask("ASK-1"), thread.ask("ASK-2")]
    with premise():
        assert_completed(await thread.send(thread.request(*history)))
    history.insert(1, {"type": "compaction", "id": "cmp_1", "encrypted_content": f"gAAAAAB{'q7Zx' * 40}"})
    provider.will(say("ANSWER-2"))

    answer = await thread.send(thread.request(*history))

    said = "The model answered, though nobody could read the thread's compacted history."
    place = "compacted history, after a switch"
    expect(
        not answer.completed,
        "history-lost",
        said,
        place=place,
        sent="another provider's compaction",
        arrived=answer,
    )
    said = f"The client was not told why the turn failed: {answer}"
    expect(answer.error.get("message"), "refusal-unclear", said, place="no message", arrived=answer)
