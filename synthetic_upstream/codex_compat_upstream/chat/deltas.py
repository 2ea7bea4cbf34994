"""An assistant's output as the deltas that stream it, in each form that vendors give them."""

import itertools
from collections.abc import Collection, Iterator

from codex_compat_upstream.chat.messages import INPUT_FIELDS, calls_in, kind_of, named_part
from codex_compat_upstream.protocol import pieces
from codex_compat_upstream.reading import text_of
from codex_compat_upstream.replies import Form, Json, Point


def deltas(output: list[Json], forms: Collection[Form]) -> list[Json]:
    found: list[Json] = [{"role": "assistant", "content": ""}]
    thought = "reasoning" if "reasoning-field" in forms else "reasoning_content"
    calls: list[Json] = []
    # The calls come last, as in a whole message.
    for fragment in output:
        found += ({thought: piece} for piece in pieces(text_of(fragment.get("reasoning_content"))))
        found += ({"content": piece} for piece in pieces(text_of(fragment.get("content"))))
        calls += calls_in(fragment)
    found += ({"tool_calls": group} for group in _call_groups(calls, forms))
    if "empty-fields" in forms:
        return [{"content": None, thought: "", **delta} for delta in found]
    return found


def point_of(delta: Json) -> Point | None:
    if delta.get("content"):
        return "text"
    if delta.get("reasoning_content") or delta.get("reasoning"):
        return "reasoning"
    if any(named_part(call).get(INPUT_FIELDS[kind_of(call)]) for call in calls_in(delta)):
        return "arguments"
    return None


def _call_groups(calls: list[Json], forms: Collection[Form]) -> Iterator[list[Json]]:
    if "no-id" in forms:
        calls = [{name: value for name, value in call.items() if name != "id"} for call in calls]
    if "no-index" in forms:
        # Nothing could join fragments, so each call comes whole.
        yield from ([call] for call in calls)
    elif "whole-calls" in forms:
        yield from filter(None, [[{"index": index, **call} for index, call in enumerate(calls)]])
    else:
        each = [list(_fragments(index, call, forms)) for index, call in enumerate(calls)]
        rows = itertools.zip_longest(*each) if "interleaved" in forms else each
        yield from ([fragment] for row in rows for fragment in row if fragment)


def _fragments(index: int, call: Json, forms: Collection[Form]) -> Iterator[Json]:
    kind, inner = kind_of(call), named_part(call)
    field = INPUT_FIELDS[kind]
    yield {"index": index, **call, kind: {**inner, field: ""}}
    outer: Json = {"type": kind} if kind == "custom" else {}
    name = {"name": inner.get("name")} if "repeated-name" in forms else {}
    if "empty-ids" in forms:
        outer, name = {"id": "", "type": kind}, {"name": ""}
    for piece in pieces(text_of(inner.get(field))):
        yield {"index": index, **outer, kind: {**name, field: piece}}
