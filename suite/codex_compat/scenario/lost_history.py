"""Where a conversation went wrong, in words that are the same in every story that meets the same fault."""

from collections import Counter
from collections.abc import Iterable

import orjson
from msgspec.structs import replace

from codex_compat.results.failures import Failure
from codex_compat.scenario.traffic import Traffic
from codex_compat_upstream.conversation import markers_in

_ITEMS = {
    "ASK": "user messages",
    "ANSWER": "assistant messages",
    "TOOL": "tool results",
    "RULES": "instructions",
    "THOUGHT": "reasoning",
}


def placed(symptom: Failure, traffic: Traffic) -> Failure:
    """`sent` names the markers that the model should have seen, and `arrived` those that it saw."""
    wanted, seen = markers_in(symptom.sent), markers_in(symptom.arrived)
    if lost := [marker for marker in wanted if marker not in seen]:
        return replace(symptom, code="history-lost", place=_carrier(lost, traffic))
    if set(seen) - set(wanted):
        place = "items that do not belong"
    elif Counter(seen) - Counter(wanted):
        place = "repeated items"
    elif seen != wanted and Counter(seen) == Counter(wanted):
        place = "items out of order"
    else:
        place = "items in another form"
    return replace(symptom, code="history-wrong", place=place)


def _carrier(lost: list[str], traffic: Traffic) -> str:
    """What should have brought these markers to the model."""
    if dropped := _dropped_from_requests(lost, traffic):
        return _items(dropped)
    if _items(lost) == "reasoning":
        return "reasoning"
    asked = sorted(
        (each for each in (*traffic.exchanges, *traffic.direct) if each.asks_model), key=lambda each: each.at
    )
    compactions = [each for each in asked if each.purpose != "turn"]
    if any(each.outcome != "completed" for each in compactions):
        return "history, after a failed compaction"
    if compactions:
        moved = any(each.provider != compactions[0].provider for each in asked if each.at > compactions[0].at)
        return "compacted history, after a switch" if moved else "compacted history"
    if any(call.body.get("previous_response_id") for call in traffic.calls):
        return "the history behind previous_response_id"
    return _items(lost)


def _dropped_from_requests(lost: list[str], traffic: Traffic) -> list[str]:
    """Those that a client's request held in plain text, and that the provider's next one lacked."""
    for call in (call for call in traffic.calls if call.asks_model and call.answered_at):
        forwarded = traffic.forwarded(call)
        given = set(markers_in(orjson.dumps(call.body).decode()))
        arrived = {marker for each in forwarded for marker in each.context.markers}
        if forwarded and (dropped := [marker for marker in lost if marker in given - arrived]):
            return dropped
    return []


def _items(markers: Iterable[str]) -> str:
    """Going by the names that contracts give their markers."""
    kinds = {_ITEMS.get(marker.partition("-")[0], "input items") for marker in markers}
    return kinds.pop() if len(kinds) == 1 else "input items"
