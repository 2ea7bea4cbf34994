"""Both hops of one scenario, compared."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from codex_compat.comparison import answers, continuity, errors, heads, requests
from codex_compat.comparison.bridged import answers as bridged_answers
from codex_compat.comparison.bridged import errors as bridged_errors
from codex_compat.comparison.bridged import requests as bridged_requests
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.issued import Issued
from codex_compat.comparison.judging import Difference, Judge
from codex_compat.comparison.pairs import Pair, pair_up
from codex_compat.comparison.values import parts
from codex_compat.recording.calls import Call
from codex_compat.surface.table import is_listed
from codex_compat_upstream.journal import Exchange

_INTERRUPT = "response.interrupt"
_OPENAI_HEADERS = ("x-codex-", "x-openai-")


@dataclass(frozen=True)
class Setup:
    """What the comparison must know beside the traffic."""

    base_path: str = "/v1"
    # The profile has clients send these to the gateway itself.
    gateway_headers: frozenset[str] = frozenset()
    # The providers that are the ChatGPT backend.
    subscriptions: frozenset[str] = frozenset()
    # All that real Codex sends is for the provider. A scripted client may also talk to the gateway.
    real_codex: bool = False
    # Where a story has changed the files from which history is restored, it alone knows what must come back.
    history_edited: bool = False


@dataclass(frozen=True)
class Hops:
    calls: list[Call] = field(default_factory=list)
    # What providers got from the gateway, and what they got straight from a client.
    exchanges: list[Exchange] = field(default_factory=list)
    direct: list[Exchange] = field(default_factory=list)
    setup: Setup = field(default_factory=Setup)

    @cached_property
    def pairs(self) -> list[Pair]:
        return pair_up(self.calls, self.exchanges, self.setup.base_path)

    @cached_property
    def differences(self) -> list[Difference]:
        """All that are not harmless."""
        return [difference for judge, crossings in self._legs for difference in judge.differences(crossings)]

    @property
    def compared(self) -> bool:
        return any(crossings for _, crossings in self._legs)

    def places(self, *, from_client: bool | None = None) -> set[str]:
        """Where something was sent, and so put to the test."""
        legs = (crossings for judge, crossings in self._legs if from_client in (None, judge.from_client))
        sent = (crossing for crossings in legs for crossing in crossings if crossing.change != "added")
        return {part.place for crossing in sent for part in parts(crossing)}

    @property
    def invented(self) -> list[Pair]:
        """Turns that were answered with no provider asked. A repeated call may be given its first answer."""
        unfinished = [pair.markers for pair in self.pairs if pair.attempts and not pair.answered]
        unserved = (
            pair for pair in self.pairs if pair.call.asks_for_turn and pair.answered and not pair.attempts
        )
        return [pair for pair in unserved if pair.markers not in unfinished]

    @cached_property
    def _legs(self) -> list[tuple[Judge, list[Crossing]]]:
        """Each request and each answer, with whatever it carried."""
        issued = Issued([*self.exchanges, *self.direct], knows_history=not self.setup.history_edited)
        last_turns = dict[str, Pair]()
        compactions = [each.at for each in self.exchanges if each.purpose in ("summary", "compaction")]
        legs: list[tuple[Judge, list[Crossing]]] = []
        for pair in self.pairs:
            subscription = any(exchange.provider in self.setup.subscriptions for exchange in pair.attempts)
            there, back = (Judge(pair.call.transport, way, subscription) for way in (True, False))
            if any(exchange.protocol != "responses" for exchange in pair.attempts):
                legs += self._bridged_legs(pair, there, back, issued)
            elif not pair.call.asks_model:
                legs += [(there, list(self._side_request(pair, issued))), (back, list(_side_answer(pair)))]
            elif pair.attempts:
                legs += [
                    (there, list(self._request(pair, each, issued))) for each in _compared_attempts(pair)
                ]
                answer = answers.crossings if pair.answered else errors.crossings
                if not _dripped(pair.attempts[-1]):
                    legs.append((back, list(answer(pair, pair.attempts[-1]))))
                if pair.call.asks_for_turn and pair.answered and pair.call.thread and not pair.anchor_lost:
                    if before := last_turns.get(pair.call.thread):
                        compacted = any(before.call.at <= at <= pair.attempts[-1].at for at in compactions)
                        legs.append((there, list(continuity.crossings(before, pair, compacted=compacted))))
                    last_turns[pair.call.thread] = pair
            issued.learn(pair)
        return legs

    def _bridged_legs(
        self, pair: Pair, there: Judge, back: Judge, issued: Issued
    ) -> Iterator[tuple[Judge, list[Crossing]]]:
        if not pair.call.asks_model:
            return
        last = pair.attempts[-1]
        for each in _compared_attempts(pair):
            if each.protocol != "responses":
                yield there, list(bridged_requests.crossings(pair, each, issued, self.pairs))
        if last.protocol != "responses" and not _dripped(last):
            yield back, list((bridged_answers if pair.answered else bridged_errors).crossings(pair, last))

    def _request(self, pair: Pair, exchange: Exchange, issued: Issued) -> Iterator[Crossing]:
        yield from heads.query(pair, exchange)
        yield from heads.request_headers(pair, exchange, issued, self._is_for_provider)
        yield from requests.crossings(pair, exchange, issued)
        if exchange.transport == "websocket" and exchange is pair.attempts[-1]:
            for frame in pair.call.frames:
                arrived = next(
                    (each for each in exchange.frames if each.get("type") == frame.get("type")), None
                )
                # A gateway may stop the response in another way, or find that it is over.
                if arrived or frame.get("type") != _INTERRUPT:
                    yield Crossing(f"frames[{frame.get('type')}]", frame, arrived, whole=True)

    def _side_request(self, pair: Pair, issued: Issued) -> Iterator[Crossing]:
        call, place = pair.call, _route_place(pair)
        if call.transport != "http" or not (self.setup.real_codex or is_listed(place)):
            return
        # A gateway may serve the route by itself.
        if not pair.attempts and call.status >= 400:
            yield Crossing(place, f"{call.method} {pair.route}", f"status {call.status}", "lost")
        for exchange in pair.attempts[-1:]:
            yield Crossing(place, call.method, call.method)
            yield from heads.query(pair, exchange)
            if exchange.purpose != "models":
                yield from heads.request_headers(pair, exchange, issued, self._is_for_provider)
                # A gateway may map the model, as it does for a turn.
                bodies = (call.body, exchange.body)
                sent, arrived = (
                    body | {"model": "a model" if body.get("model") else None} for body in bodies
                )
                yield Crossing(f"{place}.body", sent, arrived)

    def _is_for_provider(self, header: str) -> bool:
        known = header.startswith(_OPENAI_HEADERS) or is_listed(f"request-headers.{header}")
        return header not in self.setup.gateway_headers and (known or self.setup.real_codex)


def _compared_attempts(pair: Pair) -> list[Exchange]:
    """A gateway may try again in another form after a refusal. What a model saw always counts."""
    seen = [each for each in pair.attempts[:-1] if not each.rejection or each.rejection.rule == "scripted"]
    return [each for each in (*seen, pair.attempts[-1]) if each.body]


def _dripped(exchange: Exchange) -> bool:
    """A dripping gate repeats a delta, so the stream adds up to another answer than the one on record."""
    return bool(exchange.script.gate and exchange.script.gate.dripping)


def _side_answer(pair: Pair) -> Iterator[Crossing]:
    for exchange in pair.attempts[-1:]:
        if exchange.purpose != "models" and exchange.status == 200 and pair.call.status:
            yield Crossing(f"{_route_place(pair)}.answer", exchange.answer_body, pair.call.json or None)


def _route_place(pair: Pair) -> str:
    return f"routes[{pair.call.method} {pair.route}]"
