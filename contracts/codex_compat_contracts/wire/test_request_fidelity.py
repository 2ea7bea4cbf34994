from codex_compat.api import (
    AWKWARD_TEXT,
    PIXEL,
    Codex,
    Gateway,
    HarnessError,
    Provider,
    Scenario,
    Scripted,
    assert_knows,
    contract,
    expect,
    message,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import assert_answered, opening_turn
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.sending import assert_arrives

FIELDS = (
    *samples.REQUEST_FIELDS,
    "model",
    "tool_choice",
    "prompt_cache_key",
    "truncation",
    "max_output_tokens",
)


@contract("WIRE.request-fields", rules=["requests"])
async def test_request_fields(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Every request field that Codex sets arrives with its value.

    A lost one silently undoes the user's choice of effort, speed, output schema or storage.
    """
    thread = await scripted.start_thread(via=gateway)
    await assert_arrives(
        scenario, thread, thread.request(thread.ask("ASK-1"), **samples.REQUEST_FIELDS), *FIELDS
    )


@contract("WIRE.field-values", protocol="responses", rules=["requests"])
async def test_field_values(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Each effort, speed, summary and verbosity that a user can choose arrives, not only the usual ones."""
    for number, fields in enumerate(samples.OTHER_FIELD_VALUES, 1):
        thread = await scripted.start_thread(via=gateway)
        await assert_arrives(scenario, thread, thread.request(thread.ask(f"ASK-{number}"), **fields), *fields)


@contract("WIRE.schemas-are-exact", protocol="responses", rules=["requests"])
async def test_schemas_are_exact(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Schemas arrive with their order, large numbers, empty objects and odd names, which JSON libraries change.

    The model writes the fields of a structured answer in the schema's order, and only the values that it allows.
    """
    thread = await scripted.start_thread(via=gateway)
    form = samples.REQUEST_FIELDS["text"]["format"] | {"schema": samples.AWKWARD_SCHEMA}
    body = thread.request(thread.ask("ASK-1"), text={"format": form}, tools=samples.AWKWARD_TOOLS)
    await assert_arrives(scenario, thread, body, "text.format", "tools")


@contract("WIRE.later-request-fields", rules=["requests"])
async def test_later_request_fields(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """Settings and tools that change in mid-thread arrive, also in a frame that continues a response."""
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official)
    changed = ("instructions", "reasoning", "service_tier", "text")
    thread.fields = {name: samples.REQUEST_FIELDS[name] for name in changed} | {"tools": samples.TOOLS[:1]}
    await thread.turn("ASK-2")
    thread.fields = {}

    await thread.turn("ASK-3")

    scenario.assert_intact(*changed, "tools")


@contract("WIRE.chosen-model-answers", protocol="responses", rules=["requests"])
async def test_chosen_model_answers(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A turn for another model reaches that model or is refused. Otherwise `/model` does nothing, in silence."""
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official)
    first = official.last_request.body["model"]
    prefix, slash, _ = gateway.route().model.rpartition("/")
    chosen = "gpt-6-luna" if first != "gpt-6-luna" else "gpt-6-sol"
    thread.fields = {"model": f"{prefix}{slash}{chosen}"}

    if (await thread.try_turn("ASK-2")).completed:
        said = "The user chose another model, but the first one answered."
        expect(
            official.last_request.body["model"] != first,
            "changed",
            said,
            place="model",
            sent=chosen,
            arrived=first,
            severity="critical",
        )


@contract("WIRE.client-metadata", protocol="responses", rules=["requests"])
async def test_client_metadata(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """`client_metadata` arrives. It names the thread, and on a socket it stands in for the request's headers.

    Without it a turn loses the server that holds its cache, and a further gateway cannot find its history.
    """
    thread = await scripted.start_thread(via=gateway)
    body = thread.request(thread.ask("ASK-1"))
    body["client_metadata"]["x-codex-turn-state"] = "STATE-1"
    await assert_arrives(scenario, thread, body, "client_metadata")


@contract("WIRE.tool-definitions", rules=["requests"])
async def test_tool_definitions(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Every kind of tool arrives whole. Otherwise MCP tools, patching or search vanish behind a 200."""
    thread = await scripted.start_thread(via=gateway)
    kinds = samples.TOOLS if gateway.provider.bridged else samples.ALL_TOOLS
    body = thread.request(thread.ask("ASK-1"), tools=kinds + samples.MANY_TOOLS, parallel_tool_calls=True)
    await assert_arrives(scenario, thread, body, "tools", "parallel_tool_calls")


@contract("WIRE.tools-as-input-items", rules=["requests"])
async def test_tools_as_input_items(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Tools and instructions arrive when they travel as input items, which is how current models get them."""
    thread = await scripted.start_thread(via=gateway)
    tools = {"type": "additional_tools", "id": "at_1", "role": "developer", "tools": samples.TOOLS[:3]}
    body = thread.request(
        tools, message("developer", "RULES-1"), thread.ask("ASK-1"), tools=None, instructions=None
    )
    await assert_arrives(scenario, thread, body, "tools", "instructions")


@contract("WIRE.input-items", protocol="responses", rules=["requests"])
async def test_input_items(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """Every type of history item arrives in order with its fields, or the model works from another past."""
    thread = await scripted.start_thread(via=gateway)
    seal, other_seal = (official.sealer.seal("", "") for _ in range(2))
    history = (*samples.model_items(seal), *samples.client_items(other_seal))
    body = thread.request(thread.ask("ASK-1"), *history, thread.ask("ASK-2"), tools=samples.TOOLS)
    await assert_arrives(scenario, thread, body, "input", "instructions", "tools", "reasoning.effort")


@contract("WIRE.content-parts", protocol="responses", rules=["requests"])
async def test_content_parts(scenario: Scenario, scripted: Scripted, gateway: Gateway) -> None:
    """Text in any script, images and audio arrive unchanged, or the model answers about what it never saw."""
    thread = await scripted.start_thread(via=gateway)
    attached = {"type": "message", "role": "user", "content": samples.CONTENT_PARTS}
    await assert_arrives(scenario, thread, thread.request(attached, thread.ask("ASK-1")), "input")


@contract("WIRE.uploaded-files", protocol="responses", rules=["requests"])
async def test_uploaded_files(
    scenario: Scenario, scripted: Scripted, gateway: Gateway, official: Provider
) -> None:
    """An attachment that is given by its file id arrives, or the request is refused.

    A file belongs to one account, so a gateway may refuse it. Dropping it hides that the model never saw it.
    """
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official, 0)
    attached = {"type": "message", "role": "user", "content": samples.FILE_PARTS}

    if (await thread.send(thread.request(attached, thread.ask("ASK-1")))).completed:
        scenario.assert_intact("input")


@contract("WIRE.cache-key-is-stable", protocol="responses", rules=["requests"])
async def test_cache_key_is_stable(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A thread's requests share one `prompt_cache_key`, or every turn is slower and billed in full."""
    thread = await scripted.start_thread(via=gateway)
    await opening_turn(thread, official)
    await thread.turn("ASK-2")

    keys = sorted({str(request.body.get("prompt_cache_key") or "") for request in official.requests})
    said = "The thread's requests did not share one prompt_cache_key."
    shared = len(keys) == 1 and "" not in keys
    expect(
        shared,
        "lost",
        said,
        place="prompt_cache_key",
        sent=thread.id,
        arrived=", ".join(keys),
        severity="minor",
    )


@contract("WIRE.codex-request-intact", rules=["requests"])
async def test_codex_request_intact(
    scenario: Scenario, codex: Codex, gateway: Gateway, official: Provider
) -> None:
    """What this version of Codex really sends arrives whole, so a field that is new in a release is covered."""
    official.will(think("THOUGHT-1") + run_tool(printing="TOOL-1"), say("ANSWER-1"))
    thread = await codex.start_thread(via=gateway, config=samples.CODEX_SETTINGS, serviceTier="priority")

    await thread.turn(f"ASK-1 {AWKWARD_TEXT}", images=[PIXEL])

    fields = {name for call in gateway.calls for name in call.body} - {"client_metadata"}
    scenario.assert_intact(*sorted(fields), "instructions", "tools")


@contract("WIRE.zstd-from-codex", needs=["zstd"], transports=["http"], rules=["zstd"])
async def test_zstd_from_codex(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Under a ChatGPT login Codex compresses every request with zstd, and the turn works."""
    official.will(say("ANSWER-1"))
    thread = await codex.start_thread(
        via=gateway, login=True, config={"model_providers.compat.name": "OpenAI"}
    )

    turn = await thread.turn("ASK-1")

    if not any(call.headers.get("content-encoding") == "zstd" for call in gateway.calls):
        raise HarnessError("Codex did not compress its request, so this proves nothing.")
    assert_answered(turn, "ANSWER-1")
    assert_knows(official, ["ASK-1"])
