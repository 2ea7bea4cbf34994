"""Giving a symptom its place from the traffic, so that one hang or failed turn is not taken for another."""

import json
import re
from typing import get_args

from msgspec.structs import replace

from codex_compat.recording.calls import Call
from codex_compat.results.failures import SEVERITIES, Failure, kind_of
from codex_compat.scenario import lost_history
from codex_compat.scenario.traffic import Traffic
from codex_compat.surface.table import Change, entries_at
from codex_compat_upstream.journal import Exchange

_PROVIDER_STATES = {
    "open": "while the provider is answering",
    "completed": "after the provider's answer completed",
    "refused": "after the provider's refusal",
    "broken": "after the provider's stream broke",
    "interrupted": "after the provider was interrupted",
    "abandoned": "after the gateway left the provider",
}


_HISTORY = ("history-lost", "history-wrong")
# What a story notices when its turn was not answered by the provider that it had scripted.
_UNANSWERED = (*_HISTORY, "wrong-answer", "provider-not-reached", "must-not-see", "tool-miscounted")


def located(symptom: Failure, traffic: Traffic) -> Failure:
    if symptom.code in _UNANSWERED and (cause := _answered_by_another(traffic)):
        return replace(symptom, code=cause, place="", severity=kind_of(cause).severity)
    if symptom.code in _HISTORY and not symptom.place:
        return lost_history.placed(symptom, traffic)
    if symptom.code in get_args(Change) and not symptom.harm:
        return replace(symptom, harm=_harm_of_difference(symptom))
    if symptom.place or symptom.code not in ("hang", "request-failed"):
        return symptom
    unfinished = [call for call in traffic.calls if not call.completed and (call.body or call.status != 101)]
    asked = [call for call in unfinished if call.asks_model] or unfinished
    if not asked:
        # Codex fails a compaction that completes with no seal, or with several.
        last = next((call for call in reversed(traffic.calls) if call.asks_model), None)
        miscounted = symptom.code == "request-failed" and last and not last.asks_for_turn
        return replace(symptom, code="compaction-miscounted") if miscounted else symptom
    call = max(asked, key=lambda call: call.at)
    if symptom.code == "request-failed" and "upgrade" in call.headers and call.status != 101:
        return replace(symptom, code="websocket-abandoned", place=f"upgrades got {call.status or 'nothing'}")
    forwarded = [each for each in traffic.exchanges if each.at >= call.at and each.purpose != "models"]
    exchange = next(
        (each for each in reversed(forwarded) if each.outcome != "completed" or each.asks_model), None
    )
    state = _PROVIDER_STATES[exchange.outcome] if exchange else "before the provider is asked"
    if symptom.code == "hang":
        # The end of a case makes the gateway leave, so that says nothing about the hang.
        state = _PROVIDER_STATES["open"] if exchange and exchange.outcome == "abandoned" else state
        transport = "websocket" if "upgrade" in call.headers else call.transport
        return replace(symptom, place=f"{state}, over {transport}")
    if exchange and (rejection := exchange.rejection) and rejection.rule != "scripted":
        where = re.sub(r"\[\d+\]|\.\d+\b", "[]", rejection.param or "")
        return replace(
            symptom,
            code="refused-by-provider",
            place=f"{rejection.rule} {where}".strip(),
            sent=_culprit(exchange),
            arrived=rejection.message,
        )
    place, sent = f"{_kind(call)} gets {call.outcome} {state}", symptom.sent or _false_line_end(exchange)
    return replace(symptom, place=place, sent=sent, arrived=str(call))


def _harm_of_difference(found: Failure) -> str:
    """A story that finds a difference by itself gets the words that the invariant would have used."""
    entries = (it for it in entries_at(found.place) if found.code in it.changes and it.effect in SEVERITIES)
    return next((entry.why for entry in entries), "")


def _false_line_end(exchange: Exchange | None) -> str:
    """Nothing on the screen shows it, and it is a common reason why a whole answer fails."""
    said = (
        json.dumps(exchange.output, ensure_ascii=False)
        if exchange and exchange.outcome == "completed"
        else ""
    )
    found = re.search("[\u2028\u2029\x85]", said)
    return (
        f"an answer with U+{ord(found[0]):04X}, which ends no line in SSE but does in splitlines()"
        if found
        else ""
    )


def _answered_by_another(traffic: Traffic) -> str | None:
    if traffic.invented():
        return "answer-invented"
    turns = [each for each in traffic.exchanges if each.purpose == "turn"]
    return (
        "wrong-provider"
        if turns and turns[-1].at > traffic.chosen_at and turns[-1].provider != traffic.chosen
        else None
    )


def _kind(call: Call) -> str:
    compressed = "compressed " * ("content-encoding" in call.headers)
    return f"a {compressed}{'turn' if call.asks_for_turn else 'compaction' if call.asks_model else 'request'}"


def _culprit(exchange: Exchange) -> str:
    """The item that a refusal names, out of a request of many."""
    found = exchange.rejection and re.match(r"input\[(\d+)\]", exchange.rejection.param or "")
    if not found or int(found[1]) >= len(exchange.items):
        return ""
    return f"item {int(found[1]) + 1} of {len(exchange.items)}: {exchange.items[int(found[1])]}"
