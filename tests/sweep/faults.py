"""One change to one place, how it is made, and what the surface table expects of it."""

import copy
import re
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from codex_compat.surface.table import entries_at, entry_for

Expected = Literal["harmful", "undecided", "harmless"]
MOMENTS = FIRST, LATER, COMPACTED = ("first request", "later request", "after a compaction")

_WORST_FIRST = ("harmful", "undecided", "harmless")
# What makes an item another one, and not a copy.
_TELLING = ("id", "call_id", "text", "input", "output", "arguments")


class Situation(NamedTuple):
    transport: str
    moment: str
    from_client: bool
    subscription: bool


class Fault(Struct, frozen=True, order=True):
    """It strikes each part at its place of which the table expects the same: a default is lost harmlessly."""

    place: str
    change: str
    transport: str
    moment: str
    expected: Expected
    # It strikes an item or an event, not a field.
    whole: bool = False

    @property
    def adds_field(self):
        return self.change == "added" and not self.whole

    def __str__(self):
        return f"{self.place} {self.change} ({self.transport}, {self.moment})"


class Order(Struct, frozen=True):
    fault: Fault
    # What to add, or to try in place of what was sent.
    values: tuple[Any, ...] = ()


def possible(part, situation):
    """Each fault that this part can suffer, other than a further field."""
    return filter(None, (_fault(part, change, situation) for change in part.changes))


def _fault(part, change, situation):
    if not _fits(part, change):
        return None
    expected = _expected(part, change, _replacements(part, ())[-1], situation)
    # The loss of what holds only harmless fields would hide that of each field.
    if expected != "harmful" and part.inner and not part.whole:
        return None
    return Fault(part.place, change, situation.transport, situation.moment, expected, part.whole)


def meets(order, part, situation):
    fault = order.fault
    if (fault.transport, fault.moment) != situation[:2]:
        return False
    if fault.adds_field:
        prefix, _, name = fault.place.rpartition(".")
        fits = part.prefix == prefix and name not in part.fields
        return fits and fault.expected == of_value(fault.place, "added", None, order.values[0], situation)
    alike = (part.place, part.whole) == (fault.place, fault.whole) and fault.change in part.changes
    return alike and fault == _fault(part, fault.change, situation)


def strike(order, part, situation):
    fault = order.fault
    if fault.adds_field:
        part.fields[fault.place.rpartition(".")[2]] = order.values[0]
    elif fault.change == "lost":
        del part.holder[part.key]
    elif fault.change == "changed":
        part.holder[part.key] = next(
            new
            for new in _replacements(part, order.values)
            if _expected(part, "changed", new, situation) == fault.expected
        )
    else:
        twin = copy.deepcopy(part.value) if fault.change == "repeated" else _another(part.value)
        part.holder.insert(part.key + 1, twin)


def of_value(place, change, sent, arrived, situation):
    """By the keys that the head of surface.toml explains."""
    entry = entry_for(place, change, situation.transport, from_client=situation.from_client)
    if change == "changed" and any(each.steady for each in entries_at(place)):
        # A fault strikes at one moment only, so the value does not stay the same.
        return "harmful"
    defaults = [*entry.same_as_absent, *([] if entry.even_empty else [None, [], {}])]
    values = {"lost": [sent], "added": [arrived], "changed": [sent, arrived]}.get(change)
    allowed = values and all(any((type(each), each) == (type(it), it) for it in defaults) for each in values)
    accepted = entry.accepts and isinstance(arrived, str) and re.search(entry.accepts, arrived)
    effect = entry.effect_on(subscription=situation.subscription)
    if entry.must_fit or effect == "not established":
        return "undecided"
    return "harmless" if allowed or accepted or effect == "harmless" else "harmful"


def _fits(part, change):
    if change == "changed":
        return isinstance(part.value, str | int | float)
    in_a_list = part.whole and isinstance(part.holder, list)
    return change == "lost" or (in_a_list and (change == "repeated" or _another(part.value) != part.value))


def _expected(part, change, new, situation):
    if change != "lost":
        return of_value(part.place, change, part.value, new if change == "changed" else part.value, situation)
    if entry_for(part.place, "lost", situation.transport, from_client=situation.from_client).required:
        return "harmful"
    counted = (each for each in part.all() if each.whole or not each.inner)
    return min(
        (of_value(each.place, "lost", each.value, None, situation) for each in counted),
        key=_WORST_FIRST.index,
    )


def _replacements(part, known):
    """Another value that is known to be legal is the harder to notice, so those come first."""
    if part.instead is not None:
        return [part.instead]
    # In a list, two values could only trade places.
    known = () if isinstance(part.holder, list) else known
    return [*(each for each in known if each != part.value), _altered(part.value)]


def _altered(value):
    """As little as possible: one character in the middle, or one more."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if not isinstance(value, str):
        return value
    middle = len(value) // 2
    found = re.compile(r"(?<!\\)[a-zA-Z]").search(value, middle) or re.compile(r"\d").search(value, middle)
    if not found:
        return f"{value}q"
    other = str((int(found[0]) + 1) % 10) if found[0].isdigit() else "q" if found[0] != "q" else "z"
    return value[: found.start()] + other + value[found.end() :]


def _another(value, key=""):
    if isinstance(value, dict):
        return {name: _another(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_another(each) for each in value]
    return _altered(value) if key in _TELLING and isinstance(value, str) else value
