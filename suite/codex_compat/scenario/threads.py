"""Telling which thread a provider's exchange belongs to, although a gateway may remove all that names it."""

from collections.abc import Collection, Sequence

from codex_compat.comparison.pairs import is_asked
from codex_compat.recording.calls import Call
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.responses.items import read_context


def identify(exchange: Exchange, calls: Sequence[Call]) -> None:
    """It is the thread of the waiting call whose last words it ends with, or else of the only one that waits."""
    if exchange.thread and any(call.thread == exchange.thread for call in calls):
        return
    waiting = [call for call in reversed(calls) if call.asks_model and _waits_at(call, exchange.at)]
    alike = [call for call in waiting if _ends_like(exchange, call)]
    if call := next(iter(alike), waiting[0] if len(waiting) == 1 else None):
        exchange.thread = call.thread
        kind = call.headers.get("x-openai-subagent", "")
        exchange.child = "sub-agent" if kind == "collab_spawn" else kind


def _waits_at(call: Call, time: float) -> bool:
    over = call.ending or call.error
    return call.at <= time and not (over and call.answered_at < time)


def _ends_like(exchange: Exchange, call: Call) -> bool:
    """A gateway may add words to a message, as when it relabels a sub-agent's task."""
    given = read_context({}, objects_in(call.body.get("input")), exchange.sealer)
    asked = [entry.text for entry in given.entries if entry.kind in ("user", "tool result")]
    return bool(asked and asked[-1]) and is_asked(exchange, asked[-1])


def of_threads(
    threads: Collection[str], calls: Sequence[Call], exchanges: Sequence[Exchange]
) -> tuple[list[Call], list[Exchange]]:
    """The traffic of these threads alone. A handshake or a warm-up goes with the turns on its socket."""
    for exchange in exchanges:
        if exchange.asks_model:
            identify(exchange, calls)
    sockets = {
        (each.provider, each.connection)
        for each in exchanges
        if each.transport == "websocket" and each.thread in threads
    }
    return (
        [call for call in calls if call.thread in threads],
        [
            each
            for each in exchanges
            if each.thread in threads or (not each.asks_model and (each.provider, each.connection) in sockets)
        ],
    )
