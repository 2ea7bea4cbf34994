"""Making Ctrl-C and SIGTERM end a run in the same orderly way."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Both signals become SIGINT, for which asyncio cancels the running scenario."""
    report_unraisable = sys.unraisablehook

    def repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
        # Python drops an exception that is raised while a finaliser runs.
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            report_unraisable(lost)

    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    previous = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    sys.unraisablehook = repeat_lost_interrupt
    try:
        yield
    finally:
        sys.unraisablehook = report_unraisable
        signal.signal(signal.SIGTERM, previous)
