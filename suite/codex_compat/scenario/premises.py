"""What every story must have done before its silence counts as a pass."""

import asyncio
import contextlib
import warnings
from collections.abc import Iterator

from msgspec.structs import replace

from codex_compat.errors import Broken, HarnessError
from codex_compat.results.failures import failure
from codex_compat.scenario.case import Case
from codex_compat.scenario.traffic import Traffic

# A task that runs one of these is a step of a story. Nothing else is started under these names.
_STEPS = ("Thread.", "CodexThread.", "ScriptedThread.", "Gateway.", "Codex.", "Scripted.", "RunningTurn.")
_INVENTED = "The client got an answer, but no provider was asked."


@contextlib.contextmanager
def every_step_awaited() -> Iterator[None]:
    """A step that never ran, or that nobody waited for, makes whatever the story then found meaningless."""
    earlier = asyncio.all_tasks()
    failure: Exception | None = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", r"coroutine .* was never awaited", RuntimeWarning)
        try:
            yield
        except (AssertionError, HarnessError) as error:
            failure = error
    for warning in caught:
        if "was never awaited" in str(warning.message):
            raise HarnessError(f"The contract lacks an `await`: {warning.message}.") from None
    if failure:
        raise failure
    for task in asyncio.all_tasks() - earlier:
        name = getattr(task.get_coro(), "__qualname__", "")
        if name.startswith(_STEPS) and "._" not in name and not task.cancelling():
            task.cancel()
            raise HarnessError(f"The contract lacks an `await`: it ended while {name} was still running.")


def ending(case: Case, traffic: Traffic, error: Exception | None) -> Exception | None:
    """What is wrong with a story that ended with this error, or with none."""
    if error is None:
        return _unproven(case, traffic)
    # The story looked for the request behind an answer that it got, and there was none.
    if isinstance(error, LookupError) and case.reaches_provider and traffic.invented():
        return Broken(_INVENTED, code="answer-invented")
    return error


def _unproven(case: Case, traffic: Traffic) -> Exception | None:
    """Why a story that raised nothing is no pass."""
    if fallback := _left_websocket(case, traffic):
        return fallback
    if not case.reaches_provider:
        return None
    if traffic.invented():
        return Broken(_INVENTED, code="answer-invented")
    asked = [call for call in traffic.calls if call.asks_model]
    if asked and not any(exchange.purpose not in ("models", "upgrade") for exchange in traffic.exchanges):
        return HarnessError(
            f"None of the contract's requests reached a provider, so it proves nothing. The last got: {asked[-1]}\n"
            "If that is meant, declare it with `reaches_provider=False`."
        )
    only_polls = (
        traffic.polled and not traffic.calls and all(it.purpose == "models" for it in traffic.exchanges)
    )
    if only_polls or not traffic.exchanges:
        return HarnessError(
            "The contract never made the subject reach a provider, so it proves nothing.\n"
            "If that is meant, declare it with `reaches_provider=False`."
        )
    return None


def _left_websocket(case: Case, traffic: Traffic) -> Broken | None:
    over_http = (call for call in traffic.calls if call.method == "POST" and call.path.endswith("/responses"))
    if case.transport != "websocket" or not any(over_http):
        return None
    frames = [call for call in traffic.calls if call.transport == "websocket"]
    refused = any(each.purpose == "upgrade" and each.status != 101 for each in traffic.exchanges)
    # A story may let Codex leave WebSocket, but says nothing about it if no socket ever opened.
    if traffic.fallback_allowed and (frames or refused):
        return None
    statuses = sorted({str(call.status or "nothing") for call in traffic.calls if "upgrade" in call.headers})
    left = failure(
        "websocket-abandoned",
        f"The client gave up on WebSocket and used HTTP. Upgrades got: {', '.join(statuses)}.",
        place=f"a frame gets {frames[-1].outcome}" if frames else f"upgrades got {', '.join(statuses)}",
    )
    return Broken(left.message, failures=[replace(left, premise=not frames)])
