"""A vendor's error, beside what Codex makes of the gateway's. Its wording and exact status are free."""

from collections.abc import Iterator

from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.errors import RETRIES, STOPS, Reading, reading_of, status_of_answer
from codex_compat.comparison.pairs import Pair
from codex_compat_upstream.journal import Exchange

_OVERFLOW, _QUOTA, _OVERLOAD = "contextWindowExceeded", "usageLimitExceeded", "serverOverloaded"


def crossings(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """For a call that did not complete. An error in mid-stream need only not become an answer."""
    yield from status_of_answer(pair, exchange)
    rejection, arrived = exchange.rejection, reading_of(pair.call)
    if not (rejection and rejection.rule == "scripted" and arrived) or exchange.status == 200:
        return
    name, readings = _fair_readings(exchange, arrived)
    if readings:
        waits = ", Retry-After" * ("retry-after" in exchange.answer_headers)
        sent = f"{readings[0]} (status {rejection.status}{waits}: {rejection.message})"
        yield Crossing(f"error[{name}]", sent, sent if arrived.meaning in readings else str(arrived))


def _fair_readings(exchange: Exchange, arrived: Reading) -> tuple[object, list[str]]:
    """What the error is known by, and how Codex may read it, the best way first."""
    status, code = exchange.status or 0, exchange.script.rejection and exchange.script.rejection.code
    # Codex gives up on a 429 that names no time to wait, as it would have without a gateway.
    as_sent = [arrived.meaning] * (
        status == arrived.status == 429 and not arrived.known and "retry-after" not in exchange.answer_headers
    )
    if code == "context_length_exceeded":
        return code, [_OVERFLOW]
    if code == "insufficient_quota":
        # Only OpenAI's own form says so in a way that every bridge can know.
        as_openai = Reading.of(status, {}, [], exchange.answer_body or {})
        return code, [_QUOTA] if as_openai and as_openai.known else [_QUOTA, STOPS, RETRIES]
    if status == 429 or status >= 500:
        return code if code == "server_is_overloaded" else status, [RETRIES, _OVERLOAD, *as_sent]
    return status, [STOPS] * (status == 400)
