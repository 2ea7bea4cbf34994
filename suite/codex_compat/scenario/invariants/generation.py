"""Providers generate no more answers than the client asked for."""

from itertools import accumulate

from codex_compat.results.failures import Failure, failure
from codex_compat.scenario.traffic import Traffic


def check(traffic: Traffic) -> list[Failure] | None:
    """Retries after an error are free, and so are summaries, by which a gateway may carry history over."""
    if not any(exchange.asks_model for exchange in traffic.exchanges):
        return None
    asked = [(call.at, 1) for call in traffic.calls if call.asks_model]
    generated = [
        (exchange.at, -1)
        for exchange in traffic.exchanges
        if exchange.purpose == "turn" and exchange.response_id and not exchange.rejection
    ]
    if all(balance >= 0 for balance in accumulate(change for _, change in sorted(asked + generated))):
        return []
    return [
        failure("extra-generation", "The providers generated more answers than the client had asked for.")
    ]
