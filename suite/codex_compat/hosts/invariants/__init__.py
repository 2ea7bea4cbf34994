"""Rules that a host must keep after every step of every case, the user's own cases included.

An invariant is a module with `check(record, step)`, a line here, and a contract of the same id that exercises it.
"""

from collections.abc import Callable, Iterable

from codex_compat.hosts.invariants import compactions, history, mirror, projection, reply, settings, threads
from codex_compat.hosts.record import Record
from codex_compat.hosts.steps import Step
from codex_compat.results.failures import Failure

SOMETIMES_LATE: dict[str, Callable[[Record, Step], Iterable[Failure]]] = {
    "HOST.mirror-follows-thread": mirror.check,
    "HOST.compactions-are-accounted-for": compactions.check,
    "HOST.threads-are-fenced-and-released": threads.check,
}
INVARIANTS = SOMETIMES_LATE | {
    "HOST.model-follows-mirror": history.check,
    "HOST.projection-fits-its-limit": projection.check,
    "HOST.reply-is-final-answer": reply.check,
    "HOST.settings-reach-model": settings.check,
}
