"""Handing chosen cases to workers, which are forks of this process and so have the contracts loaded."""

import contextlib
import multiprocessing
import os
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import msgspec

from codex_compat.errors import HarnessError
from codex_compat.runner import discovery, worker
from codex_compat.runner.pacing import STEP_SECONDS, Pace
from codex_compat.scenario import verdicts
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.side_process import WORKER_DIED

# Is told, again and again, for how many seconds each running case has run.
Watch = Callable[[Mapping[str, float]], None]


@dataclass(eq=False)
class _Worker:
    process: BaseProcess
    pipe: Connection
    node: str | None = None
    since: float = 0


class Session:
    """`receive` gets each case's findings once, after its teardown, and may raise to stop."""

    def __init__(
        self,
        contracts: discovery.Contracts,
        chosen: Sequence[str],
        receive: Callable[[str, Findings], None],
        watch: Watch,
    ) -> None:
        self._sources = contracts.sources_of(chosen)
        self._cases = {node: contracts.cases[node] for node in chosen}
        self._receive = receive
        self._watch = watch
        self._left = deque(chosen)
        self._workers: list[_Worker] = []

    def play(self, options: RunOptions, jobs: int | None, *, update_snapshots: bool) -> None:
        """Raises KeyboardInterrupt or HarnessError if the cases could not all be played."""
        # syrupy deletes the snapshots that its own process did not use.
        pace = Pace(len(self._cases), 1 if update_snapshots else jobs)
        with tempfile.TemporaryDirectory(prefix="codex-compat-", ignore_cleanup_errors=True) as scratch:
            given = (replace(options, scratch=scratch), *["--snapshot-update"] * update_snapshots)
            try:
                while self._left or self._running:
                    self._hand_out(pace, given)
                    self._collect()
                    pace.adjust(len(self._running))
            finally:
                self._dismiss()

    @property
    def _running(self) -> dict[str, float]:
        return {each.node: time.monotonic() - each.since for each in self._workers if each.node}

    def _hand_out(self, pace: Pace, given: tuple[object, ...]) -> None:
        while self._left and len(running := self._running) < pace.at_once:
            free = next((each for each in self._workers if not each.node), None)
            if not free and not pace.allows_new_worker(
                len(self._workers), len(self._left), max(running.values(), default=0)
            ):
                return
            free = free or self._start(given)
            free.node, free.since = self._left.popleft(), time.monotonic()
            # A worker that has died shows as the end of its pipe.
            with contextlib.suppress(ConnectionError):
                free.pipe.send_bytes(free.node.encode())

    def _start(self, given: tuple[object, ...]) -> _Worker:
        ours, theirs = multiprocessing.Pipe()

        def work(options: RunOptions, *flags: str) -> None:
            # A worker ends when its pipe does, so no other may hold that open.
            for pipe in (ours, *(each.pipe for each in self._workers)):
                pipe.close()
            worker.work(theirs, self._sources, self._cases, options, *flags)

        process = multiprocessing.get_context("fork").Process(target=work, args=given)
        process.start()
        theirs.close()
        self._workers.append(_Worker(process, ours))
        return self._workers[-1]

    def _collect(self) -> None:
        ready = wait([each.pipe for each in self._workers if each.node], STEP_SECONDS)
        for each in [each for each in self._workers if each.pipe in ready]:
            node, each.node = str(each.node), None
            try:
                found = msgspec.json.decode(each.pipe.recv_bytes(), type=Findings)
            except (EOFError, ConnectionError):
                found = Findings(verdicts.judged(self._cases[node], HarnessError(WORKER_DIED)))
                self._workers.remove(each)
                each.pipe.close()
                each.process.join()
            self._receive(node, found)
        self._watch(self._running)

    def _dismiss(self) -> None:
        for each in self._workers:
            each.pipe.close()
            if each.node and each.process.pid:
                os.kill(each.process.pid, signal.SIGINT)
        for each in self._workers:
            each.process.join()
