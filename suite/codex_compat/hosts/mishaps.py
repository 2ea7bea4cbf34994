"""One thing that goes wrong at a chosen point of an operation's traffic."""

import asyncio
import itertools
from collections.abc import Coroutine
from typing import Any, TypeVar

from codex_compat.hosts.host import Host
from codex_compat.hosts.messages import DROPPED, Message
from codex_compat.hosts.tap import Action, Fault, answer_with_error, deliver_twice, flow, stall

Result = TypeVar("Result")

# The fate of the message at which each strikes.
MISHAPS: dict[str, tuple[str, Action]] = {
    "refuse": ("refused by the tap", answer_with_error),
    "drop": (DROPPED, lambda _: None),
    "repeat": ("delivered twice", deliver_twice),
    "delay": ("held up", stall),
    "kill host": ("held until the host is killed", stall),
    "kill Codex": ("held until Codex is killed", stall),
}
DELAY_SECONDS = 0.2
# After a lost message a host may wait for good. Its user would then kill Codex.
PATIENCE_SECONDS = 1
_REPORTS = ("item/started", "item/completed", "turn/started", "turn/completed")


def _can_meet(mishap: str, message: Message) -> bool:
    """Only messages that every run has are counted, so that a position stays the same."""
    if mishap == "refuse":
        return message.sender == "host" and message.is_request
    # A request that Codex gets twice is carried out twice, which no host could mend.
    if mishap == "repeat" and message.sender == "host":
        return False
    return "id" in message.body or message.method in _REPORTS


async def through(host: Host, operation: Coroutine[Any, Any, Result], mishap: str, at: int) -> Result | None:
    """It strikes after `at` other messages, if there are that many. None if the host was killed."""
    fate, act = MISHAPS[mishap]
    counted, struck = itertools.count(), asyncio.Event()

    def strike(message: Message) -> None:
        act(message)
        struck.set()

    fault = host.tap.inject(Fault(lambda it: _can_meet(mishap, it) and next(counted) == at, fate, strike))
    running, waiting = host.meanwhile(operation), host.meanwhile(struck.wait())
    await asyncio.wait([running, waiting], return_when=asyncio.FIRST_COMPLETED)
    waiting.cancel()
    fault.lift()
    if fault.met and mishap == "drop":
        await asyncio.wait([running], timeout=PATIENCE_SECONDS)
        if not running.done():
            await host.lose_app_server()
    elif fault.met and act is stall:
        # The other side goes on meanwhile, so that the two know different things.
        await asyncio.sleep(DELAY_SECONDS * (mishap == "delay" or at % 2))
        if mishap == "kill host":
            await host.crash_and_restart()
        elif mishap == "kill Codex":
            await host.lose_app_server()
        flow(fault.met[0].link)
    return None if running.cancelled() else await running
