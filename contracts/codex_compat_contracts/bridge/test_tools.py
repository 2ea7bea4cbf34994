"""Both other protocols know only plain functions. The catalog's record decides which tools Codex offers."""

from codex_compat.api import (
    AWKWARD_TEXT,
    Answer,
    Codex,
    CodexThread,
    Json,
    Provider,
    Reply,
    Scenario,
    Scripted,
    ScriptedThread,
    call_mcp,
    call_tool,
    contract,
    expect,
    run_tool,
    say,
)
from codex_compat_contracts.bridge.stories import HTTP, bridged_provider, codex_thread, scripted_thread
from codex_compat_contracts.catalog_stories import record_of_shape
from codex_compat_contracts.stories import assert_answered, opening_turn
from codex_compat_contracts.tool_stories import assert_tool_gave
from codex_compat_contracts.wire import samples
from codex_compat_contracts.wire.sending import assert_arrives, assert_completed

PATCHED = 'print("汉字\\n")\t# <b> & $1\n'
PATCH = f"*** Begin Patch\n*** Add File: new.py\n+{PATCHED}*** End Patch\n"
LONG_NAMESPACE = "mcp__a_server_with_a_name_that_is_rather_long"
LONG_NAME = "list_the_open_pull_requests_of_a_repository"
TEXT = {"type": "string"}


def function(name: str, description: str, **schema: object) -> Json:
    parameters = {"type": "object", "properties": {"path": TEXT, "id": {"type": "integer"}}, **schema}
    return {
        "type": "function",
        "name": name,
        "description": description,
        "strict": False,
        "parameters": parameters,
    }


def custom(name: str, description: str) -> Json:
    return {**samples.TOOLS[1], "name": name, "description": description}


def namespace(name: str, *tools: Json) -> Json:
    return {"type": "namespace", "name": name, "description": "An MCP server's tools.", "tools": list(tools)}


async def thread_with_record(
    scenario: Scenario, *, lite: bool, **changes: object
) -> tuple[CodexThread, Provider]:
    """With an MCP tool. All of its tools have been offered to the model."""
    await bridged_provider(scenario)
    config = await record_of_shape(scenario, lite=lite, **changes)
    thread, provider = await codex_thread(scenario, config=config, mcp={"look_up": "TOOL-2"})
    await opening_turn(thread, provider, 0)
    scenario.assert_intact("tools")
    return thread, provider


async def assert_tools_work(scenario: Scenario, thread: CodexThread, *steps: Reply) -> None:
    """After these steps, the model runs a command and calls the MCP tool."""
    provider = scenario.gateway.provider
    provider.will(
        *steps, run_tool(printing="TOOL-1"), call_mcp("look_up", {"query": "汉字"}), say("ANSWER-1")
    )

    turn = await thread.turn("ASK-1")

    scenario.assert_intact("tools", "output", "input")
    assert_tool_gave(provider, "TOOL-1", "the shell")
    assert_tool_gave(provider, "TOOL-2", "an MCP tool")
    assert_answered(turn, "ANSWER-1")


def assert_patched(thread: CodexThread) -> None:
    file = thread.workspace / "new.py"
    written = file.read_text(encoding="utf-8") if file.exists() else ""
    said = "The model's patch was not applied as it was written."
    expect(written == PATCHED, "tool-broken", said, place="apply_patch", sent=PATCHED, arrived=written)


@contract("BRIDGE.tools-without-a-record", protocol="bridged", transports=HTTP, rules=["B2"])
async def test_tools_without_a_record(codex: Codex, scenario: Scenario) -> None:
    """For a model that Codex does not know, its functions and a namespace of MCP tools are offered, and work."""
    thread, _ = await thread_with_record(scenario, lite=False, slug="another-model")

    await assert_tools_work(scenario, thread)


@contract("BRIDGE.patch-tool", protocol="bridged", transports=HTTP, rules=["B2"])
async def test_patch_tool(codex: Codex, scenario: Scenario) -> None:
    """`apply_patch`, which takes text and no JSON, is offered and edits a file."""
    thread, _ = await thread_with_record(scenario, lite=False, supports_search_tool=False)
    scenario.needs_tool("apply_patch")

    await assert_tools_work(scenario, thread, call_tool("apply_patch", PATCH))

    assert_patched(thread)


@contract("BRIDGE.tools-behind-search", protocol="bridged", transports=HTTP, rules=["B2"])
async def test_tools_behind_search(codex: Codex, scenario: Scenario) -> None:
    """Where Codex hides MCP tools behind `tool_search`, the model can search, and call what it found."""
    thread, _ = await thread_with_record(scenario, lite=False, supports_search_tool=True)
    scenario.needs_tool("tool_search")

    await assert_tools_work(scenario, thread, call_tool("tool_search", {"query": "look up a note"}))


@contract("BRIDGE.tools-in-code-mode", protocol="bridged", transports=HTTP, rules=["B2"])
async def test_tools_in_code_mode(codex: Codex, scenario: Scenario) -> None:
    """Tools that travel as an input item are offered, and a script in `exec` patches, runs and calls MCP."""
    thread, _ = await thread_with_record(scenario, lite=True)

    await assert_tools_work(scenario, thread, call_tool("apply_patch", PATCH))

    assert_patched(thread)


async def assert_calls_return(scenario: Scenario, tools: list[Json], *calls: Reply) -> None:
    """The model makes these calls in one step, and then sees them again with their results."""
    thread, provider = await scripted_thread(scenario)
    thread.fields = {"tools": tools, "parallel_tool_calls": True}
    provider.will(sum(calls, Reply()), say("ANSWER-1"))

    await answer_calls(scenario, thread, await thread.send(thread.request(thread.ask("ASK-1"))))


async def answer_calls(scenario: Scenario, thread: ScriptedThread, answer: Answer) -> None:
    assert_completed(answer)
    scenario.assert_intact("tools", "output")
    calls = [item for item in answer.items if "call_id" in item]
    results = (
        {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": f"TOOL-{number}"}
        for number, call in enumerate(calls, 1)
    )
    await assert_arrives(
        scenario, thread, thread.request(thread.ask("ASK-1"), *answer.items, *results), "input"
    )


@contract("BRIDGE.calls-keep-their-input", protocol="bridged", transports=HTTP, rules=["B2"])
async def test_calls_keep_their_input(scripted: Scripted, scenario: Scenario) -> None:
    """Each call returns with its type and exact input: any text, text that looks like JSON, or nothing at all."""
    tools = [
        function("read_file", "Reads a file."),
        function("get_time", "Tells the time.", properties={}),
        custom("write_note", "Writes a note."),
    ]
    await assert_calls_return(
        scenario,
        tools,
        call_tool("read_file", {"path": AWKWARD_TEXT, "id": 7}),
        call_tool("get_time", {}),
        call_tool("write_note", f" {AWKWARD_TEXT}"),
        call_tool("write_note", '{"input": "x", "content": "y"}'),
    )


@contract("BRIDGE.calls-keep-their-names", protocol="bridged", transports=HTTP, rules=["B2"])
async def test_calls_keep_their_names(scripted: Scripted, scenario: Scenario) -> None:
    """Each call returns with its name and namespace, also where names repeat, or are too long once they are joined."""
    tools = [
        function("find", "Finds a file."),
        function("read__all", "Reads every file."),
        namespace("mcp__notes", function("find", "Looks for a note.")),
        namespace("mcp__mail", function("find", "Searches the inbox.")),
        namespace(
            LONG_NAMESPACE,
            function(f"{LONG_NAME}_a", "Lists the user's own."),
            function(f"{LONG_NAME}_b", "Shows those of others."),
        ),
    ]
    await assert_calls_return(
        scenario,
        tools,
        call_tool("find", {"id": 1}),
        call_tool("read__all", {"id": 2}),
        call_tool("find", {"id": 3}, namespace="mcp__mail"),
        call_tool("find", {"id": 4}, namespace="mcp__notes"),
        call_tool(f"{LONG_NAME}_b", {"id": 5}, namespace=LONG_NAMESPACE),
        call_tool(f"{LONG_NAME}_a", {"id": 6}, namespace=LONG_NAMESPACE),
    )


@contract("BRIDGE.schemas-keep-their-meaning", protocol="bridged", transports=HTTP, rules=["B2"])
async def test_schemas_keep_their_meaning(scripted: Scripted, scenario: Scenario) -> None:
    """An MCP server's schemas are accepted with their meaning, though some vendors refuse references or unions."""
    thread, _ = await scripted_thread(scenario)
    mode = {"type": "string", "enum": ["read", "write"]}
    properties = {
        "mode": {"$ref": "#/$defs/mode", "description": "How to open it."},
        "ranges": {"type": "array", "items": {"type": "object", "properties": {"from": {"type": "integer"}}}},
        # Names that are also keywords.
        **dict.fromkeys(("title", "format", "default", "strict"), TEXT),
    }
    tools = [
        function(
            "open_file",
            "Opens a file.",
            properties=properties,
            required=["mode"],
            **{"$defs": {"mode": mode}},
        ),
        function("find_user", "Finds a user.", anyOf=[{"required": ["path"]}, {"required": ["id"]}]),
    ]

    await assert_arrives(scenario, thread, thread.request(thread.ask("ASK-1"), tools=tools), "tools")
