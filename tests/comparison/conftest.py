import pytest

from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions


@pytest.fixture
async def environment():
    async with open_environment(RunOptions()) as opened:
        yield opened
