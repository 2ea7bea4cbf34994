"""From recorded traffic and the surface table to a list of faults, each with the cases that can meet it."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass

from codex_compat.surface.table import matches, table
from tests.sweep.faults import Fault, Order, of_value

# A place with no more values than this holds a choice, and not an id or a text.
MOST_CHOICES = 8
UNKNOWN_NAME = "x-sweep"
# For the fields of the table that no traffic holds. The others take a 1.
_TEXT = "sweep"
_ADDED = {
    **dict.fromkeys(
        (UNKNOWN_NAME, "user", "safety_identifier", "stop", "conversation", "title", "$schema"), _TEXT
    ),
    **dict.fromkeys(("background", "include_usage"), True),
    "truncation": "auto",
    "prompt_cache_retention": "24h",
}


@dataclass
class Planned:
    order: Order
    # Keys of cases, the cheapest first.
    cases: list[str]

    @property
    def fault(self):
        return self.order.fault


def plan(recordings):
    """`recordings` are by the key of their case."""
    cases, holders, seen = defaultdict(list), defaultdict(list), defaultdict(set)
    for key in sorted(recordings, key=lambda key: (":codex" in key, len(recordings[key].sightings), key)):
        for each in recordings[key].sightings:
            if each.fault:
                cases[each.fault].append(key)
            elif each.holder:
                holders[each.holder].append(key)
            else:
                seen[each.value[0]].add(each.value[1])
    values = {place: [json.loads(text) for text in sorted(texts)] for place, texts in seen.items()}
    planned = [Planned(Order(fault, _choices(fault, values)), keys) for fault, keys in cases.items()]
    return sorted([*planned, *_further_fields(holders, values)], key=lambda each: each.fault)


def _choices(fault, values):
    known = values.get(fault.place, ()) if fault.change == "changed" and fault.expected == "harmful" else ()
    return tuple(known) if len(known) <= MOST_CHOICES and all(isinstance(it, str) for it in known) else ()


def _further_fields(holders, values):
    """Those that the table speaks of adding, those that others of the kind have, and one that nobody knows."""
    listed = [
        (pattern, pattern.rpartition(".")[2])
        for entry in table().entries
        if "added" in entry.changes
        for place in entry.places
        for pattern in spelt_out(place)
        if re.search(r"(^|\.)[\w$-]+$", pattern)
    ]
    names = defaultdict(lambda: {UNKNOWN_NAME})
    for holder in holders:
        names[holder.prefix].update(holder.names)
    for prefix, known in names.items():
        known.update(name for pattern, name in listed if matches(pattern, _joined(prefix, name)))
    planned = {}
    for holder, keys in holders.items():
        for name in sorted(names[holder.prefix].difference(holder.names)):
            place, situation = _joined(holder.prefix, name), holder.situation
            for value in _to_add(place, name, values, is_listed=any(name == it for _, it in listed)):
                fault = Fault(
                    place, "added", *situation[:2], of_value(place, "added", None, value, situation)
                )
                each = planned.setdefault(fault, Planned(Order(fault, (value,)), []))
                each.cases += [key for key in keys if key not in each.cases]
    return planned.values()


def _to_add(place, name, values, *, is_listed):
    if name in _ADDED:
        return [_ADDED[name]]
    elsewhere = (values[other] for other in sorted(values) if other.rpartition(".")[2] == name)
    return (values.get(place) or (next(elsewhere, [1]) if is_listed else []))[:MOST_CHOICES]


def _joined(prefix, name):
    return f"{prefix}.{name}" if prefix else name


def spelt_out(pattern):
    """Without `{a,b}`."""
    if not (choice := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: choice.start()], pattern[choice.end() :]
    return [each for option in choice[1].split(",") for each in spelt_out(before + option + after)]
