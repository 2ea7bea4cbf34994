"""Which of the providers' exchanges served which of the client's calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from urllib.parse import urlsplit

from codex_compat.comparison.alignment import gist
from codex_compat.comparison.items import as_input
from codex_compat.comparison.text import words
from codex_compat.recording.calls import Call
from codex_compat.recording.sse import Json
from codex_compat_upstream.conversation import markers_in
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import objects_in, text_of

INSTRUCTING_ROLES = ("developer", "system")


@dataclass(eq=False)
class Pair:
    """A call, and each attempt that the gateway made for it. The last is the one whose answer counts."""

    call: Call
    # The path under the gateway's base URL.
    route: str
    # The call whose response it continues.
    earlier: "Pair | None" = None
    attempts: list[Exchange] = field(default_factory=list)

    @cached_property
    def given(self) -> list[Json]:
        given = self.call.body.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else objects_in(given)

    @cached_property
    def items(self) -> list[Json]:
        """The input, after that of every response which it continues."""
        return [*self.earlier.history, *self.given] if self.earlier else self.given

    @property
    def history(self) -> list[Json]:
        """What a call that continues this one starts from."""
        return [*(item for item in self.items if item.get("type") != "compaction_trigger"), *self.output]

    @property
    def output(self) -> list[Json]:
        return self.call.items if self.call.events else objects_in(self.call.json.get("output"))

    @property
    def answered(self) -> bool:
        """The client was told that the model's answer is complete."""
        call = self.call
        return call.completed or (
            call.status == 200
            and call.json.get("status", "completed") == "completed"
            and "output" in call.json
        )

    @property
    def anchor_lost(self) -> bool:
        return bool(self.call.body.get("previous_response_id")) and self.earlier is None

    @cached_property
    def markers(self) -> frozenset[str]:
        return frozenset(spoken_markers(self.items))


def spoken_markers(items: Iterable[Json]) -> list[str]:
    """Those of the conversation that are not under a seal."""
    said = (
        item
        for item in items
        if item.get("role") not in INSTRUCTING_ROLES and item.get("type") != "reasoning"
    )
    texts = (text_of(item.get(key)) for item in said for key in ("content", "output", "arguments", "input"))
    return [marker for text in texts for marker in markers_in(text)]


def pair_up(calls: Sequence[Call], exchanges: Iterable[Exchange], base_path: str) -> list[Pair]:
    """What no call accounts for is the gateway's own: a probe, a warm-up, or a summary that it needs."""
    pairs, by_response = [], dict[str, Pair]()
    for call in calls:
        path = urlsplit(call.path).path
        if not path.startswith(base_path) or (call.transport == "http" and "upgrade" in call.headers):
            continue
        anchor = str(call.body.get("previous_response_id"))
        pairs.append(pair := Pair(call, path[len(base_path) :], by_response.get(anchor)))
        if response_id := (call.response or call.json).get("id"):
            by_response[str(response_id)] = pair
    for exchange in exchanges:
        waiting = [pair for pair in pairs if _could_serve(exchange, pair)]
        if len(waiting) > 1:
            waiting.sort(key=lambda pair: _likeness(exchange, pair))
        if waiting:
            waiting[-1].attempts.append(exchange)
    return pairs


def _could_serve(exchange: Exchange, pair: Pair) -> bool:
    call = pair.call
    if (
        exchange.at < call.at
        or 0 < call.answered_at < exchange.at
        or exchange.purpose in ("upgrade", "warm-up")
    ):
        return False
    if not call.asks_model:
        return (
            call.transport == "http" and call.method == exchange.method and exchange.path.endswith(pair.route)
        )
    if not exchange.asks_model:
        # A request that was refused for its size was never read.
        return exchange.rejection is not None and exchange.rejection.status == 413
    if exchange.purpose == "summary":
        return _ends_alike(exchange, pair)
    if exchange.purpose == "compaction" and call.asks_for_turn:
        return False
    # A call that never got a byte seems to wait for ever.
    return bool(call.answered_at or not pair.markers or pair.markers.intersection(exchange.context.markers))


def _likeness(exchange: Exchange, pair: Pair) -> tuple[bool, int, bool, float]:
    """The last item comes first, since restored history can look like any earlier request."""
    bridged = exchange.protocol != "responses"
    seen = exchange.context.summary().split() if bridged else spoken_markers(exchange.items)
    apart = len(pair.markers.symmetric_difference(seen))
    return _ends_alike(exchange, pair), -apart, pair.call.thread == exchange.thread, pair.call.at


def _ends_alike(exchange: Exchange, pair: Pair) -> bool:
    if exchange.protocol == "responses":
        return _last_said(exchange.items) == _last_said(pair.items)
    if not pair.call.asks_for_turn:
        return exchange.purpose == "summary"
    last = next((item for item in reversed(pair.items) if item.get("role") not in INSTRUCTING_ROLES), {})
    return is_asked(exchange, text_of(last.get("content", last.get("output"))))


def is_asked(exchange: Exchange, text: str) -> bool:
    """Whether it follows the model's last answer, where a bridge may merge and split messages."""
    tail = takewhile(
        lambda entry: entry.kind not in ("assistant", "tool call"), reversed(exchange.context.entries)
    )
    return words(text) in words("".join(reversed([entry.text for entry in tail])))


def _last_said(items: Sequence[Json]) -> bytes:
    said = (item for item in reversed(items) if item.get("role") not in INSTRUCTING_ROLES)
    return gist(as_input(next(said, {})))
