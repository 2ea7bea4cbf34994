"""Set-ups that change what real Codex sends: the model's shape, the folder, and a schema for the answer."""

import orjson

from codex_compat.api import (
    CannotPlay,
    Codex,
    Gateway,
    Provider,
    Scenario,
    assert_knows,
    contract,
    expect,
    run_tool,
    say,
)
from codex_compat_contracts.catalog_stories import record_of_shape
from codex_compat_contracts.stories import HISTORY, answered_turn, assert_answered, assert_tool_ran_once

FOLDER = "项目-данные-é"
SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"type": "string", "enum": ["SCHEMA-1", "SCHEMA-2"]}},
    "required": ["verdict"],
    "additionalProperties": False,
}


async def work_with_shape(scenario: Scenario, *, lite: bool) -> None:
    """A tool, a compaction and a turn, with the record of such a model under the name that the profile gives."""
    codex, gateway, official = scenario.codex, scenario.gateway, scenario.official
    thread = await codex.start_thread(via=gateway, config=await record_of_shape(scenario, lite=lite))
    official.will(run_tool(printing="TOOL-1"), say("ANSWER-1"))

    turn = await thread.turn("ASK-1")

    if any(call.body.get("tools") for call in gateway.calls) == lite:
        raise CannotPlay(f"Codex {scenario.codex_version} did not send its tools as the record asks.")
    offered = all(request.context.tools for request in official.requests)
    expect(offered, "lost", "The model was offered no tools.", place="tools")
    assert_answered(turn, "ANSWER-1")
    assert_tool_ran_once(thread)
    await thread.compact()
    await answered_turn(thread, official, 2)
    assert_knows(official, [*HISTORY, "ASK-2"])


@contract("WIRE.model-with-tools-in-input", rules=["setups"])
async def test_model_with_tools_in_input(codex: Codex, scenario: Scenario) -> None:
    """A model whose tools travel as input items, as those of Codex's newer models do, runs one and compacts."""
    await work_with_shape(scenario, lite=True)


@contract("WIRE.model-with-top-level-tools", rules=["setups"])
async def test_model_with_top_level_tools(codex: Codex, scenario: Scenario) -> None:
    """A model whose tools travel in the request's `tools`, hosted ones among them, runs one and compacts."""
    await work_with_shape(scenario, lite=False)


@contract("WIRE.non-latin-checkout", rules=["setups"])
async def test_non_latin_checkout(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """Codex works in a git checkout with a non-Latin name, which it puts into a header and the conversation."""
    git = scenario.folder / FOLDER / ".git"
    for part in ("objects", "refs"):
        (git / part).mkdir(parents=True)
    (git / "HEAD").write_text("ref: refs/heads/功能\n", encoding="utf-8")
    remote = f'[remote "origin"]\n\turl = https://git.example.invalid/团队/{FOLDER}.git\n'
    (git / "config").write_text(remote, encoding="utf-8")
    thread = await codex.start_thread(via=gateway, workspace=git.parent)
    # Codex reads the checkout beside a turn's first request, so only its second is sure to name it.
    official.will(run_tool(printing="TOOL-1"), say("ANSWER-1"))

    assert_answered(await thread.turn("ASK-1"), "ANSWER-1")

    told = any(FOLDER in entry.text for entry in official.last_context.entries)
    expect(
        told, "changed", "The model was not told the folder's real name.", place="non-Latin text", sent=FOLDER
    )


@contract("WIRE.structured-output", rules=["setups"])
async def test_structured_output(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """The schema of `codex exec --output-schema` reaches the model, and its answer comes back as written."""
    answer = '{"verdict": "SCHEMA-1"}'
    official.will(say(answer))
    thread = await codex.start_thread(via=gateway)

    assert_answered(await thread.turn("ASK-1", schema=SCHEMA), answer)

    if official.bridged:
        scenario.assert_intact("text.format")
        return
    sent, body = (
        orjson.dumps(each, option=orjson.OPT_SORT_KEYS) for each in (SCHEMA, official.last_request.body)
    )
    said = "The model was not bound to the schema that the user gave."
    expect(
        sent in body,
        "changed" if b"SCHEMA-2" in body else "lost",
        said,
        place="text.format",
        sent=sent.decode(),
    )
