"""The docs' own examples, and the gateways that they are run with."""

import os
import re
import shlex
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from codex_compat.gateways.keeper import answers_a_turn
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.options import RunOptions

ROOT = Path(__file__).parents[2]
SUBJECTS = Path(__file__).parent / "subjects"
MY_GATEWAY = [sys.executable, "-S", str(SUBJECTS / "my_gateway.py")]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def example(name, page="profiles.md"):
    (profile,) = (block for block in blocks(page, "toml") if block.startswith(f'name = "{name}"'))
    return profile


def on_path(folder, command=MY_GATEWAY):
    """The PATH on which `my-gateway` is this command."""
    (folder / "bin").mkdir(exist_ok=True)
    (program := folder / "bin" / "my-gateway").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    program.chmod(0o755)
    return f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"


def save(folder, profile):
    (file := folder / "profile.toml").write_text(profile, encoding="utf-8")
    return file


@asynccontextmanager
async def prepared_for(folder, profile, **options):
    async with open_environment(
        RunOptions(str(save(folder, profile)), scratch=str(folder), **options)
    ) as environment:
        await environment.prepare()
        yield environment


async def who_answers(environment):
    """The names of the providers that one completed turn reached."""
    for provider in environment.subject.providers.values():
        provider.reset()
    assert await answers_a_turn(environment.subject), environment.subject.output.text()
    return [name for name, provider in environment.subject.providers.items() if provider.requests]


async def assert_switches(environment):
    official, relay = environment.subject.providers.values()
    assert await who_answers(environment) == ["official"]
    await environment.subject.switch_to(relay)
    assert await who_answers(environment) == ["relay"]
    await environment.subject.switch_to(official)
    assert await who_answers(environment) == ["official"]
