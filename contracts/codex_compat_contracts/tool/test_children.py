"""Child threads have their own id and socket, and their parent's session."""

from codex_compat.api import (
    AUTOMATIC_APPROVAL,
    Broken,
    Codex,
    Gate,
    Gateway,
    Json,
    Provider,
    RunningTurn,
    Scenario,
    Turn,
    assert_knows,
    contract,
    expect,
    premise,
    review_finds,
    say,
    spawn_agent,
    wait_for_agent,
)
from codex_compat_contracts.stories import (
    HISTORY,
    answered_turn,
    assert_answered,
    assert_markers,
    compacted_turn,
    sockets_of,
)
from codex_compat_contracts.tool_stories import approved_command, last_result


def is_waiting(notification: Json) -> bool:
    return bool(notification["params"].get("item", {}).get("tool") == "wait")


async def side_by_side(running: RunningTurn, parent: Gate, child: Gate, scenario: Scenario) -> Turn:
    """The child reports only once its parent waits, so that nothing depends on which is quicker."""
    missing = "The parent and its sub-agent did not both reach the provider"
    async with scenario.within(missing, code="child-disturbed", place="a sub-agent beside its parent"):
        for gate in (parent, child):
            await running.reaches(gate.reached, missing)
    parent.release()
    await running.until(lambda turn: any(map(is_waiting, turn.notifications)), "The parent did not go on")
    child.release()
    return await running.complete()


@contract("TOOL.sub-agent", rules=["U3"])
async def test_sub_agent(codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario) -> None:
    """A sub-agent of a compacted thread streams beside it, knows its history, and reports back.

    Neither waits for the other, and the parent keeps its socket.
    """
    thread = await codex.start_thread(via=gateway)
    await compacted_turn(thread, official)
    scenario.needs_tool("spawn_agent")
    parent, child = Gate("start"), Gate("start")
    official.will(spawn_agent("TASK-1"), wait_for_agent().held(parent), say("ANSWER-2"))
    official.will(say("CHILD-1").in_child("sub-agent").held(child))
    sockets, asked = sockets_of(thread.id, gateway), len(official.requests)

    try:
        turn = await side_by_side(thread.begin("ASK-2"), parent, child, scenario)
    except Broken as broken:
        for refusal in filter(None, (request.rejection for request in official.requests)):
            said = f"The provider refused a request: {refusal.message}"
            raise Broken(said, code="refused-by-provider", place=refusal.rule) from None
        alone = all(call.thread in ("", thread.id) for call in gateway.calls)
        if alone and len(official.requests) > asked + 1:
            said = "The model called spawn_agent, but Codex started no sub-agent."
            raise Broken(
                said, code="tool-broken", place="sub-agents", arrived=last_result(official)
            ) from None
        said = f"When the sub-agent started, its parent lost its socket. {broken}"
        expect(
            sockets_of(thread.id, gateway) == sockets,
            "child-disturbed",
            said,
            place="a sub-agent ends its parent's socket",
        )
        raise

    inherited = next(request.context.markers for request in official.requests if request.child)
    lost = [marker for marker in HISTORY if marker not in inherited]
    expect(
        not lost, "history-lost", f"The sub-agent never saw {', '.join(lost)}.", place="a sub-agent's history"
    )
    assert_knows(official, [*HISTORY, "ASK-2", "CHILD-1"])
    assert_answered(turn, "ANSWER-2")
    said = "When the sub-agent started, its parent lost its socket and sent the whole history again."
    expect(sockets_of(thread.id, gateway) == sockets, "socket-lost", said, place="a sub-agent starts")


@contract("TOOL.review", rules=["U3"])
async def test_review(codex: Codex, gateway: Gateway, official: Provider) -> None:
    """`/review` of a compacted thread gets its own answer from a fresh context, and the thread then goes on."""
    thread = await codex.start_thread(via=gateway)
    await compacted_turn(thread, official)
    official.will(review_finds("REVIEW-1"))

    assert_answered(await thread.review("ASK-2"), "REVIEW-1")

    context = official.last_context
    assert_markers(context, ["ASK-2"], f"The reviewer saw {context.markers}, and not its task alone.")
    await answered_turn(thread, official, 3)
    assert_knows(official, [*HISTORY, "REVIEW-1", "ASK-3"])


@contract("TOOL.automatic-approval", rules=["U3"])
async def test_automatic_approval(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """In a compacted thread, a command that needs approval is put to the reviewing model, and then runs.

    If that request fails, Codex denies the command.
    """
    thread = await codex.start_thread(via=gateway, config=AUTOMATIC_APPROVAL)
    with premise():
        await answered_turn(thread, official, 1)
        await thread.compact()

    await approved_command(thread, scenario, "tool-broken", "automatic approval")

    assert_knows(official, ["ANSWER-1", "ASK-2"])
