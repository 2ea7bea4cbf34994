"""The cases that wait out a silence. They get a process and a subject of their own, and all wait at once."""

import contextlib
import inspect
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence

from codex_compat.errors import CannotGoOn, HarnessError
from codex_compat.runner.discovery import Contracts
from codex_compat.runner.session import Watch
from codex_compat.scenario import verdicts
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import Story, play_side_by_side
from codex_compat.scenario.scenario import Scenario
from codex_compat.scenario.side_process import side_process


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

    async def play(environment: Environment, _: None) -> list[Findings]:
        """The stories cannot be sent through a pipe, but a fork has them already."""
        return await play_side_by_side(environment, stories)

    with side_process(options, play) as side:
        side.order(None)
        started = time.monotonic()
        yield
        while not side.pipe.poll(1):
            watch(dict.fromkeys(nodes, time.monotonic() - started))
        try:
            found = side.outcome()
        except HarnessError as error:
            fatal = isinstance(error, CannotGoOn)
            found = [Findings(verdicts.judged(case, error), fatal=fatal) for case, _ in stories]
    for node, findings in zip(nodes, found, strict=True):
        receive(node, findings)


def _as_story(function: Callable[..., Awaitable[None]]) -> Story:
    def story(scenario: Scenario) -> Awaitable[None]:
        names = inspect.signature(function).parameters
        return function(
            **{name: scenario if name == "scenario" else getattr(scenario, name) for name in names}
        )

    return story
