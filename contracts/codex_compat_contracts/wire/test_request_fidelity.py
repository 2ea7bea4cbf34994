from codex_compat.api import (
    Answer,
    Codex,
    Gateway,
    HarnessError,
    Json,
    Provider,
    Scripted,
    ScriptedThread,
    assert_knows,
    contract,
    message,
    run_tool,
    say,
    think,
)
from codex_compat_contracts.stories import assert_answered
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.meaning import assert_intact, assert_same


async def assert_arrives(
    thread: ScriptedThread, provider: Provider, body: Json, *, compress: bool = False
) -> None:
    answer = await thread.send(body, compress=compress)
    if provider.requests:
        arrived = provider.requests[-1]
        if arrived.body:
            assert_intact(body, arrived)
    assert answer.completed, f"The request failed: {answer}"
    assert provider.requests, "The client got an answer, but the provider was never asked."


def last_whole_request(gateway: Gateway) -> Json:
    """What the client last asked for, with the input of every response that it continues."""
    chains: dict[object, list[Json]] = {}
    body: Json = {}
    for call in (call for call in gateway.calls if "input" in call.body):
        earlier = chains.get(call.body.get("previous_response_id") or "none", [])
        body, answer = {**call.body, "input": earlier + call.body["input"]}, Answer(events=call.events)
        chains[answer.response.get("id")] = body["input"] + answer.items
    return body


@contract("WIRE.request-fields", rules=["requests"])
async def test_request_fields(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Every request field that Codex sets arrives with its value.

    A lost one silently undoes the user's choice of effort, speed, output schema or storage.
    """
    thread = await scripted.start_thread(via=gateway)
    await assert_arrives(thread, official, thread.request(thread.ask("ASK-1"), **samples.REQUEST_FIELDS))


@contract("WIRE.later-request-fields", rules=["requests"])
async def test_later_request_fields(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Settings and tools that change in mid-thread arrive, also in a frame that continues a response."""
    thread = await scripted.start_thread(via=gateway)
    await thread.turn("ASK-1")
    changed = ("instructions", "reasoning", "service_tier", "text")
    thread.fields = {name: samples.REQUEST_FIELDS[name] for name in changed} | {"tools": samples.TOOLS[:1]}

    await thread.turn("ASK-2")

    assert_intact(last_whole_request(gateway), official.last_request)


@contract("WIRE.chosen-model-answers", rules=["requests"])
async def test_chosen_model_answers(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A turn for another model reaches that model or is refused. Otherwise `/model` does nothing, in silence."""
    thread = await scripted.start_thread(via=gateway)
    await thread.turn("ASK-1")
    first = official.last_request.body["model"]
    prefix, slash, _ = gateway.route().model.rpartition("/")
    thread.fields = {"model": f"{prefix}{slash}{'gpt-6-luna' if first != 'gpt-6-luna' else 'gpt-6-sol'}"}

    if (await thread.try_turn("ASK-2")).completed:
        assert official.last_request.body["model"] != first, (
            "The user chose another model, but the first one answered."
        )


@contract("WIRE.client-metadata", rules=["requests"])
async def test_client_metadata(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """`client_metadata` arrives. It names the thread, and on a socket it stands in for the request's headers.

    Without it a turn loses the server that holds its cache, and a further gateway cannot find its history.
    """
    thread = await scripted.start_thread(via=gateway)
    body = thread.request(thread.ask("ASK-1"))
    body["client_metadata"]["x-codex-turn-state"] = "STATE-1"

    assert (answer := await thread.send(body)).completed, f"The request failed: {answer}"

    # A gateway may give threads ids of its own, and move a value into the header that it stands for.
    request = official.last_request
    arrived = {*(request.body.get("client_metadata") or {}), *(name.lower() for name in request.headers)}
    lost = (name for name in body["client_metadata"] if not {name, name.replace("_", "-")} & arrived)
    assert_same((f"client_metadata.{name} was lost" for name in lost), "the provider")


@contract("WIRE.tool-definitions", rules=["requests"])
async def test_tool_definitions(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Every kind of tool arrives whole. Otherwise MCP tools, patching or search vanish behind a 200."""
    thread = await scripted.start_thread(via=gateway)
    await assert_arrives(
        thread,
        official,
        thread.request(
            thread.ask("ASK-1"), tools=samples.TOOLS + samples.MANY_TOOLS, parallel_tool_calls=True
        ),
    )


@contract("WIRE.tools-as-input-items", rules=["requests"])
async def test_tools_as_input_items(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Tools and instructions arrive when they travel as input items, which is how current models get them."""
    thread = await scripted.start_thread(via=gateway)
    tools = {"type": "additional_tools", "id": "at_1", "role": "developer", "tools": samples.TOOLS[:3]}
    items = (tools, message("developer", "RULES-1"), thread.ask("ASK-1"))
    await assert_arrives(thread, official, thread.request(*items, tools=None, instructions=None))


@contract("WIRE.input-items", rules=["requests"])
async def test_input_items(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Every type of history item arrives in order with its fields, or the model works from another past."""
    thread = await scripted.start_thread(via=gateway)
    seal, other_seal = (official.sealer.seal("", "") for _ in range(2))
    history = (
        thread.ask("ASK-1"),
        *samples.model_items(seal),
        *samples.client_items(other_seal),
        thread.ask("ASK-2"),
    )
    await assert_arrives(thread, official, thread.request(*history, tools=samples.TOOLS))


@contract("WIRE.content-parts", rules=["requests"])
async def test_content_parts(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """Text in any script, images and audio arrive unchanged, or the model answers about what it never saw."""
    thread = await scripted.start_thread(via=gateway)
    attached = {"type": "message", "role": "user", "content": samples.CONTENT_PARTS}
    await assert_arrives(thread, official, thread.request(attached, thread.ask("ASK-1")))


@contract("WIRE.uploaded-files", rules=["requests"])
async def test_uploaded_files(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """An attachment that is given by its file id arrives, or the request is refused.

    A file belongs to one account, so a gateway may refuse it. Dropping it hides that the model never saw it.
    """
    thread = await scripted.start_thread(via=gateway)
    await thread.turn("ASK-0")
    body = thread.request(
        {"type": "message", "role": "user", "content": samples.FILE_PARTS}, thread.ask("ASK-1")
    )

    if (await thread.send(body)).completed:
        assert_intact(body, official.last_request)


@contract("WIRE.cache-key-is-stable", rules=["requests"])
async def test_cache_key_is_stable(scripted: Scripted, gateway: Gateway, official: Provider) -> None:
    """A thread's requests share one `prompt_cache_key`, or every turn is slower and billed in full."""
    thread = await scripted.start_thread(via=gateway)
    await thread.turn("ASK-1")
    await thread.turn("ASK-2")

    keys = {str(request.body.get("prompt_cache_key") or "") for request in official.requests}
    assert len(keys) == 1 and "" not in keys, "The thread's requests did not share one prompt_cache_key."


@contract("WIRE.codex-request-intact", rules=["requests"])
async def test_codex_request_intact(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """What this version of Codex really sends arrives whole, so a field that is new in a release is covered."""
    official.will(think("THOUGHT-1") + run_tool(printing="TOOL-1"), say("ANSWER-1"))
    settings = {
        "model_reasoning_effort": "high",
        "model_reasoning_summary": "detailed",
        "model_verbosity": "high",
    }
    thread = await codex.start_thread(via=gateway, config=settings, serviceTier="priority")

    await thread.turn(f"ASK-1 {samples.AWKWARD_TEXT}", images=[samples.PIXEL])

    assert_intact(last_whole_request(gateway), official.last_request)


@contract("WIRE.zstd-from-codex", needs=["zstd"], transports=["http"], rules=["zstd"])
async def test_zstd_from_codex(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """Under a ChatGPT login Codex compresses every request with zstd, and the turn works."""
    official.will(say("ANSWER-1"))
    thread = await codex.start_thread(via=gateway, login=True)

    turn = await thread.turn("ASK-1")

    if not any(call.headers.get("content-encoding") == "zstd" for call in gateway.calls):
        raise HarnessError("Codex did not compress its request, so this proves nothing.")
    assert_answered(turn, "ANSWER-1")
    assert_knows(official, ["ASK-1"])
