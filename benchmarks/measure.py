"""What every benchmark shares. Each other module here has `rows()`, which yields its Rows."""

import statistics
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Ours and its yardstick, measured side by side. The goal is `ours / beside <= at_most`."""

    work: str
    ours: float
    beside: float
    unit: str
    at_most: float

    @property
    def ratio(self):
        return self.ours / self.beside


def medians(rounds, *measurements):
    """The median of each measurement. They take turns, so that a change in load hits all of them."""
    samples = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def timed(work):
    def measure():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return measure
