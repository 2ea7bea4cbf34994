"""Telling which thread a provider's exchange belongs to, although a gateway may remove all that names it."""

from collections.abc import Collection, Sequence

from codex_compat.comparison.pairs import is_asked
from codex_compat.recording.calls import Call
from codex_compat.recording.events import object_in
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.responses.items import read_context


def thread_of(call: Call) -> str:
    return str(object_in(call.body, "client_metadata").get("thread_id") or call.headers.get("thread-id", ""))


def identify(exchange: Exchange, calls: Sequence[Call]) -> None:
    """It is the thread of the newest call that ends with the same words."""
    if exchange.thread and any(thread_of(call) == exchange.thread for call in calls):
        return
    said = [entry.text for entry in exchange.context.entries if entry.kind in ("user", "tool result")]
    for call in reversed(calls):
        given = read_context({}, objects_in(call.body.get("input")), exchange.sealer).entries
        asked = [entry.text for entry in given if entry.kind in ("user", "tool result")]
        if call.asks_model and said and asked and _ends_with(exchange, said[-1], asked[-1]):
            exchange.thread = thread_of(call)
            kind = call.headers.get("x-openai-subagent", "")
            exchange.child = "sub-agent" if kind == "collab_spawn" else kind
            return


def _ends_with(exchange: Exchange, said: str, asked: str) -> bool:
    return said.split() == asked.split() if exchange.protocol == "responses" else is_asked(exchange, asked)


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
        [call for call in calls if thread_of(call) in threads],
        [
            each
            for each in exchanges
            if each.thread in threads or (not each.asks_model and (each.provider, each.connection) in sockets)
        ],
    )
