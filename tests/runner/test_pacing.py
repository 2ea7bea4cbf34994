import itertools
import os

import psutil
import pytest

from codex_compat.runner import pacing


@pytest.fixture
def paced(monkeypatch):
    """The cases at once after each step, on two cores with these loads."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(pacing.time, "monotonic", itertools.count().__next__)

    def steps(loads, jobs=None):
        readings = iter([0, *loads])
        monkeypatch.setattr(psutil, "cpu_percent", lambda percpu: [next(readings)] * 2 + [0])
        pace = pacing.Pace(100, jobs)
        return [pace.adjust(pace.at_once) or pace.at_once for _ in loads]

    return steps


def test_more_cases_run_while_the_cores_are_idle_and_fewer_again_when_they_are_busy(paced):
    assert paced([100, 10, 10, 90, 100, 100, 100]) == [2, 3, 4, 4, 3, 2, 2]
    assert paced([0] * 20)[-1] == pacing.MOST_WORKERS


def test_a_given_number_stays(paced):
    assert paced([0, 0, 100, 100], jobs=3) == [3] * 4
