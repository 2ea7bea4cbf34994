"""Stories that make real Codex show as much of itself to a provider as it can. They assert nothing."""

import base64
from typing import Any

import orjson

from codex_compat.clients.codex import CodexThread
from codex_compat.clients.payloads import AWKWARD_TEXT, PIXEL
from codex_compat.clients.tool_calls import (
    AUTOMATIC_APPROVAL,
    approve,
    call_mcp,
    draw_image,
    review_finds,
    run_escalated,
    search_web,
    spawn_agent,
    view_image,
    wait_for_agent,
)
from codex_compat.errors import CannotPlay
from codex_compat.scenario.play import Story
from codex_compat.scenario.scenario import Scenario
from codex_compat_upstream.replies import Gate, call_tool, refuse, run_tool, say, think

_SCHEMA = {
    "type": "object",
    "properties": {"done": {"type": "boolean"}},
    "required": ["done"],
    "additionalProperties": False,
}
_PATCH = "*** Begin Patch\n*** Add File: note.txt\n+A note.\n*** End Patch\n"


async def _thread(scenario: Scenario, **options: Any) -> CodexThread:
    return await scenario.codex.start_thread(via=scenario.official, **options)


async def _work(scenario: Scenario, thread: CodexThread) -> None:
    calls = run_tool(printing="TOOL-1") + call_tool("apply_patch", _PATCH)
    scenario.official.will(
        think("THOUGHT-1") + say("Looking.") + calls, think("THOUGHT-2") + say(AWKWARD_TEXT)
    )
    await thread.turn("ASK-1", images=[PIXEL])
    await thread.compact()
    scenario.official.will(say('{"done": true}'))
    await thread.turn("ASK-2", schema=_SCHEMA)


async def tools_and_compaction(scenario: Scenario) -> None:
    await _work(scenario, await _thread(scenario))


async def model_with_top_level_tools(scenario: Scenario) -> None:
    records = (await scenario.codex.bundled_records()).values()
    if not (record := next((each for each in records if not each.get("use_responses_lite")), None)):
        raise CannotPlay("It has no such model.")
    catalog = scenario.folder / "catalog.json"
    catalog.write_bytes(
        orjson.dumps({"models": [record | {"slug": scenario.codex.route(scenario.official).model}]})
    )
    await _work(scenario, await _thread(scenario, config={"model_catalog_json": catalog}))


async def local_compaction(scenario: Scenario) -> None:
    """Codex asks for a summary where the provider has another name than OpenAI's."""
    await _work(scenario, await _thread(scenario, config={"model_providers.compat.name": "relay"}))


async def automatic_compaction_and_fork(scenario: Scenario) -> None:
    thread = await _thread(scenario, config={"model_auto_compact_token_limit": 100_000})
    scenario.official.will(run_tool(printing="TOOL-1").using(150_000))
    await thread.turn("ASK-1")
    await thread.revert(await thread.turn("ASK-2"))
    await thread.turn("ASK-3")
    await (await thread.fork()).turn("ASK-4")


async def steering_and_errors(scenario: Scenario) -> None:
    thread = await _thread(scenario)
    for steers in (True, False):
        scenario.official.will(say("An answer that is cut short.").held(Gate()))
        running = thread.begin("ASK-1")
        await running.until(lambda turn: turn.streamed, "No text came")
        await (thread.steer(running, "ASK-2") if steers else thread.interrupt(running))
        await running.finish()
    scenario.official.will(refuse(400))
    await thread.try_turn("ASK-3")
    await thread.turn("ASK-4")


async def login_and_other_tools(scenario: Scenario) -> None:
    """The built-in provider always starts on WebSocket, so HTTP gets the login on a provider of the user's."""
    official, subscribed = scenario.official, scenario.case.transport == "websocket"
    thread = await _thread(scenario, subscription=subscribed, login=not subscribed, mcp={"look_up": "TOOL-1"})
    (picture := thread.workspace / "picture.png").write_bytes(base64.b64decode(PIXEL.partition(",")[2]))
    official.will(call_mcp("look_up"), search_web("QUERY-1"), view_image(picture), draw_image("A dot."))
    await thread.turn("ASK-1")


async def sub_agent_and_review(scenario: Scenario) -> None:
    official, thread = scenario.official, await _thread(scenario)
    official.will(spawn_agent("TASK-1"), wait_for_agent(), say("CHILD-1").in_child("sub-agent"))
    await thread.turn("ASK-1")
    official.will(review_finds("REVIEW-1"))
    await thread.review("ASK-2")
    await thread.turn("ASK-3")


async def automatic_approval(scenario: Scenario) -> None:
    scenario.official.will(run_escalated(printing="TOOL-1"), approve().always())
    await (await _thread(scenario, config=AUTOMATIC_APPROVAL)).turn("ASK-1")


STORIES: dict[str, Story] = {
    story.__name__.replace("_", " "): story
    for story in (
        tools_and_compaction,
        model_with_top_level_tools,
        local_compaction,
        automatic_compaction_and_fork,
        steering_and_errors,
        login_and_other_tools,
        sub_agent_and_review,
        automatic_approval,
    )
}
