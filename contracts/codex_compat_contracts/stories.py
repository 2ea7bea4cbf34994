"""Openings that several contracts share."""

from codex_compat.api import Client, Gateway, Provider, Thread, Turn, run_tool, say

# Codex keeps user messages beside a seal, so only the last two show whether compacted history survived.
HISTORY = ("ASK-1", "TOOL-1", "ANSWER-1")
LARGE_SEAL_BYTES = 200_000


async def first_turn(thread: Thread, provider: Provider) -> None:
    """Give a thread the markers of HISTORY."""
    provider.will(run_tool(printing="TOOL-1"), say("ANSWER-1"))
    assert_answered(await thread.turn("ASK-1"), "ANSWER-1")


async def compacted_turn(thread: Thread, provider: Provider) -> None:
    await first_turn(thread, provider)
    await thread.compact()


async def control_turn(client: Client, gateway: Gateway) -> None:
    """A new thread works on the current provider. Without this, a dead gateway would pass as a refusing one."""
    gateway.provider.will(say("ANSWER-0", to="ASK-0"))
    thread = await client.start_thread(via=gateway)
    assert_answered(await thread.turn("ASK-0"), "ANSWER-0")


def assert_answered(turn: Turn, *answers: str) -> None:
    if turn.answers != list(answers):
        raise AssertionError(f"The model answered {list(answers)}, but the client got {turn.answers!s:.300}.")
