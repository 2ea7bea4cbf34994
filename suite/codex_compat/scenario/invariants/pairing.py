"""Each request to a provider has every tool call with its result."""

from codex_compat.results.failures import Failure, failure
from codex_compat.scenario.traffic import Traffic
from codex_compat_upstream.responses.items import unpaired_in


def check(traffic: Traffic) -> list[Failure] | None:
    if not any(exchange.asks_model for exchange in traffic.exchanges):
        return None
    # A contract may send an unpaired item on purpose, which is not the subject's doing.
    whole = (call.body.get("input") for call in traffic.calls if not call.body.get("previous_response_id"))
    clients_own = {fault for items in whole if isinstance(items, list) for fault in unpaired_in(items)}
    return [
        failure("calls-unpaired", f"{fault} in a request to a provider.")
        for exchange in traffic.exchanges
        if exchange.asks_model and not exchange.anchor_lost
        for fault in exchange.context.unpaired()
        if fault not in clients_own
    ]
