"""A rollout of real Codex's is replayed as the requests that Codex sent."""

import asyncio

import pytest

from codex_compat.clients.scripted import SUMMARY_REQUEST
from codex_compat.drift.stories import STORIES
from codex_compat.replay.reading import read_rollout
from codex_compat.replay.sending import PASSTHROUGH
from codex_compat.replay.trials import Story
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import play_without_subject
from codex_compat_upstream.reading import text_of
from tests.replay.recording import record

FEW = ["tools and compaction", "local compaction", "steering and errors"]
SUMMARY_PROMPTS = ("You are performing a CONTEXT CHECKPOINT", SUMMARY_REQUEST)


def replayed(rollouts, transport):
    async def play():
        requests = []
        async with open_environment(RunOptions()) as environment:
            for rollout in rollouts:
                conversation, left_out = read_rollout(rollout)
                case, story = Case("REPLAY.direct", transport=transport), Story(conversation, direct=True)
                assert (await play_without_subject(environment, case, story), left_out) == (None, [])
                requests.append(environment.providers.by_name["official"].requests)
        return requests

    return asyncio.run(play())


def comparable(item):
    """Without what Codex makes up as it sends, and with a seal by its length."""
    if item.get("output") == "aborted" or text_of(item.get("content")).startswith(SUMMARY_PROMPTS):
        return item["type"]
    kept = {key: value for key, value in item.items() if value is not None and key != PASSTHROUGH}
    return kept | {"encrypted_content": len(item.get("encrypted_content", "")) // 32}


def essence(request):
    """The tools are left aside, since a rollout may not hold them."""
    instructions, *items = (item for item in request.items if item["type"] != "additional_tools")
    body = request.body
    shape = (
        body.get("instructions"),
        body["parallel_tool_calls"],
        "tools" in body,
        "context" in body["reasoning"],
    )
    return request.purpose, shape, instructions["content"], list(map(comparable, items))


@pytest.mark.parametrize(
    ("codex", "transport", "stories"),
    [(None, "http", list(STORIES)), ("0.162.1", "http", FEW), ("0.177.4", "websocket", FEW)],
    ids=["bundled", "0.162.1", "0.177.4"],
)
def test_a_replay_sends_what_codex_sent(tmp_path, codex, transport, stories):
    for name, recorded in record(tmp_path, stories, codex, transport).items():
        sent, threads = recorded.requests, replayed(recorded.rollouts, transport)

        # A fork, a revert and a sub-agent repeat the requests of the thread that they continue.
        again = [essence(request) for thread in threads for request in thread]
        assert [each for each in again if each not in map(essence, sent)] == [], name
        assert [each for each in map(essence, sent) if each not in again] == [], name
        assert {thread[-1].child for thread in threads} == {request.child for request in sent}
        if len(threads) == 1:
            assert again == list(map(essence, sent))
        if name == FEW[0]:
            assert [len(request.given) for request in threads[0]] == [len(request.given) for request in sent]
