"""Watching an answer while the provider still writes it."""

from collections.abc import Callable

from codex_compat.api import (
    Broken,
    Gate,
    RunningTurn,
    Turn,
    failure,
    premise,
)

LONG_ANSWER = "ANSWER-1" + " goes on and on," * 8
# A gateway that regroups deltas may hold back the last few, so several go out before a gate.
EARLY_DELTAS = 5
STOPS_EARLY = "a stream that stops early"
NO_TEXT = "No text reached the client while the provider was still writing"


async def until_shown(
    running: RunningTurn,
    gate: Gate,
    shown: Callable[[Turn], object] = lambda turn: turn.streamed,
    missing: str = NO_TEXT,
    place: str = "text",
) -> None:
    """Wait for the client to get what the provider wrote before this gate."""
    try:
        await running.until(shown, missing, code="stream-buffered", place=place)
    except Broken as broken:
        [found] = broken.failures
        if gate.reached.is_set() or found.code != "stream-buffered":
            raise
        # The provider never got that far, so nothing was held back.
        with premise():
            broken.failures = (failure("hang", found.message),)
            raise
