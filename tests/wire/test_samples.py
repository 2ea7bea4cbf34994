"""The fidelity samples still cover what the bundled Codex can send."""

import json

import pytest

from codex_compat.clients.scripted import request_body
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import prepared
from codex_compat_contracts.wire import samples
from codex_compat_upstream.replies import run_tool

# These have contracts of their own, in which a provider really issues the seal.
SEALED_TYPES = {"reasoning", "compaction", "context_compaction", "compaction_trigger"}
NOT_SENT = {"other"}
BOOKKEEPING = {"id", "internal_chat_message_metadata_passthrough"}


@pytest.fixture
async def scenario():
    async with (
        open_environment(RunOptions()) as environment,
        prepared(environment, Case("TEST.samples")) as playing,
    ):
        yield playing.scenario


def variants(definition):
    """Each tagged variant of a schema definition, with all of its field names."""
    found = {}
    for variant in definition["oneOf"]:
        choices = [variant, *variant.get("anyOf", [])]
        found[variant["properties"]["type"]["enum"][0]] = {
            name for choice in choices for name in choice["properties"]
        }
    return found


def fields_by_type(objects):
    found = {}
    for each in objects:
        found.setdefault(each["type"], set()).update(each)
    return found


async def test_samples_cover_the_generated_schema(scenario):
    stage, folder = scenario.codex.stage, scenario.folder
    command = [
        str(stage.codex),
        "app-server",
        "generate-json-schema",
        "--experimental",
        "--out",
        "schema",
    ]
    status, _, errors = await stage.sandbox.run(command, env={"HOME": str(folder)}, cwd=folder)
    assert status == 0, errors
    schema = json.loads((folder / "schema/v2/RawResponseItemCompletedNotification.json").read_text())[
        "definitions"
    ]
    items = [*samples.model_items("seal"), *samples.client_items("seal")]
    parts = [part for item in items for key in ("content", "output") for part in item.get(key) or []]
    parts = [part for part in parts if isinstance(part, dict)] + samples.FILE_PARTS
    actions = [item["action"] for item in items if "action" in item]
    sampled = {
        "ResponseItem": items,
        "ContentItem": parts,
        "FunctionCallOutputContentItem": parts,
        "AgentMessageInputContent": parts,
        "ResponsesApiWebSearchAction": actions,
        "LocalShellAction": actions,
    }

    missing = [
        f"{kind}.{field}"
        for name, objects in sampled.items()
        for kind, fields in variants(schema[name]).items()
        if kind not in SEALED_TYPES | NOT_SENT
        for field in fields - BOOKKEEPING - fields_by_type(objects).get(kind, set())
    ]

    assert missing == []
    assert set(variants(schema["ResponseItem"])) >= SEALED_TYPES


@pytest.mark.parametrize("model", ["gpt-6.1-sol", "gpt-5.5"])
async def test_samples_cover_real_requests(scenario, model):
    official = scenario.official
    official.will(run_tool(printing="TOOL-1"))
    thread = await scenario.codex.start_thread(via=official, config={"web_search": "live"})
    choices = {
        "effort": "high",
        "summary": "detailed",
        "serviceTier": "priority",
        "outputSchema": {"type": "object"},
    }
    server = await scenario.codex.server(scenario.codex.route(official), thread.options)
    turn = {"threadId": thread.id, "model": model, "input": [{"type": "text", "text": "ASK-1"}], **choices}
    await server.request_and_follow("turn/start", turn, lambda note: note["method"] == "turn/completed")
    real = official.last_request.body
    sample = request_body(model, "thread", []) | samples.REQUEST_FIELDS

    def field_paths(body):
        nested = ((name, body[name]) for name in ("reasoning", "text", "stream_options") if name in body)
        return set(body) | {f"{name}.{inner}" for name, value in nested for inner in value}

    def tool_fields(tools):
        tools = [inner for tool in tools for inner in (tool, *tool.get("tools", []))]
        return {f"{kind}.{field}" for kind, fields in fields_by_type(tools).items() for field in fields}

    real_tools = [tool for holder in (real, *real["input"]) for tool in holder.get("tools", [])]
    assert real_tools
    assert field_paths(real) - field_paths(sample) == set()
    assert tool_fields(real_tools) - tool_fields(samples.TOOLS) == set()
