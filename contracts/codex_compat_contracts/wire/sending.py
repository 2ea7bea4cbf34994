"""Sending one request, for contracts about what crosses."""

from codex_compat.api import Answer, Json, Scenario, ScriptedThread, expect

COMPACT_FIELDS = ("model", "instructions", "input", "tools", "parallel_tool_calls", "reasoning")


async def assert_arrives(scenario: Scenario, thread: ScriptedThread, body: Json, *places: str) -> Answer:
    """What a provider refuses is compared too, since a difference explains the refusal."""
    answer = await thread.send(body)
    if answer.completed or any(request.body for request in scenario.gateway.provider.requests):
        scenario.assert_intact(*places)
    assert_completed(answer)
    return answer


def assert_completed(answer: Answer) -> None:
    expect(answer.completed, "request-failed", f"The request failed: {answer}", arrived=answer)


async def send_to_compact_route(
    thread: ScriptedThread, body: Json, *, compress: bool = False, extra_seconds: float = 0
) -> Answer:
    fields = {name: body[name] for name in COMPACT_FIELDS}
    return await thread.send(
        fields, path="/responses/compact", compress=compress, extra_seconds=extra_seconds
    )
