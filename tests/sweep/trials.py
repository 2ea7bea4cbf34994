"""Putting faults to the suite. Every verdict is that of a real case."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from msgspec.structs import replace

from tests.sweep.faults import Fault

# A harmful fault survives if this many of the cases in which it strikes all pass.
MOST_CASES = 6


@dataclass
class Trial:
    fault: Fault
    # "alarm", "silence", "never struck", or "error" where the suite itself broke.
    outcome: str
    case: str = ""
    code: str = ""
    reason: str = ""


def record(player, keys):
    return {key: player.play(key) for key in keys}


def try_harmful(player, planned):
    """The cheapest case, and then the fullest ones of each client."""
    scripted, codex = (
        [key for key in planned.cases[:0:-1] if name in key] for name in (":scripted", ":codex")
    )
    half = MOST_CASES // 2
    trial = Trial(planned.fault, "never struck")
    for key in [planned.cases[0], *scripted[:half], *codex[:half], *scripted[half:], *codex[half:]][
        :MOST_CASES
    ]:
        played = _play(player, key, [planned])
        if planned.fault not in played.struck:
            continue
        if played.result.verdict == "fail":
            return [_trial(planned.fault, key, played)]
        if trial.outcome != "error":
            trial = _trial(planned.fault, key, played)
    return _announced([trial])


def try_harmless(player, batch, keys):
    """Harmless faults strike together, since each must be tried in many cases. An alarm is traced by halves."""
    trials = {each.fault: Trial(each.fault, "never struck") for each in batch}

    def attempt(key, some):
        played = _but_for_the_cache(_play(player, key, some))
        struck = [each for each in some if each.fault in played.struck]
        if played.result.verdict in ("fail", "error") and len(some) > 1:
            for half in filter(None, (struck[: len(struck) // 2], struck[len(struck) // 2 :])):
                attempt(key, half)
        else:
            trials.update({each.fault: _trial(each.fault, key, played) for each in struck})

    for key in keys:
        quiet = ("never struck", "silence")
        if due := [each for each in batch if key in each.cases and trials[each.fault].outcome in quiet]:
            attempt(key, due)
    return _announced(trials.values())


def batches(harmless, *, everywhere):
    """Faults that cannot hide each other, with the cases to try them in.

    Each moment has batches of its own, in cases that have every fault strike with each client.
    `everywhere` adds every case, with one seeded change to each place at all moments.
    """
    by_moment, changes = defaultdict(list), defaultdict(set)
    for each in harmless:
        by_moment[each.fault.change, each.fault.whole, each.fault.transport, each.fault.moment].append(each)
        changes[each.fault.place].add(each.fault.change)
    for batch in by_moment.values():
        yield batch, [*_covering(batch, ":scripted"), *_covering(batch, ":codex")]
    for key in sorted({key for each in harmless for key in each.cases}) if everywhere else ():
        here = [each for each in harmless if key in each.cases]
        drawn = {place: Random(f"{key} {place}").choice(sorted(known)) for place, known in changes.items()}
        yield [each for each in here if each.fault.change == drawn[each.fault.place]], [key]


def _covering(batch, client):
    met = defaultdict(set)
    for each in batch:
        for key in each.cases:
            met[key].update([each.fault] * (client in key))
    while any(met.values()):
        yield (best := max(sorted(met), key=lambda key: len(met[key])))
        met = {key: faults - met[best] for key, faults in met.items()}


def _announced(trials):
    """A sweep is long, so what is wrong is shown at once."""
    for each in trials:
        if (each.fault.expected, each.outcome) in (("harmful", "silence"), ("harmless", "alarm")):
            print(
                f"{each.outcome}: {each.fault} {each.case} {each.reason[:200]!r}", file=sys.stderr, flush=True
            )
    return list(trials)


def _play(player, key, planned):
    """On a busy machine a case can miss its deadline by itself, so a hang must come twice."""
    orders = [each.order for each in planned]
    played = player.play(key, orders)
    hung = played.result.failures and all(each.code == "hang" for each in played.result.failures)
    return player.play(key, orders) if hung else played


def _but_for_the_cache(played):
    """A change to the start of a prompt that comes and goes does cost the cache, however harmless it is."""
    failures = played.result.failures
    if failures and all(each.place == "prefix[tools]" for each in failures):
        played.result = replace(played.result, verdict="pass", failures=())
    return played


def _trial(fault, key, played):
    result = played.result
    if result.verdict == "fail":
        first = result.failures[-1]
        return Trial(fault, "alarm", key, first.code, f"{first.place}: {first.message}")
    return Trial(fault, "error" if result.verdict == "error" else "silence", key, reason=result.message)
