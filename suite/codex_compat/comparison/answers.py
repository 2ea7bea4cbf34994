"""What the provider answered, beside what the client got."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from codex_compat.comparison import heads
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.items import as_output, with_call_ids_of
from codex_compat.comparison.pairs import Pair
from codex_compat.comparison.requests import forms_of, same_route
from codex_compat.recording.events import ENDINGS
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in

_CUSTOM_INPUT = "response.custom_tool_call_input.delta"
# Their content is compared as the output and the response.
_COMPARED_ELSEWHERE = ("response.output_item.done", *ENDINGS)
# What Codex reads when an item opens whose deltas it shows.
_OPENED_WITH = {"message": ("role", "content", "phase"), "reasoning": ("summary",)}


def crossings(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """For an answer that the client was told is complete."""
    call = pair.call
    ending = next((event for event in exchange.events if event["type"] in ENDINGS), {})
    response = object_in(ending, "response") or exchange.answer_body or {}
    finished = ending.get("type") == "response.completed" or (not exchange.events and exchange.status == 200)
    if not finished or exchange.rejection:
        # A response that the user interrupted ends as it stands.
        if exchange.outcome != "interrupted" and not call.frames:
            yield Crossing(
                "ending", ending.get("type") or f"no end ({exchange.outcome})", "response.completed"
            )
        return
    yield Crossing("ending", "response.completed", "response.completed")
    forms = forms_of(pair, exchange)
    sent = [as_output(forms.to_client(item)) for item in exchange.output]
    arrived = [as_output(item) for item in pair.output]
    if not same_route(pair, exchange):
        return
    if call.path.endswith("/compact"):
        # The route may return retained items beside the seal.
        arrived = [item for item in arrived if item.get("type") != "message"]
    yield Crossing("output", sent, with_call_ids_of(sent, arrived))
    got = call.response or call.json
    yield Crossing("usage", response.get("usage"), got.get("usage"))
    yield Crossing("response.end_turn", response.get("end_turn"), got.get("end_turn"))
    yield from heads.answer_headers(pair, exchange)
    if call.events and exchange.events:
        yield from _events(
            exchange.events, call.events, arrived, forms_changed=sent != list(map(as_output, exchange.output))
        )


def _events(
    sent: Sequence[Json], arrived: Sequence[Json], items: Sequence[Json], *, forms_changed: bool
) -> Iterator[Crossing]:
    sent_by_type, arrived_by_type = _by_type(sent), _by_type(arrived)
    if forms_changed and (
        inputs := [str(item.get("input")) for item in items if item.get("type") == "custom_tool_call"]
    ):
        sent_by_type[_CUSTOM_INPUT] = [{"delta": "".join(inputs)}]
    for kind, events in sent_by_type.items():
        place, got = f"events[{kind}]", arrived_by_type.get(kind, [])
        if kind in _COMPARED_ELSEWHERE:
            continue
        if kind.endswith(".delta"):
            yield Crossing(place, _summed(events), _summed(got) if got else None, whole=True)
        elif kind == "response.output_item.added":
            for item_type in _OPENED_WITH:
                opened = (_opened(side, item_type) for side in (events, got))
                yield from (Crossing(f"{place}.item", *each) for each in zip(*opened, strict=False))
        elif kind.endswith(("metadata", "rate_limits")):
            # A gateway may send such events of its own as well.
            yield Crossing(place, _merged(events), _merged(got) if got else None, whole=True)
        else:
            for event, partner in zip_longest(events, got):
                yield Crossing(place, event or partner, partner, None if event else "repeated", whole=True)


def _by_type(events: Sequence[Json]) -> dict[str, list[Json]]:
    by_type = defaultdict(list)
    for event in events:
        # Apart from its id, a response that has not ended only echoes the request.
        brief = {"response": {"id": object_in(event, "response").get("id")}} if "response" in event else {}
        by_type[event["type"]].append(event | brief)
    return dict(by_type)


def _summed(deltas: Sequence[Json]) -> Json:
    """Deltas may be regrouped, so what counts is their whole text, and the sections that it runs through."""
    sections = {
        key: " ".join(repr(value) for value, _ in groupby(delta[key] for delta in deltas))
        for key in ("summary_index", "content_index")
        if all(delta.get(key) is not None for delta in deltas)
    }
    return {"delta": "".join(str(delta.get("delta", "")) for delta in deltas), **sections}


def _merged(events: Sequence[Json]) -> Json:
    headers = {name.lower(): value for event in events for name, value in object_in(event, "headers").items()}
    return {key: value for event in events for key, value in event.items()} | {"headers": headers}


def _opened(events: Sequence[Json], item_type: str) -> list[Json]:
    """A list must be there, but may start with any content."""
    items = (object_in(event, "item") for event in events)
    return [
        {key: [] if isinstance(item.get(key), list) else item.get(key) for key in _OPENED_WITH[item_type]}
        for item in items
        if item.get("type") == item_type
    ]
