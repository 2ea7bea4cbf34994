"""A sweep: record the cases, plan the faults, and try them in several processes."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

from codex_compat.profiles.loading import load_target
from codex_compat.runner import discovery
from codex_compat.verify.selection import matcher
from tests.sweep import trials
from tests.sweep.player import with_player

# What crosses one provider's hop. Cases about size and time are slow, and hold no further kind of part.
CASES = (
    "(WIRE. or AUTH. or TOOL. or TR05.manual-compaction or TR05.automatic-compaction) "
    "and not (large or long- or many- or any-moment or silence or wear or pings or closed-socket or without-call)"
)


@cache
def case_keys(selection=CASES):
    profile, chosen = load_target("reference").profile, matcher(selection)
    cases = discovery.discover().cases.values()
    return [
        case.key
        for case in cases
        if case.subject_kind == "gateway" and chosen(case.key) and not case.unclaimed(profile)
    ]


def record(keys, workers, codex=None):
    """Each case as it goes with no fault, by its key."""
    parts = _shared_out([partial(trials.record, keys=[key]) for key in keys], keys, workers, codex)
    return {key: played for part in parts for key, played in part.items()}


def sample(planned, seed, **sizes):
    """So many of each expectation, or all for None. A new fault leaves the rest of the draw as it was."""
    drawn = sorted(planned, key=lambda each: random.Random(f"{seed} {each.fault}").random())
    return [
        each
        for kind, size in sizes.items()
        for each in [it for it in drawn if it.fault.expected == kind][:size]
    ]


def attempt(planned, workers, *, everywhere):
    """One trial for each fault: its worst."""
    harmless = [each for each in planned if each.fault.expected == "harmless"]
    jobs = [
        partial(trials.try_harmless, batch=batch, keys=keys)
        for batch, keys in trials.batches(harmless, everywhere=everywhere)
    ]
    jobs += [
        partial(trials.try_harmful, planned=each) for each in planned if each.fault.expected == "harmful"
    ]
    keys = {key for each in planned for key in each.cases}
    done = [trial for part in _shared_out(jobs, keys, workers) for trial in part]
    done.sort(key=lambda trial: ("never struck", "silence", "error", "alarm").index(trial.outcome))
    return sorted({trial.fault: trial for trial in done}.values(), key=lambda trial: trial.fault)


def _shared_out(jobs, keys, workers, codex=None):
    """Each worker has a proxy of its own, and takes the next job when it is free."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(workers, context) as pool:
        queue = manager.Queue()
        for job in (*jobs, *[None] * workers):
            queue.put(job)
        shares = [pool.submit(with_player, partial(_work, queue), keys, codex) for _ in range(workers)]
        return [outcome for share in shares for outcome in share.result()]


def _work(queue, player):
    return [job(player) for job in iter(queue.get, None)]
