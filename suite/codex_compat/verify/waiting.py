"""The cases that wait out a silence. They get a process and a subject of their own, and all wait at once."""

import asyncio
import contextlib
import inspect
import multiprocessing
import os
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection

import msgspec

from codex_compat.errors import CannotGoOn, HarnessError
from codex_compat.runner.discovery import Contracts
from codex_compat.runner.session import WORKER_DIED, Watch
from codex_compat.scenario import verdicts
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import open_environment
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import Story, play_side_by_side
from codex_compat.scenario.scenario import Scenario


@contextlib.contextmanager
def waiting(
    contracts: Contracts,
    nodes: Sequence[str],
    options: RunOptions,
    receive: Callable[[str, Findings], None],
    watch: Watch,
) -> Iterator[None]:
    """Play these cases during the block, and wait for them at its end. An exception stops them."""
    if not nodes:
        yield
        return
    stories = [(contracts.cases[node], _as_story(contracts.functions[node])) for node in nodes]
    ours, theirs = multiprocessing.Pipe()
    # A fork has the contracts loaded already.
    process = multiprocessing.get_context("fork").Process(
        target=_serve, args=(stories, options, theirs, ours)
    )
    process.start()
    started = time.monotonic()
    theirs.close()
    try:
        yield
        while not ours.poll(1):
            watch(dict.fromkeys(nodes, time.monotonic() - started))
        try:
            found = msgspec.json.decode(ours.recv_bytes(), type=list[Findings])
        except EOFError:
            found = _unjudged(stories, HarnessError(WORKER_DIED))
    finally:
        ours.close()
        process.join()
    for node, findings in zip(nodes, found, strict=True):
        receive(node, findings)


def _as_story(function: Callable[..., Awaitable[None]]) -> Story:
    def story(scenario: Scenario) -> Awaitable[None]:
        names = inspect.signature(function).parameters
        return function(
            **{name: scenario if name == "scenario" else getattr(scenario, name) for name in names}
        )

    return story


def _serve(
    stories: list[tuple[Case, Story]], options: RunOptions, pipe: Connection, other_end: Connection
) -> None:
    """Ctrl-C is for the run's own process. This one stops when that closes the pipe, or dies."""
    os.setpgid(0, 0)
    other_end.close()
    with (
        contextlib.suppress(asyncio.CancelledError, BrokenPipeError),
        tempfile.TemporaryDirectory(prefix="codex-compat-", ignore_cleanup_errors=True) as scratch,
    ):
        pipe.send_bytes(
            msgspec.json.encode(asyncio.run(_play(stories, replace(options, scratch=scratch), pipe)))
        )


async def _play(stories: list[tuple[Case, Story]], options: RunOptions, pipe: Connection) -> list[Findings]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def stop() -> None:
        loop.remove_reader(pipe.fileno())
        task.cancel()

    loop.add_reader(pipe.fileno(), stop)
    try:
        async with open_environment(options) as environment:
            return await play_side_by_side(environment, stories)
    except HarnessError as error:
        return _unjudged(stories, error)


def _unjudged(stories: list[tuple[Case, Story]], error: HarnessError) -> list[Findings]:
    return [
        Findings(verdicts.judged(case, error), fatal=isinstance(error, CannotGoOn)) for case, _ in stories
    ]
