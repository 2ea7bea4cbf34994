"""What a model of another protocol said, beside what the client got."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from codex_compat.comparison.bridged.conversation import CALL_TYPES, carries, input_of
from codex_compat.comparison.bridged.seen import decoded
from codex_compat.comparison.bridged.tools import Toolset
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.pairs import Pair
from codex_compat.comparison.text import Joined
from codex_compat.recording.sse import Json
from codex_compat_upstream.conversation import ContextItem
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in, objects_in
from codex_compat_upstream.replies import OUTPUT_TOKENS

_CALL_OF_KIND = dict(zip(("function", "custom", "search"), CALL_TYPES, strict=True))


def crossings(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """For an answer that the client was told is complete."""
    if exchange.rejection or not _was_finished(exchange):
        if not pair.call.frames:
            yield Crossing("ending", _ending(exchange), "response.completed")
        return
    yield Crossing("ending", "response.completed", "response.completed")
    if not pair.call.asks_for_turn:
        return
    yield from _text(pair, exchange)
    yield from _calls(pair, exchange)
    if sum(bool(each.response_id) for each in pair.attempts) == 1:
        yield from _usage(pair, exchange)


def _was_finished(exchange: Exchange) -> bool:
    def stops(event: Json) -> object:
        finishes = any(choice.get("finish_reason") for choice in objects_in(event.get("choices")))
        return finishes or object_in(event, "delta").get("stop_reason")

    return any(map(stops, exchange.events)) if exchange.streamed else exchange.status == 200


def _ending(exchange: Exchange) -> str:
    reply, rejection = exchange.script, exchange.rejection
    if rejection and reply.ending == "incomplete":
        return f"an answer that stopped for {rejection.code}"
    return (
        "an error" if rejection and reply.ending not in ("cut", "reset") else f"no end ({exchange.outcome})"
    )


def _text(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """The seams between messages are free. An answer that stopped early may be continued in a further request."""
    begun = [each for each in pair.attempts[:-1] if each.script.ending == "incomplete"]
    said = [entry.text for entry in exchange.said.of_kind("assistant") if entry.text]
    parts = (
        part
        for item in pair.output
        if item.get("type") == "message"
        for part in objects_in(item.get("content"))
    )
    got = [part["text"] for part in parts if isinstance(part.get("text"), str) and part["text"].strip()]
    sent, arrived = (Joined.of(side) if side[1:] else "".join(side) for side in (said, got))
    if begun and arrived.endswith(sent):
        return
    if not (sent and arrived):
        yield Crossing("output[assistant message]", sent or None, arrived or None)
        return
    yield Crossing("output[assistant message].content[output_text].text", sent, arrived)
    if pair.call.events:
        deltas = (
            str(each.get("delta"))
            for each in pair.call.events
            if each["type"] == "response.output_text.delta"
        )
        streamed, place = "".join(deltas), "events[response.output_text.delta]"
        yield Crossing(f"{place}.delta", arrived, streamed) if streamed else Crossing(place, arrived, None)


def _calls(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    tools = Toolset(pair, exchange)
    said = exchange.said.of_kind("tool call")
    got = [item for item in pair.output if item.get("type") in CALL_TYPES]
    # Each call is compared with the item that has its input, and the rest in their order.
    partners: list[tuple[ContextItem | None, Json | None]] = []
    for call in list(said):
        if item := next((item for item in got if carries(call.text, input_of(item))), None):
            partners.append((call, item))
            said.remove(call)
            got.remove(item)
    order = [pair.output.index(item) for _, item in partners if item]
    if order != sorted(order):
        yield Crossing("output[function_call]", sorted(order), order, "moved")
    for entry, item in (*partners, *zip_longest(said, got)):
        yield from _call(entry, item, tools)
    ids = [str(item.get("call_id") or "") for item in pair.output if item.get("type") in CALL_TYPES]
    if "" in ids or len(set(ids)) < len(ids):
        yield Crossing("output[function_call].call_id", "an id for each call", " ".join(map(repr, ids)))


def _call(call: ContextItem | None, item: Json | None, tools: Toolset) -> Iterator[Crossing]:
    if call is None:
        yield Crossing(f"output[{(item or {}).get('type')}]", None, str(item), "added")
        return
    # What a call of a tool that was never offered should become is anybody's guess.
    if not (tool := tools.behind(call.name)):
        return
    kind = _CALL_OF_KIND[tool.kind]
    crossing = Crossing(f"output[{kind}]", f"{tool.name} {call.text}", None)
    if item is None:
        yield crossing
        return
    yield crossing.field("type", kind, item.get("type"))
    if tool.kind != "search":
        yield crossing.field("name", tool.name, item.get("name"))
        yield crossing.field("namespace", tool.namespace or None, item.get("namespace"))
    if item.get("type") != kind:
        return
    value, given = decoded(call.text), input_of(item)
    if tool.kind == "custom":
        wrapped = isinstance(value, dict) and tools.offered_as[tool].kind != "custom"
        yield crossing.field("input", next(iter(value.values()), "") if wrapped else call.text, given)
    elif value == {} and item.get("arguments") == "":
        yield Crossing("output[call without arguments]", "{}", '""')
    else:
        arguments = crossing.field("arguments", call.text, call.text)
        yield (
            arguments
            if given == value
            else replace(arguments, arrived=str(item.get("arguments") or "") or None)
        )


def _usage(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """Also where the provider sent none, because the gateway did not ask for it."""
    reply = exchange.script
    if "usage" in reply.response:
        return
    got = object_in(pair.call.response or pair.call.json, "usage")
    counts = {
        "input_tokens": reply.tokens,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": reply.tokens + OUTPUT_TOKENS,
    }
    for name, count in counts.items():
        yield Crossing(f"usage.{name}", count, got.get(name) or None)
    cached = object_in(got, "input_tokens_details").get("cached_tokens")
    yield Crossing("usage.input_tokens_details.cached_tokens", reply.cached or None, cached or None)
