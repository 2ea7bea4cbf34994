"""How many cases run at once: one for each core, and more for as long as they only wait."""

import os
import time

import psutil

# A further worker pays for its own start only with about this many cases.
CASES_PER_WORKER = 12
MOST_WORKERS = 20
STEP_SECONDS = 0.25
_MOST_BUSY_WORKERS = 8
_SPARE_MEMORY = 2 * 2**30


class Pace:
    """With `jobs`, always that many."""

    def __init__(self, cases: int, jobs: int | None) -> None:
        self._cores = os.sched_getaffinity(0)
        self._least = jobs or max(1, min(len(self._cores), _MOST_BUSY_WORKERS, cases // CASES_PER_WORKER))
        self._most = jobs or MOST_WORKERS
        self._stepped_at = time.monotonic()
        self.at_once = self._least
        psutil.cpu_percent(percpu=True)

    def adjust(self, running: int) -> None:
        """Cases that wake up together must not crowd each other past their deadlines, so it also goes down."""
        if time.monotonic() - self._stepped_at < STEP_SECONDS:
            return
        self._stepped_at = time.monotonic()
        loads = (load for core, load in enumerate(psutil.cpu_percent(percpu=True)) if core in self._cores)
        idle_cores = sum(100 - load for load in loads) / 100
        if idle_cores > 0.5:
            self.at_once = min(max(running + 1, self._least), self._most)
        elif idle_cores < 0.1:
            self.at_once = max(self.at_once - 1, self._least)

    def allows_new_worker(self, workers: int, cases_left: int, longest_wait: float) -> bool:
        """It starts a subject of its own, which is worth it only where cases are held up."""
        if workers < self._least:
            return True
        return (
            longest_wait > 1 and cases_left >= workers and psutil.virtual_memory().available > _SPARE_MEMORY
        )
