"""All that crossed the subject's two sides in one scenario."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from codex_compat.recording.calls import Call, read_calls
from codex_compat.results.model import Moment
from codex_compat.scenario.environment import Bench
from codex_compat_upstream.journal import Exchange

MAX_MOMENTS = 80


@dataclass(frozen=True)
class Traffic:
    calls: list[Call]
    # What providers got from the subject, and what they got straight from a client.
    exchanges: list[Exchange]
    direct: list[Exchange]
    subject_output: str = ""

    @classmethod
    def on(cls, bench: Bench) -> "Traffic":
        direct_hosts = {urlsplit(route.base_url).netloc for route in bench.direct_routes.values()}
        seen = [exchange for provider in bench.providers.values() for exchange in provider.journal]
        seen.sort(key=lambda exchange: exchange.at)
        return cls(
            read_calls(bench.recorder.recordings),
            [exchange for exchange in seen if exchange.headers.get("Host") not in direct_hosts],
            [exchange for exchange in seen if exchange.headers.get("Host") in direct_hosts],
            bench.subject.output(),
        )

    def timeline(self, start: float, actions: Iterable[tuple[float, str]]) -> tuple[Moment, ...]:
        """`actions` are what the contract did to the subject, such as a switch."""
        noted = [(at, "subject", "subject", action) for at, action in actions]
        events = sorted([*noted, *self._events()], key=lambda event: event[0])[-MAX_MOMENTS:]
        return tuple(
            Moment(round(at - start, 3), source, target, text[:200]) for at, source, target, text in events
        )

    def _events(self) -> Iterator[tuple[float, str, str, str]]:
        for call in self.calls:
            request = "frame" if call.transport == "websocket" else f"{call.method} {call.path}"
            yield call.at, "client", "subject", request
            if call.answered_at:
                ending = call.events[-1]["type"] if call.events else call.text
                status = "" if call.transport == "websocket" else call.status
                yield call.answered_at, "subject", "client", f"{status} {ending}".strip()
        for source, exchanges in (("subject", self.exchanges), ("client", self.direct)):
            for exchange in exchanges:
                markers = " ".join(exchange.context.markers[:12])
                what = (
                    f"{exchange.method} {exchange.path}" if exchange.purpose == "other" else exchange.purpose
                )
                yield (
                    exchange.at,
                    source,
                    exchange.provider,
                    f"{what} ({exchange.transport}) {markers}".strip(),
                )
                if exchange.ended_at:
                    cause = f": {exchange.rejection.message}" if exchange.rejection else ""
                    yield exchange.ended_at, exchange.provider, source, exchange.outcome + cause
