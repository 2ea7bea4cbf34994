"""A run that plays its stories one after another in this process, with no pytest."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from typing import TypeVar

import uvloop

from codex_compat import __version__
from codex_compat.errors import HarnessError
from codex_compat.profiles.model import Target
from codex_compat.results.model import Isolation, Report, Result
from codex_compat.scenario.environment import Environment, RealProviders, open_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.redaction import Redactor
from codex_compat.subjects.build import declared_build

T = TypeVar("T")


async def cancel_on_signals(work: Awaitable[T]) -> T:
    """So that it still tidies up after Ctrl-C or a SIGTERM."""
    if task := asyncio.current_task():
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    return await work


def run_alone(
    target: Target,
    options: RunOptions,
    work: Callable[[Environment], Awaitable[None]],
    results: Iterable[Result],
    stories_digest: str,
    real: RealProviders | None = None,
) -> Report:
    """`results` is read when the work has ended, in whichever way."""
    started, clock = datetime.now(UTC), time.monotonic()
    environment: Environment | None = None

    async def in_environment() -> None:
        nonlocal environment
        async with open_environment(options, target, real) as environment:
            await work(environment)

    error, interrupted = None, False
    try:
        uvloop.run(cancel_on_signals(in_environment()))
    except (HarnessError, OSError) as cause:
        error = Redactor(real.secrets if real else {}).text(str(cause))
    except asyncio.CancelledError:
        interrupted = True
    profile = target.profile
    return Report(
        started=started.isoformat(timespec="seconds"),
        seconds=round(time.monotonic() - clock, 2),
        suite_version=__version__,
        codex_version=environment.codex_version if environment else "unknown",
        contracts_sha256=stories_digest,
        subject=(environment and environment.keeper.build) or declared_build(target),
        isolation=Isolation(
            backend=profile.isolation(options.isolation), subject_isolated=profile.subject_isolated
        ),
        interrupted=interrupted,
        error=error,
        results=tuple(results),
    )
