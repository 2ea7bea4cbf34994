"""What the contracts for bridges share. They use HTTP: the invariants follow a translation over WebSocket too."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Final

from msgspec.structs import replace

from codex_compat.api import (
    Broken,
    CodexThread,
    Json,
    Provider,
    Scenario,
    ScriptedThread,
    premise,
    say,
)
from codex_compat_contracts.stories import control_turn
from codex_compat_contracts.wire.sending import assert_completed

HTTP: Final = ("http",)
# Under this name Codex compacts by asking the model for a summary.
LOCAL_COMPACTION = {"model_providers.compat.name": "Gateway"}


async def bridged_provider(scenario: Scenario) -> Provider:
    """The first provider with another protocol, which the gateway is then on."""
    provider = next(each for each in scenario.providers if each.bridged)
    if provider is not scenario.gateway.provider:
        with premise():
            await scenario.gateway.switch_to(provider)
    return provider


async def scripted_thread(scenario: Scenario) -> tuple[ScriptedThread, Provider]:
    """A new thread, on a bridge that has just answered a plain turn."""
    provider = await bridged_provider(scenario)
    await control_turn(scenario.scripted, scenario.gateway)
    return await scenario.scripted.start_thread(via=scenario.gateway), provider


async def codex_thread(scenario: Scenario, **options: Any) -> tuple[CodexThread, Provider]:
    provider = await bridged_provider(scenario)
    return await scenario.codex.start_thread(via=scenario.gateway, **options), provider


async def assert_history_arrives(
    scenario: Scenario, *items: Json, places: tuple[str, ...] = ("input",)
) -> None:
    """The provider accepts these items after ASK-1, and its model sees them."""
    thread, provider = await scripted_thread(scenario)
    provider.will(say("ANSWER-9"))
    assert_completed(await thread.send(thread.request(thread.ask("ASK-1"), *items)))
    scenario.assert_intact(*places)


async def each_of(attempts: Mapping[str, Callable[[], Awaitable[None]]]) -> None:
    """Try them all, so that one fault does not hide the next. A failure with no place gets its attempt's name."""
    broken = []
    for name, attempt in attempts.items():
        try:
            await attempt()
        except Broken as error:
            if any(each.premise for each in error.failures):
                raise
            error.failures = tuple(replace(each, place=each.place or name) for each in error.failures)
            broken.append(error)
    if broken:
        raise Broken("\n".join(map(str, broken)), failures=[it for each in broken for it in each.failures])


def shell_call(call_id: str, command: str) -> Json:
    arguments = f'{{"cmd": "{command}"}}'
    return {"type": "function_call", "call_id": call_id, "name": "exec_command", "arguments": arguments}


def result(call_id: str, output: str | list[Json]) -> Json:
    return {"type": "function_call_output", "call_id": call_id, "output": output}
