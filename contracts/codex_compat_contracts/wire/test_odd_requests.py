"""What Codex sends only now and then, and what a gateway's clean-up therefore takes for a mistake."""

import itertools

import orjson

from codex_compat.api import (
    PIXEL,
    Gateway,
    Json,
    Provider,
    Scenario,
    Scripted,
    assert_knows,
    contract,
    expect,
    message,
    premise,
)
from codex_compat_contracts.stories import HISTORY, answered_turn, control_turn, first_turn
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.sending import assert_arrives, assert_completed

ORIGINATORS = ("codex-tui", "codex_exec", "codex_vscode", "Codex Desktop")
# Endings that look like an effort or a variant of another model, and a model that no table knows yet.
MODELS = ("gpt-5.4-mini", "gpt-5.3-codex-spark", "gpt-5.1-codex-max", "gpt-9.9-nova")
# In code mode every result answers a custom tool, and comes as a list of parts.
CALLS: list[Json] = [
    {"type": "function_call", "name": "read_file", "arguments": '{"path":"build.log"}'},
    {"type": "custom_tool_call", "name": "apply_patch", "input": "*** Begin Patch\n*** End Patch"},
]


@contract("WIRE.result-without-call", protocol="responses", rules=["requests"])
async def test_result_without_call(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A tool result with no `call_id` reaches the model, as it is or as a message.

    Codex gives an automation its prompt in this form, and one thread the message of another.
    """
    await control_turn(scripted, gateway)
    thread = await scripted.start_thread(via=gateway)
    task = {
        "type": "function_call_output",
        "id": "fco_1",
        "name": "send_message_to_thread",
        "namespace": "codex_app",
        "output": "TASK-1 is yours.",
    }

    assert_completed(await thread.send(thread.request(thread.ask("ASK-1"), task)))

    told = b"TASK-1 is yours." in orjson.dumps(official.last_request.body)
    said = "A result that answers no call did not reach the model, so it never got its task."
    expect(told, "history-lost", said, place="a result without a call", sent=task["output"])


@contract("WIRE.untidy-history", protocol="responses", rules=["requests"])
async def test_untidy_history(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """An image with no words, logs, diffs, JSON and markup arrive as they are, in each form of a result.

    The model writes its patches against the very lines that it was shown.
    """
    thread = await scripted.start_thread(via=gateway)
    items: list[Json] = [
        {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": PIXEL}]}
    ]
    outputs = [
        each for text in samples.TOOL_OUTPUTS for each in (text, [{"type": "input_text", "text": text}])
    ]
    for number, (call, output) in enumerate(itertools.product(CALLS, outputs)):
        result = {"type": f"{call['type']}_output", "output": output}
        items += [each | {"call_id": f"call_{number}"} for each in (call, result)]
    items.append(message("assistant", samples.MARKUP))

    body = thread.request(*items, thread.ask("ASK-1"), tools=samples.TOOLS)
    await assert_arrives(scenario, thread, body, "input")


@contract("WIRE.every-codex-app", protocol="responses", rules=["requests"])
async def test_every_codex_app(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """The terminal, `codex exec`, the editor and the desktop app are all served, each under its own name."""
    await control_turn(scripted, gateway)
    for number, name in enumerate(ORIGINATORS, 1):
        thread = await scripted.start_thread(via=gateway)
        agent = f"{name}/0.173.0-alpha.3.1 (Windows 10.0.26100; x86_64) unknown ({name}; 26.908.40834)"
        thread.headers = {"originator": name, "User-Agent": agent}
        body = thread.request(thread.ask(f"ASK-{number}"), tools=samples.TOOLS)

        await assert_arrives(scenario, thread, body, "input")

        await thread.disconnect()


@contract("WIRE.model-names-are-exact", protocol="responses", rules=["requests"])
async def test_model_names_are_exact(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """A model whose name is new, or much like another's, is asked or refused. No other answers in silence."""
    await control_turn(scripted, gateway)
    prefix, slash, _ = gateway.route().model.rpartition("/")
    for number, model in enumerate(MODELS, 1):
        thread = await scripted.start_thread(via=gateway)
        await thread.send(thread.request(thread.ask(f"ASK-{number}"), model=f"{prefix}{slash}{model}"))
        await thread.disconnect()

    scenario.assert_intact("model")


@contract(
    "WIRE.warm-up-of-resumed-thread", protocol="responses", transports=["websocket"], rules=["websocket"]
)
async def test_warm_up_of_resumed_thread(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A frame that adds a whole history, compacted or not, to a warm-up keeps the warm-up's input.

    It looks complete by itself, but the model would have no instructions and no tools.
    """
    thread = await scripted.start_thread(via=gateway)
    await first_turn(thread, official)

    async def resume(number: int) -> None:
        await thread.disconnect()
        past = [item for item in thread.history if item.get("role") != "developer"]
        thread.history = [message("developer", "RULES-1")]
        with premise():
            assert_completed(await thread.warm_up())
        thread.history = thread.history + past
        await answered_turn(thread, official, number)
        assert_knows(official, ["RULES-1", *HISTORY])

    await resume(2)
    # Whether a gateway can compact at all is another contract's claim.
    if (await thread.try_compact()).compactions:
        await resume(3)
