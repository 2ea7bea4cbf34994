"""A fork with an environment and a subject of its own, which works beside this process."""

import asyncio
import contextlib
import multiprocessing
import os
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

import uvloop

from codex_compat.errors import HarnessError
from codex_compat.scenario.environment import Environment, open_environment
from codex_compat.scenario.options import RunOptions

Order = TypeVar("Order")
Outcome = TypeVar("Outcome")

WORKER_DIED = "The worker that ran this case died."


@dataclass(frozen=True)
class SideProcess(Generic[Order, Outcome]):
    """It takes one order at a time, and opens its environment for the first."""

    pipe: Connection

    def order(self, order: Order) -> None:
        # One that has died shows as the end of its pipe.
        with contextlib.suppress(ConnectionError):
            self.pipe.send(order)

    def outcome(self) -> Outcome:
        """Blocks until there is one, and raises the HarnessError that the work raised."""
        try:
            outcome: Outcome | HarnessError = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise HarnessError(WORKER_DIED) from None
        if isinstance(outcome, HarnessError):
            raise outcome
        return outcome

    async def ask(self, order: Order) -> Outcome:
        self.order(order)
        await _readable(self.pipe)
        return self.outcome()


@contextlib.contextmanager
def side_process(
    options: RunOptions, work: Callable[[Environment, Order], Awaitable[Outcome]]
) -> Iterator[SideProcess[Order, Outcome]]:
    """Open it before any event loop runs. Leaving the block stops the work, and so does this process's death."""
    ours, theirs = multiprocessing.Pipe()

    def serve() -> None:
        # Ctrl-C is for the run's own process.
        os.setpgid(0, 0)
        ours.close()
        with (
            contextlib.suppress(asyncio.CancelledError, EOFError, ConnectionError),
            tempfile.TemporaryDirectory(prefix="codex-compat-", ignore_cleanup_errors=True) as scratch,
        ):
            uvloop.run(_serve(theirs, replace(options, scratch=scratch), work))

    process = multiprocessing.get_context("fork").Process(target=serve)
    process.start()
    theirs.close()
    try:
        yield SideProcess(ours)
    finally:
        ours.close()
        process.join()


async def _serve(
    pipe: Connection, options: RunOptions, work: Callable[[Environment, Order], Awaitable[Outcome]]
) -> None:
    loop, task, orders = asyncio.get_running_loop(), asyncio.current_task(), asyncio.Queue[Order]()
    assert task

    def read() -> None:
        try:
            orders.put_nowait(pipe.recv())
        except (EOFError, ConnectionError):
            loop.remove_reader(pipe.fileno())
            task.cancel()

    loop.add_reader(pipe.fileno(), read)
    os.set_blocking(pipe.fileno(), True)
    order = await orders.get()
    try:
        async with open_environment(options) as environment:
            while True:
                pipe.send(await work(environment, order))
                order = await orders.get()
    except HarnessError as error:
        pipe.send(error)


async def _readable(pipe: Connection) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(pipe.fileno())
        # uvloop has made it non-blocking, and a message may come in pieces.
        os.set_blocking(pipe.fileno(), True)
