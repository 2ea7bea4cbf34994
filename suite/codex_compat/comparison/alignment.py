"""Which element of one list became which of another."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import orjson

from codex_compat.comparison.crossing import label

# What tells an element from others of its kind, whatever has happened to its other fields.
_TELLING = ("text", "content", "output", "arguments", "input", "action", "image_url", "audio_url", "file_id")
_ENDS = 200


@dataclass
class Alignment:
    """By index. What was sent and has no partner is lost."""

    partners: dict[int, int]
    moved: set[int]
    repeated: list[int]
    added: list[int]


def align(sent: Sequence[Any], arrived: Sequence[Any]) -> Alignment:
    sent_keys, arrived_keys = ([(label(each), gist(each)) for each in side] for side in (sent, arrived))
    if sent_keys == arrived_keys:
        return Alignment({index: index for index in range(len(sent))}, set(), [], [])
    blocks = SequenceMatcher(None, sent_keys, arrived_keys, autojunk=False).get_opcodes()
    partners = {i + n: j + n for kind, i, end, j, _ in blocks if kind == "equal" for n in range(end - i)}
    taken, known = set(partners.values()), set(sent_keys)

    def pair_up(these: range, those: Sequence[int], key: Callable[[tuple[str, bytes]], Hashable]) -> set[int]:
        waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
        for j in reversed(those):
            waiting[key(arrived_keys[j])] += [j] * (j not in taken)
        paired = set()
        for i in these:
            if i not in partners and (candidates := waiting[key(sent_keys[i])]):
                partners[i] = candidates.pop()
                taken.add(partners[i])
                paired.add(i)
        return paired

    moved = pair_up(range(len(sent)), range(len(arrived)), lambda key: key)
    for _, i, i_end, j, j_end in (block for block in blocks if block[0] == "replace"):
        # A copy of another element is not this one, changed.
        new = [index for index in range(j, j_end) if arrived_keys[index] not in known]
        pair_up(range(i, i_end), new, lambda key: key[1] or object())
        pair_up(range(i, i_end), new, lambda key: key[0])
    extra = [j for j in range(len(arrived)) if j not in taken]
    repeated = [j for j in extra if arrived_keys[j] in known]
    return Alignment(partners, moved, repeated, [j for j in extra if arrived_keys[j] not in known])


def gist(value: Any, depth: int = 0) -> bytes:
    if isinstance(value, str):
        # Line breaks may differ where parts were joined.
        text = value.replace("\n", "")
        return f"{text[:_ENDS]}{len(text)}{text[-_ENDS:]}".encode(errors="replace")
    if isinstance(value, list) and depth < 4:
        return b"|".join(gist(element, depth + 1) for element in value)
    if isinstance(value, dict) and (telling := [value[key] for key in _TELLING if value.get(key)]):
        return gist(telling, depth + 1)
    if isinstance(value, dict) and depth == 0 and "type" in value:
        return gist(value.get("encrypted_content") or value.get("name") or "")
    return canonical(value, orjson.OPT_SORT_KEYS)


def canonical(value: Any, option: int | None = None) -> bytes:
    """Equal only for the same types, values and order. What is nested too deeply equals nothing."""
    with contextlib.suppress(orjson.JSONEncodeError):
        return orjson.dumps(value, option=option)
    return str(id(value)).encode()
