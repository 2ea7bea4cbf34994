"""Every way in which two JSON values differ, whether it matters or not."""

from collections.abc import Iterator
from typing import Any

from codex_compat.comparison.alignment import align, canonical
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.text import same_text

# Keywords of a schema whose lists are sets.
_UNORDERED = (".required", ".enum", ".type")
_MAX_DEPTH = 32


class _Absent:
    def __repr__(self) -> str:
        return "nothing"


# Unlike null, which a schema can ask for.
ABSENT = _Absent()


def differences(crossing: Crossing, depth: int = 0) -> Iterator[Crossing]:
    sent, arrived = crossing.sent, crossing.arrived
    if crossing.change:
        yield crossing
    elif is_absent(crossing, sent):
        yield from () if is_absent(crossing, arrived) else [crossing.as_("added")]
    elif is_absent(crossing, arrived):
        yield crossing.as_("lost")
    elif isinstance(sent, str) and isinstance(arrived, str):
        yield from () if same_text(sent, arrived) else [crossing.as_("changed")]
    elif canonical(sent) == canonical(arrived):
        return
    elif isinstance(sent, dict) and isinstance(arrived, dict) and depth < _MAX_DEPTH:
        for key in sent | arrived:
            inner = crossing.field(key, sent.get(key, ABSENT), arrived.get(key, ABSENT))
            yield from differences(inner, depth + 1)
        shared, in_arrived_order = (
            [key for key in side if key in sent and key in arrived] for side in (sent, arrived)
        )
        if crossing.mode == "names" and crossing.place.endswith(".properties") and shared != in_arrived_order:
            yield Crossing(crossing.place, shared, in_arrived_order, "moved", crossing.path)
    elif isinstance(sent, list) and isinstance(arrived, list) and depth < _MAX_DEPTH:
        yield from _list_differences(crossing, depth + 1)
    elif not (_is_number(sent) and _is_number(arrived) and sent == arrived):
        yield crossing.as_("changed")


def is_absent(crossing: Crossing, value: Any) -> bool:
    within_schema = crossing.root not in ("", crossing.place)
    return value is ABSENT or (value is None and not within_schema)


def _list_differences(crossing: Crossing, depth: int) -> Iterator[Crossing]:
    sent, arrived = crossing.sent, crossing.arrived
    if crossing.root and crossing.place.endswith(_UNORDERED):
        same = set(map(canonical, sent)) == set(map(canonical, arrived))
        yield from () if same else [crossing.as_("changed")]
        return
    alignment = align(sent, arrived)
    for index, element in enumerate(sent):
        partner = arrived[alignment.partners[index]] if index in alignment.partners else ABSENT
        inner = crossing.element(element, partner)
        yield from [inner.as_("moved")] * (index in alignment.moved)
        yield from differences(inner, depth)
    for index in alignment.repeated:
        yield crossing.element(arrived[index], [arrived[index]] * 2).as_("repeated")
    for index in alignment.added:
        yield crossing.element(None, arrived[index]).as_("added")


def parts(crossing: Crossing, depth: int = 0) -> Iterator[Crossing]:
    """The elements and plain values that are in what was sent, or in what was added."""
    added = crossing.change == "added"
    value = crossing.arrived if added else crossing.sent
    inner: list[Crossing] = []
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        inner = [
            crossing.field(key, *((None, each) if added else (each, None))) for key, each in value.items()
        ]
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        inner = [crossing.element(*((None, each) if added else (each, None))) for each in value]
    if (crossing.whole or not inner) and not is_absent(crossing, value):
        yield crossing
    if not (added and crossing.whole):
        for each in inner:
            yield from parts(each.as_("added") if added else each, depth + 1)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
