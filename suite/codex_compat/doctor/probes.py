"""The little stories that the doctor plays. Each raises where it does not work."""

from codex_compat.clients.base import Thread
from codex_compat.errors import Broken
from codex_compat.profiles.loading import restarts_to_switch
from codex_compat.scenario.checks import assert_knows, assert_never_saw
from codex_compat.scenario.scenario import Scenario
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import say


async def _answered(thread: Thread, provider: Provider) -> None:
    provider.will(say("ANSWER-1"))
    if (await thread.turn("ASK-1")).answers != ["ANSWER-1"]:
        raise Broken(f"The client did not get the answer of the {provider.name} provider.")


async def codex_alone(scenario: Scenario) -> None:
    official = scenario.official
    thread = await scenario.codex.start_thread(via=official)
    # Codex can talk to no other protocol by itself.
    if not official.bridged:
        await _answered(thread, official)


async def turn(scenario: Scenario) -> None:
    await _answered(await scenario.codex.start_thread(via=scenario.gateway), scenario.gateway.provider)


async def switch(scenario: Scenario) -> None:
    official, relay = scenario.providers
    await scenario.gateway.switch_to(relay)
    await turn(scenario)
    assert_never_saw(official, ["ASK-1"])


async def host_turn(scenario: Scenario) -> None:
    await (await scenario.host.conversation()).turn("ASK-1")
    assert_knows(scenario.official, ["ASK-1"])


async def zstd(scenario: Scenario) -> None:
    thread = await scenario.scripted.start_thread(via=scenario.gateway)
    answer = await thread.send(thread.request(thread.ask("ASK-1")), compress=True)
    if not answer.completed:
        raise Broken(f"A compressed request got: {answer}")


async def compact_endpoint(scenario: Scenario) -> None:
    thread = await scenario.scripted.start_thread(via=scenario.gateway)
    body = thread.request(thread.ask("ASK-1"))
    answer = await thread.send(
        {name: body[name] for name in ("model", "instructions", "input")}, path="/responses/compact"
    )
    if answer.status != 200 or not answer.json.get("output"):
        raise Broken(f"/responses/compact gave: {answer}")


async def hot_switch(scenario: Scenario) -> None:
    if restarts_to_switch(scenario.gateway.profile):
        raise Broken("The profile has no `switch` steps that leave the gateway running.")
    await switch(scenario)


async def basic_catalog(scenario: Scenario) -> None:
    await scenario.gateway.catalog()


# A WebSocket case fails by itself where the client falls back to HTTP.
CAPABILITY_PROBES = {
    "websocket": turn,
    "zstd": zstd,
    "compact-endpoint": compact_endpoint,
    "hot-switch": hot_switch,
    "basic-catalog": basic_catalog,
}
