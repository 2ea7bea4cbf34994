"""What happened in a case, step by step, with the steps that decided a failure marked."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from codex_compat.recording.calls import Call
from codex_compat.reporting.text import clipped, gist, listed
from codex_compat.results.model import Moment, Result
from codex_compat.scenario.traffic import Traffic
from codex_compat.scenario.verdicts import Hide
from codex_compat_upstream.journal import Exchange

MAX_MOMENTS = 80
MAX_SUMMARY = 200
MAX_MARKERS = 12
# A shorter pause is just the time that things take.
NOTABLE_SECONDS = 0.5

_OUTCOMES = {"abandoned": "sees the request dropped", "broken": "breaks its stream off"}


def timeline(
    result: Result,
    traffic: Traffic,
    actions: Iterable[tuple[float, str]],
    span: tuple[float, float],
    hide: Hide,
) -> tuple[Moment, ...]:
    """`actions` are what the story did to the subject, such as a switch. `span` is the story's start and end."""
    (start, end), failed = span, result.verdict == "fail"
    steps = [Moment(at, "subject", "subject", action) for at, action in actions]
    steps += (step for call in traffic.calls for step in _client_steps(call))
    for source, exchanges in (("subject", traffic.exchanges), ("client", traffic.direct)):
        steps += (step for exchange in exchanges for step in _provider_steps(exchange, source))
    # What follows the story is only its clients being closed.
    steps = sorted((step for step in steps if step.seconds <= end), key=lambda step: step.seconds)
    if failed:
        waited = end - (steps[-1].seconds if steps else start)
        if waited >= NOTABLE_SECONDS:
            steps.append(Moment(end, "client", "client", f"nothing more for {waited:.1f} s", deciding=True))
        steps.append(Moment(end, "client", "client", gist(result.message, MAX_SUMMARY), deciding=True))
    if (earlier := len(steps) - MAX_MOMENTS) > 0:
        steps = [Moment(start, "client", "client", f"{earlier} earlier steps are left out"), *steps[earlier:]]
    return tuple(
        replace(
            step,
            seconds=round(step.seconds - start, 3),
            summary=clipped(hide(step.summary), 2 * MAX_SUMMARY if step.deciding else MAX_SUMMARY),
            deciding=failed and step.deciding,
        )
        for step in steps
    )


def _model(body: dict[str, object]) -> str:
    return f", model {body['model']}" if "model" in body else ""


def _client_steps(call: Call) -> Iterator[Moment]:
    request = "frame" if call.transport == "websocket" else f"{call.method} {call.path}"
    yield Moment(call.at, "client", "subject", request + _model(call.body))
    if call.answered_at:
        last = call.events[-1]["type"] if call.events else call.text
        status = "" if call.transport == "websocket" else call.status
        yield Moment(
            call.answered_at, "subject", "client", f"{status} {last}".strip(), deciding=call.status >= 400
        )
    if call.asks_model and call.status <= 200 and not (call.ending or call.text) and call.closed:
        at, closer = call.closed
        if closer == "client":
            yield Moment(at, "client", "subject", "the client leaves", deciding=True)
        else:
            yield Moment(at, "subject", "client", "closes the connection", deciding=True)


def _provider_steps(exchange: Exchange, source: str) -> Iterator[Moment]:
    what = f"{exchange.method} {exchange.path}" if exchange.purpose == "other" else exchange.purpose
    markers = listed(exchange.context.markers, MAX_MARKERS)
    request = f"{what} ({exchange.transport}){_model(exchange.body)}{markers and ': '}{markers}"
    yield Moment(exchange.at, source, exchange.provider, request)
    if exchange.ended_at:
        cause = f": {exchange.rejection.message}" if exchange.rejection else ""
        ending = _OUTCOMES.get(exchange.outcome, exchange.outcome) + cause
        went_wrong = exchange.asks_model and exchange.outcome in ("refused", "broken")
        yield Moment(exchange.ended_at, exchange.provider, source, ending, deciding=went_wrong)
