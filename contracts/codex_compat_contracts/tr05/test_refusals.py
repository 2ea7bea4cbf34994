"""When the true history cannot be had, the request fails clearly and no provider hears of it.

Each damage is done to a history that real Codex wrote, and undoing it must make the same request work.
"""

import asyncio
import itertools
import re

from codex_compat.api import (
    Answer,
    Broken,
    Codex,
    Gateway,
    Json,
    NativeHistory,
    Provider,
    Scenario,
    as_rollout,
    contract,
    expect,
    premise,
)
from codex_compat_contracts.restore_stories import (
    RESTORED,
    assert_clear_refusal,
    assert_history,
    capture,
    exchange,
    is_answer,
    is_compaction,
    native_thread,
    requests_so_far,
)
from codex_compat_contracts.stories import compacted_turn

# Far enough apart to hold whether a megabyte has 1000 or 1024 kilobytes.
JUST_UNDER, JUST_OVER = 0.94, 1.01
SAYS_RETRY = re.compile(r"retry|try again|重试|再试", re.IGNORECASE)


@contract("TR05.unmatched-compaction", needs=["restore"], rules=["R4", "R8"])
async def test_unmatched_compaction(
    codex: Codex, gateway: Gateway, official: Provider, relay: Provider, scenario: Scenario
) -> None:
    """A seal that differs by one character from the one on disk fails clearly, with no new upstream request."""
    thread = await native_thread(scenario)
    seal = official.requests[-1].output[0]["encrypted_content"].encode()
    await gateway.switch_to(relay)
    await thread.resume(via=gateway)
    before = requests_so_far(scenario)
    # Under any status but 400, Codex retries the refusal and ends up on HTTP.
    codex.allow_fallback()

    with thread.native.replacing(seal, seal[:-9] + (b"B" if seal[-9:-8] == b"A" else b"A") + seal[-8:]):
        turn = await thread.try_turn("ASK-2")

    asked = [call for call in gateway.calls if call.asks_model and call.transport == codex.transport]
    with premise():
        expect(asked, "websocket-abandoned", f"The turn never reached the gateway over {codex.transport}.")
    answer = Answer(asked[-1].status, events=asked[-1].events, text=asked[-1].text)
    assert_clear_refusal(scenario, answer, before, "a seal that nothing matches")
    expect(
        turn.status == "failed",
        "refusal-unclear",
        "Codex did not take the refusal for a failure.",
        place="not taken for a failure",
        arrived=turn.status,
    )
    with premise():
        await exchange(scenario, thread, 3)


@contract("TR05.seal-under-wrong-thread", needs=["restore"], transports=["http"], rules=["R4"])
async def test_seal_under_wrong_thread(
    codex: Codex, gateway: Gateway, official: Provider, scenario: Scenario
) -> None:
    """A right seal in another thread's request gets nothing, whether the gateway saw it issued or not."""
    watched = await codex.start_thread(via=gateway)
    await compacted_turn(watched, official)
    watched.via = official
    seen = await capture(scenario, watched)
    unseen = await capture(scenario, await native_thread(scenario))

    await unseen.assert_refused("another thread's seal", thread_id=watched.id)
    await seen.assert_refused("another thread's recorded seal", thread_id=unseen.thread.id)

    await unseen.assert_damage_was_the_cause()
    await seen.assert_damage_was_the_cause()


@contract("TR05.only-the-index-finds-history", needs=["restore"], transports=["http"], rules=["R11"])
async def test_only_the_index_finds_history(codex: Codex, scenario: Scenario) -> None:
    """A thread that is not in Codex's index is refused: the gateway does not search the user's conversations."""
    request = await capture(scenario, await native_thread(scenario))

    with request.thread.native.unindexed():
        await request.assert_refused("no row in the index")

    await request.assert_damage_was_the_cause()


@contract("TR05.path-outside-history", needs=["restore"], transports=["http"], rules=["R4"])
async def test_path_outside_history(codex: Codex, scenario: Scenario) -> None:
    """A history file outside Codex's history folders is not read, be it named directly, by `..` or by a link."""
    request = await capture(scenario, await native_thread(scenario))
    native, path = request.thread.native, request.thread.native.path
    # The folder's name starts like the real one's, which a comparison of strings would accept.
    outside = native.home / "sessions-elsewhere" / path.name

    with native.holding(path.read_bytes(), outside), native.holding(None):
        with native.indexed_at(outside):
            await request.assert_refused("a path outside the history folders")
        with native.indexed_at(native.home / "sessions" / ".." / outside.relative_to(native.home)):
            await request.assert_refused("a path that leaves by `..`")
        path.symlink_to(outside)
        await request.assert_refused("a symlink out of the history folders")

    await request.assert_damage_was_the_cause()


@contract("TR05.conflicting-rows", needs=["restore"], transports=["http"], rules=["R8"])
async def test_conflicting_rows(codex: Codex, official: Provider, scenario: Scenario) -> None:
    """Where two rows of the index name one file, the thread that did not write it gets none of it."""
    other = await codex.start_thread(via=official)
    await exchange(scenario, other, 9)
    request = await capture(scenario, await native_thread(scenario))

    with other.native.indexed_at(request.thread.native.path):
        await request.assert_refused("a row that names another thread's file", thread_id=other.id)

    await request.assert_damage_was_the_cause()


@contract("TR05.conflicting-files", needs=["restore"], transports=["http"], rules=["R8"])
async def test_conflicting_files(codex: Codex, scenario: Scenario) -> None:
    """Where two files claim to be a fork's parent, the one that the index does not name is never believed."""
    parent = await native_thread(scenario)
    request = await capture(scenario, await parent.fork())
    native, path = parent.native, parent.native.path
    forged = path.read_bytes().replace(b"ANSWER-1", b"FORGED-1")

    for folder in ("archived_sessions", "sessions/2001/01/01", "sessions/2999/01/01"):
        with native.holding(forged, native.home / folder / path.name):
            before, answer = requests_so_far(scenario), await request.send()
        if answer.completed:
            assert_history(scenario.gateway.provider.last_context, RESTORED)
        else:
            assert_clear_refusal(scenario, answer, before, "two files for the parent")

    await request.assert_damage_was_the_cause()


@contract("TR05.incomplete-file", needs=["restore"], rules=["R8"])
async def test_incomplete_file(codex: Codex, scenario: Scenario) -> None:
    """A history file with a cut line, be it the last or an earlier one, is refused."""
    request = await capture(scenario, await native_thread(scenario))
    native = request.thread.native
    lines = native.path.read_bytes().splitlines(keepends=True)
    answer, seal = native.position(is_answer), native.position(is_compaction)

    for situation, damaged in {
        "the answer's line cut": [*lines[:answer], lines[answer][:-20] + b"\n", *lines[answer + 1 :]],
        "the file cut inside the compaction": [*lines[:seal], lines[seal][:-5]],
        "the last line cut": [*lines[:-1], lines[-1][:-20]],
    }.items():
        with native.holding(b"".join(damaged)):
            await request.assert_refused(situation)

    await request.assert_damage_was_the_cause()


@contract("TR05.growing-file", needs=["restore"], transports=["http"], rules=["R10"])
async def test_growing_file(codex: Codex, gateway: Gateway, relay: Provider, scenario: Scenario) -> None:
    """A file that grows during the read gives the exact history or a failure that says to retry; a retry works."""
    request = await capture(scenario, await native_thread(scenario))
    native = request.thread.native
    # Many short lines make the read last long enough to be overtaken.
    content = padded(native, gateway.profile.restore.history_bytes // 8, line_bytes=200)

    async def keep_appending() -> None:
        with native.path.open("ab", buffering=0) as file:
            for ordinal in itertools.count(content.count(b"\n")):
                file.write(as_rollout([{**filler(10), "ordinal": ordinal}]))
                await asyncio.sleep(0.001)

    with native.holding(content):
        appending, before = asyncio.create_task(keep_appending()), requests_so_far(scenario)
        try:
            answer = await request.send()
        finally:
            appending.cancel()
        if answer.completed:
            assert_history(relay.last_context, RESTORED)
        else:
            assert_clear_refusal(scenario, answer, before, "a growing file")
            if not SAYS_RETRY.search(str(answer.error)):
                raise Broken(
                    f"The file was only growing, but the failure does not say to retry.\n{answer}",
                    code="refusal-unclear",
                    place="no advice to retry",
                    arrived=answer,
                )
        scenario.note("growing file", "restored" if answer.completed else "asked to retry")

        await request.assert_restored("the file at rest again")


@contract("TR05.history-size-limit", needs=["restore"], transports=["http"], rules=["R9"])
async def test_history_size_limit(codex: Codex, gateway: Gateway, scenario: Scenario) -> None:
    """A history file just under the limit (64 MB by default) is restored, and one just over it is refused."""
    request = await capture(scenario, await native_thread(scenario))
    native, limit = request.thread.native, gateway.profile.restore.history_bytes

    with native.holding(padded(native, int(limit * JUST_OVER))):
        await request.assert_refused("a file just over the limit")
    await request.assert_restored(
        "a file just under the limit", native.holding(padded(native, int(limit * JUST_UNDER)))
    )


@contract("TR05.context-size-limit", needs=["restore"], transports=["http"], rules=["R9"])
async def test_context_size_limit(codex: Codex, gateway: Gateway, scenario: Scenario) -> None:
    """Context just under the limit (8 MB by default) is carried whole, and just over it is refused, not cut."""
    request = await capture(scenario, await native_thread(scenario))
    native, limit = request.thread.native, gateway.profile.restore.context_bytes
    lines = native.lines()
    part = lines[native.position(is_answer)]["payload"]["content"][0]

    part["text"] = "ANSWER-1".ljust(int(limit * JUST_OVER), ".")
    with native.holding(as_rollout(lines)):
        await request.assert_refused("context just over the limit")

    # A gateway may count Codex's own instructions against the limit too.
    part["text"] = "ANSWER-1".ljust(int(limit * JUST_UNDER) - len(as_rollout([request.body])), ".")
    context = await request.restored("context just under the limit", native.holding(as_rollout(lines)))
    assert_history(context, RESTORED)
    expect(
        any(part["text"] in entry.text for entry in context.entries),
        "history-lost",
        "The long answer was shortened.",
        place="the end of a long answer",
    )


def filler(size: int) -> Json:
    """A line that Codex writes for display only, so that it adds nothing to the context."""
    payload = {"type": "agent_reasoning", "text": "." * size}
    return {"timestamp": "2027-01-01T00:00:00.000Z", "type": "event_msg", "payload": payload}


def padded(native: NativeHistory, size: int, line_bytes: int = 2**13) -> bytes:
    """The rollout, with about this many bytes before the end of its compaction."""
    lines, at, line = native.lines(), native.position(is_compaction), filler(line_bytes)
    count = (size - len(as_rollout(lines[: at + 1]))) // len(as_rollout([{**line, "ordinal": 1000}]))
    return as_rollout([*lines[:at], *[line] * count, *lines[at:]], renumbered=True)
