import base64
from pathlib import Path

from codex_compat.api import (
    PIXEL,
    Codex,
    CodexThread,
    Gateway,
    Provider,
    Scenario,
    call_mcp,
    contract,
    draw_image,
    expect,
    say,
    search_web,
    view_image,
)
from codex_compat_contracts.stories import assert_answered, opening_turn
from codex_compat_contracts.tool_stories import assert_tool_gave, assert_tool_showed_image, generated_image


def picture_in(thread: CodexThread) -> Path:
    (file := thread.workspace / "picture.png").write_bytes(base64.b64decode(PIXEL.partition(",")[2]))
    return file


@contract("TOOL.mcp", rules=["U1"])
async def test_mcp(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """The model can call a tool of the user's MCP server, which runs once, and gets its result."""
    official.will(call_mcp("look_up", {"query": "QUERY-1"}), say("ANSWER-1"))
    thread = await codex.start_thread(via=gateway, mcp={"look_up": "TOOL-1"})

    turn = await thread.turn("ASK-1")

    calls = [call["arguments"] for call in turn.items("mcpToolCall")]
    said = f"The model called the MCP tool once, but the server got {calls!s:.200}."
    expect(calls == [{"query": "QUERY-1"}], "tool-broken", said, place="an MCP tool")
    assert_tool_gave(official, "TOOL-1", "an MCP tool")
    assert_answered(turn, "ANSWER-1")


@contract("TOOL.web-search", protocol="responses", rules=["U2"])
async def test_web_search(codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario) -> None:
    """Codex's web search reaches the provider's `/alpha/search`, and the model gets what was found.

    When the route is missing the turn still completes, and the model answers without the search.
    """
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official, 0)
    scenario.needs_tool("run", namespace="web")
    official.will(search_web("QUERY-1"), say("ANSWER-1"))
    official.will_search(say("FOUND-1").always())

    turn = await thread.turn("ASK-1")

    assert_tool_gave(official, "FOUND-1", "web search")
    assert_answered(turn, "ANSWER-1")


@contract("TOOL.images", protocol="responses", transports=["http"], rules=["U2"])
async def test_images(codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario) -> None:
    """A user who stays signed in can have a picture made, and edited, through `/images/generations` and `/edits`.

    Codex then offers the tool under any provider, also where the gateway has a key of its own.
    """
    thread = await codex.start_thread(
        via=gateway, login=True, config={"features.enable_request_compression": False}
    )
    await generated_image(thread, scenario)
    official.will(draw_image("PROMPT-2", editing=picture_in(thread)), say("ANSWER-2"))

    turn = await thread.turn("ASK-2")

    assert_tool_showed_image(official, "editing an image", earlier=1)
    assert_answered(turn, "ANSWER-2")


@contract("TOOL.view-image", rules=["U1"])
async def test_view_image(codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario) -> None:
    """A picture that the model opens reaches it as an image inside the tool's result."""
    thread = await codex.start_thread(via=gateway)
    await opening_turn(thread, official, 0)
    scenario.needs_tool("view_image")
    official.will(view_image(picture_in(thread)), say("ANSWER-1"))

    turn = await thread.turn("ASK-1")

    if official.bridged and any("input_image" in str(call.body) for call in gateway.calls):
        # A model that reads only text may get a note in its place.
        scenario.assert_intact("input")
    else:
        assert_tool_showed_image(official, "viewing an image")
    assert_answered(turn, "ANSWER-1")
