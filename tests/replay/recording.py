"""Rollouts that real Codex wrote, with the requests that it sent meanwhile."""

import asyncio
import shutil
from dataclasses import dataclass
from pathlib import Path

from codex_compat.drift.stories import STORIES
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import play_without_subject


@dataclass
class Recorded:
    # Oldest first.
    rollouts: list[Path]
    requests: list


def record(folder, stories, codex=None, transport="http"):
    async def play():
        recorded = {}
        async with open_environment(RunOptions(codex=codex)) as environment:
            for name in stories:
                assert not await play_without_subject(
                    environment, Case(name, transport=transport), STORIES[name]
                )
                (own := folder / name).mkdir()
                files = sorted(
                    environment.subject.codex_home.glob("sessions/**/*.jsonl"), key=lambda it: it.stem[-36:]
                )
                rollouts = [Path(shutil.move(file, own)) for file in files]
                recorded[name] = Recorded(rollouts, environment.providers.by_name["official"].requests)
        return recorded

    return asyncio.run(play())
