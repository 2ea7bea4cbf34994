"""What the model got from one of Codex's tools, and approvals that a second model gives."""

from codex_compat.api import (
    CannotPlay,
    CodexThread,
    Provider,
    Scenario,
    approve,
    draw_image,
    expect,
    run_escalated,
    say,
)
from codex_compat_contracts.stories import assert_answered, opening_turn


def assert_tool_gave(provider: Provider, marker: str, tool: str) -> None:
    given = marker in provider.last_context.markers
    said = f"The model did not get the result of {tool}."
    expect(given, "tool-broken", said, place=tool, sent=marker, arrived=last_result(provider))


def assert_tool_showed_image(provider: Provider, tool: str, *, earlier: int = 0) -> None:
    """A gateway may move the image into a message, since some providers take none in a result."""
    shown = sum(bool(entry.images) for entry in provider.last_context.entries) > earlier
    said = f"The model got no picture from {tool}."
    expect(shown, "tool-broken", said, place=tool, sent="an image", arrived=last_result(provider))


def last_result(provider: Provider) -> str:
    return "".join(entry.text for entry in provider.last_context.of_kind("tool result")[-1:])


async def generated_image(thread: CodexThread, scenario: Scenario) -> None:
    """On a thread under a login, the model has a picture made and gets it."""
    provider = scenario.official
    await opening_turn(thread, provider, 0)
    scenario.needs_tool("imagegen", namespace="image_gen")
    provider.will(draw_image("PROMPT-1"), say("ANSWER-1"))

    turn = await thread.turn("ASK-1")

    assert_tool_showed_image(provider, "image generation")
    assert_answered(turn, "ANSWER-1")


async def approved_command(thread: CodexThread, scenario: Scenario, code: str, place: str) -> None:
    """On a thread with AUTOMATIC_APPROVAL, run a command that the reviewing model allows."""
    provider = scenario.gateway.provider
    provider.will(run_escalated(printing="TOOL-2"), say("ANSWER-2"), approve().always())

    turn = await thread.turn("ASK-2")

    asked = [call for call in scenario.gateway.calls if call.headers.get("x-openai-subagent") == "guardian"]
    ran = "TOOL-2" in provider.last_context.markers
    if ran and not asked:
        raise CannotPlay(f"Codex {scenario.codex_version} ran the command without a review.")
    said = "The reviewing model would have allowed the command, but it did not run."
    sent = f"a review on {asked[-1].body.get('model')}" if asked else ""
    expect(ran, code, said, place=place, sent=sent, arrived=asked[-1] if asked else last_result(provider))
    assert_answered(turn, "ANSWER-2")
