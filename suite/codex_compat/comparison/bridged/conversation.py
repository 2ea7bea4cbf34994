"""The client's conversation, looked for in the model's context.

A step is a user's message, or one answer of the model. Steps keep their order. Within an answer, text and calls
may change places, and a result may go wherever the protocol wants it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import orjson

from codex_compat.comparison.bridged.seen import Position, Seen, decoded, holds, within
from codex_compat.comparison.bridged.tools import Toolset
from codex_compat.comparison.crossing import Crossing
from codex_compat.recording.sse import Json
from codex_compat_upstream.conversation import Context, Kind, markers_in
from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.responses.items import RESULTS

CALL_TYPES = ("function_call", "custom_tool_call", "tool_search_call")
SPOKEN: tuple[Kind, ...] = ("user", "assistant", "tool result")


def texts_of(item: Json) -> list[str]:
    """Space at the ends of a part may go."""
    content = item.get("content", item.get("output"))
    parts = [content] if isinstance(content, str) else [part.get("text") for part in objects_in(content)]
    return [part.strip() for part in parts if isinstance(part, str) and part.strip()]


def input_of(call: Json) -> object:
    """Text for a custom tool, and otherwise JSON. None if the arguments are broken."""
    given = call.get("arguments")
    return call["input"] if "input" in call else decoded(given) if isinstance(given, str) else given


def carries(arguments: str, given: object) -> bool:
    """A function's arguments may wrap a tool's input in a parameter of any name."""
    value = decoded(arguments)
    return given in (arguments, value, *(value.values() if isinstance(value, dict) else ()))


class Conversation:
    def __init__(self, items: list[Json], context: Context, tools: Toolset, *, whole: bool) -> None:
        """Unless the items are the `whole` conversation, restored history may come before them."""
        self._items, self._entries, self._tools = items, context.entries, tools
        self._seen = {kind: Seen(context.entries, kind) for kind in SPOKEN}
        self._results = {entry.call_id: entry for entry in context.of_kind("tool result")}
        self._answered = {str(item.get("call_id")) for item in items if item.get("type") in RESULTS}
        self._calls = {str(item.get("call_id")): item for item in items if item.get("type") in CALL_TYPES}
        self._unclaimed = {n: entry for n, entry in enumerate(context.entries) if entry.kind == "tool call"}
        if not whole:
            self._unclaimed = dict(list(self._unclaimed.items())[::-1][: len(self._calls)][::-1])
        self._partners = self._find_partners()

    @cached_property
    def _everything(self) -> Seen:
        return Seen(self._entries, "instructions", *SPOKEN)

    def _find_partners(self) -> dict[str, int]:
        """The entry of each call: by its id, or its input, or else its place among the rest."""
        ids = {entry.call_id: number for number, entry in self._unclaimed.items()}
        partners = {call_id: ids[call_id] for call_id in self._calls if call_id in ids}
        if any(not carries(self._entries[n].text, input_of(self._calls[i])) for i, n in partners.items()):
            # The same ids may have been dealt out anew.
            partners = {}
        for exact in (True, False):
            for number in partners.values():
                self._unclaimed.pop(number, None)
            for call_id, call in self._calls.items():
                fitting = (
                    number
                    for number, entry in self._unclaimed.items()
                    if not exact or carries(entry.text, input_of(call))
                )
                if call_id not in partners and (number := next(fitting, -1)) >= 0:
                    partners[call_id] = number
                    del self._unclaimed[number]
        return partners

    def crossings(self) -> Iterator[Crossing]:
        floor: Position = (0, 0)
        reached: dict[str, Position] = {}
        waiting: set[str] = set()
        for item in self._items:
            kind, role, call_id = item.get("type", "message"), item.get("role"), str(item.get("call_id"))
            if kind == "message" and role in ("user", "assistant"):
                if role == "user":
                    floor = max([floor, *reached.values()])
                for text in texts_of(item):
                    crossing, end = self._text(role, text, max(floor, reached.get(role, floor)))
                    reached[role] = end
                    yield crossing
                if role == "user" and not waiting:
                    floor = max([floor, *reached.values()])
            elif kind in CALL_TYPES:
                waiting |= {call_id} & self._answered
                yield from self._call(item, max(floor, reached.get("call", floor)))
                if call_id in self._partners:
                    reached["call"] = max(reached.get("call", floor), (self._partners[call_id], 0))
            elif kind in RESULTS:
                waiting.discard(call_id)
                yield from self._result(item)
                if not waiting:
                    floor = max([floor, *reached.values()])

    def _text(self, role: Kind, text: str, after: Position) -> tuple[Crossing, Position]:
        seen, crossing = self._seen[role], Crossing(f"input[{role} message]", text, text)
        if end := seen.end_of(text, after):
            return crossing, end
        sent = (each for item in self._items if item.get("role") == role for each in texts_of(item))
        if seen.text.count(text) >= sum(each.count(text) for each in sent):
            return crossing.as_("moved"), after
        if text not in seen.text and (other := next((e for e in self._entries if text in e.text), None)):
            return crossing.field("role", role, other.kind), after
        if text not in seen.text and (remains := seen.remains_of(text)):
            return Crossing(f"{crossing.place}.content[text].text", text, remains), after
        return replace(crossing, arrived=None), after

    def _may_be_told(self, call_id: str) -> bool:
        """A provider may refuse a call without its tool or its result, so it may become plain text."""
        call = self._calls.get(call_id)
        return not (call and self._tools.called_by(call) and input_of(call) is not None)

    def _call(self, call: Json, after: Position) -> Iterator[Crossing]:
        call_id, given = str(call.get("call_id")), input_of(call)
        if given is None or call_id not in self._answered:
            return
        shown = given if isinstance(given, str) else orjson.dumps(given).decode()
        crossing = Crossing(f"input[{call['type']}]", shown, shown)
        if call_id not in self._partners:
            yield crossing if self._may_be_told(call_id) else replace(crossing, arrived=None)
            return
        entry = self._entries[self._partners[call_id]]
        yield crossing.as_("moved") if (self._partners[call_id], 0) < after else crossing
        if not carries(entry.text, given):
            yield crossing.field(*(("input", given) if "input" in call else ("arguments", shown)), entry.text)
        tool = self._tools.called_by(call)
        if tool and (offered := self._tools.offered_as.get(tool)) and self._tools.behind(entry.name):
            yield crossing.field("name", offered.name, entry.name)

    def _result(self, item: Json) -> Iterator[Crossing]:
        call_id = str(item.get("call_id"))
        if call_id in self._calls and input_of(self._calls[call_id]) is None:
            return
        partner = self._entries[self._partners[call_id]].call_id if call_id in self._partners else None
        result = self._results.get(partner) if partner is not None else None
        has_image = any("image_url" in part for part in objects_in(item.get("output")))
        for text in texts_of(item):
            crossing = Crossing(f"input[{item['type']}]", text, text)
            elsewhere = (result is None and self._may_be_told(call_id)) or has_image
            if (result and holds(result.text, text)) or (elsewhere and self._is_anywhere(text)):
                yield crossing
            elif other := next((each for each in self._results.values() if holds(each.text, text)), None):
                yield crossing.field("call_id", partner or call_id, other.call_id)
            elif result and result.text:
                yield crossing.field("output", text, result.text)
            else:
                yield replace(crossing, arrived=None)

    def _is_anywhere(self, text: str) -> bool:
        return text in self._everything.text or orjson.dumps(text).decode()[1:-1] in self._everything.text

    def additions(self, of_scenario: set[str], body: Json) -> Iterator[Crossing]:
        """A bridge's own prompts hold none of the scenario's markers."""
        texts = (each for each in within([body.get("instructions"), self._items]) if isinstance(each, str))
        sent = Counter(marker for text in texts for marker in markers_in(text))
        for kind, seen in self._seen.items():
            place = "input[function_call_output]" if kind == "tool result" else f"input[{kind} message]"
            for marker, count in Counter(markers_in(seen.text)).items():
                if marker in sent and count > sent[marker] and marker in of_scenario:
                    yield Crossing(place, marker, " ".join([marker] * count), "repeated")
                elif marker in of_scenario and marker not in sent:
                    yield Crossing("input[foreign message]", None, marker, "added")
        # A bridge may make up a call for a result that has none, and render a hosted one as a call.
        spare = sum(str(item.get("type")).endswith("_call") for item in self._items) - len(self._calls)
        for entry in list(self._unclaimed.values())[spare + len(self._answered - self._calls.keys()) :]:
            yield Crossing("input[function_call]", None, entry.text, "added")

    def added_text(self) -> str:
        """What the model reads in the conversation that the client did not write."""
        text = "\n".join(seen.text for seen in self._seen.values())
        for own in (own for item in self._items for own in texts_of(item)):
            text = text.replace(own, "", 1)
        return text
