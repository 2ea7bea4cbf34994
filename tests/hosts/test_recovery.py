"""What the reference host makes of each thing that Codex can say about a turn whose end it missed."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from codex_compat_reference.host.mirror import Mirror, open_database
from codex_compat_reference.host.plugins import Plugins
from codex_compat_reference.host.recorder import Recorder
from codex_compat_reference.host.records import Binding, OpenTurn
from codex_compat_reference.host.recovery import catch_up

PROMPT = {"type": "userMessage", "clientId": "ours"}
ANSWER = {"type": "agentMessage", "text": "ANSWER-2"}


@pytest.mark.parametrize(
    ("last_turn", "saved", "keeps_thread"),
    [
        ([PROMPT, ANSWER], ["ASK-2", "ANSWER-2"], True),
        ([{**PROMPT, "clientId": "older"}, ANSWER], [], True),
        ([], [], False),
    ],
    ids=["answered", "never arrived", "begun, with no item listed"],
)
async def test_catching_up(last_turn, saved, keeps_thread):
    mirror = Mirror(open_database(":memory:"), "key")
    mirror.create(incognito=False, restricted=False)
    mirror.bind(
        Binding(
            thread="t", generation="", tools="", connection="", supervisor="", restricted=False, epoch=None
        )
    )
    codex = SimpleNamespace(
        request=AsyncMock(return_value={"data": [{"items": last_turn}]}), release=AsyncMock(), remote=False
    )
    turn = OpenTurn(thread="t", message="ours", request="ASK-2", after=0)

    await catch_up(codex, mirror, Recorder(mirror, Plugins([])), turn)

    assert [entry.text for entry in mirror.history()] == saved
    assert (mirror.binding is not None) == keeps_thread
