"""An error as Codex reads it. A gateway may give it any form that Codex reads alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.items import as_output, with_call_ids_of
from codex_compat.comparison.pairs import Pair
from codex_compat.comparison.requests import forms_of
from codex_compat.recording.calls import Call
from codex_compat.recording.sse import Json
from codex_compat.surface.table import KnownError, known_errors
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in

STOPS, RETRIES = "an error to stop on", "an error to retry"
# A gateway answers for its own key and balance in its own way, and a login's 401 has its own contract.
_GATEWAYS_OWN = (401, 402, 403)


@dataclass(frozen=True)
class Reading:
    # 200 for an error within a stream.
    status: int
    error: Json
    waits: bool = False

    @classmethod
    def of(cls, status: int, headers: Mapping[str, str], events: list[Json], body: Json) -> "Reading | None":
        """Over HTTP, Codex reads no `error` event. None where there is no error."""
        for event in events:
            response, framed = object_in(event, "response"), event.get("status", event.get("status_code"))
            if event["type"] == "response.failed":
                return cls(200, object_in(response, "error"))
            if event["type"] == "response.incomplete":
                return cls(200, {"incomplete": object_in(response, "incomplete_details").get("reason")})
            if event["type"] == "error" and status == 101 and isinstance(framed, int):
                waits = any(name.lower() == "retry-after" for name in object_in(event, "headers"))
                return cls(framed, object_in(event, "error"), waits)
        return (
            cls(status, object_in(body, "error") or body, "retry-after" in headers) if status >= 400 else None
        )

    @property
    def known(self) -> KnownError | None:
        for known in known_errors():
            keys = (
                ("code",)
                if self.status == 200 and known.in_stream
                else known.keys * (self.status in known.statuses)
            )
            if any(self.error.get(key) == known.name for key in keys):
                return known
        return None

    @property
    def meaning(self) -> str:
        if (known := self.known) and known.read_as != "other":
            return known.read_as
        stops = self.status == 400 or (self.status == 429 and not self.waits)
        cut_short = self.error.get("incomplete") not in (None, "content_filter")
        return STOPS if known or stops or cut_short else RETRIES

    @property
    def name(self) -> str:
        if known := self.known:
            return known.name
        in_stream = self.error.get("incomplete") or self.error.get("code")
        return str(in_stream if self.status == 200 else self.status)

    def __str__(self) -> str:
        form = "in the stream" if self.status == 200 else f"status {self.status}"
        named = [f"{key} {self.error[key]}" for key in ("code", "type", "incomplete") if self.error.get(key)]
        return f"{self.meaning} ({', '.join([form, *named, *['Retry-After'] * self.waits])})"


def crossings(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """For a call that did not complete. The provider's own rules refuse the gateway, not the client."""
    yield from status_of_answer(pair, exchange)
    yield from _calls_before_the_end(pair, exchange)
    if not (exchange.rejection and exchange.rejection.rule == "scripted"):
        return
    sent = Reading.of(
        exchange.status or 0, exchange.answer_headers, exchange.events, exchange.answer_body or {}
    )
    if not sent or (sent.status in _GATEWAYS_OWN and not sent.known):
        return
    arrived = reading_of(pair.call)
    place = f"error[{sent.name}]"
    if arrived is None:
        # With no word at all Codex retries, and the client may have left.
        return
    # Codex gives up on a bare 429, so being told to wait is no loss.
    alike = sent.meaning == arrived.meaning or (sent.status == 429 and sent.meaning == STOPS)
    yield Crossing(place, str(sent), str(sent if alike else arrived))
    if alike and (sent.known.shows_message if sent.known else sent.status == 400):
        yield Crossing(f"{place}.message", sent.error.get("message"), arrived.error.get("message"))
    if alike and sent.name == "usage_limit_reached" and len(pair.attempts) == 1:
        for key in ("resets_at", "plan_type"):
            yield Crossing(f"{place}.{key}", sent.error.get(key), arrived.error.get(key))


def _calls_before_the_end(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """Codex runs and keeps each call that it is given, even if the response then fails."""
    if exchange.response_id and (arrived := [as_output(item) for item in pair.output if _is_call(item)]):
        forms = forms_of(pair, exchange)
        sent = [as_output(forms.to_client(item)) for item in exchange.output if _is_call(item)][
            : len(arrived)
        ]
        yield Crossing("output", sent, with_call_ids_of(sent, arrived))


def _is_call(item: Json) -> bool:
    return item.get("type") in ("function_call", "custom_tool_call")


def status_of_answer(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    if exchange.purpose == "turn" and exchange.outcome == "completed" and pair.call.status >= 400:
        yield Crossing("status", str(exchange.status), str(pair.call.status))


def reading_of(call: Call) -> Reading | None:
    """Codex shows a 400's body as it is, whatever its form."""
    body = call.json if object_in(call.json, "error") else {"message": call.text}
    return Reading.of(call.status, call.answer_headers, call.events, body)
