"""The conversation of a request, as the client has it and as the model gets it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from codex_compat.comparison.alignment import align
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.issued import Issued, is_compaction
from codex_compat.comparison.items import as_input, with_call_ids_of
from codex_compat.comparison.pairs import INSTRUCTING_ROLES, Pair, spoken_markers
from codex_compat.comparison.tool_forms import ToolForms
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import objects_in, text_of
from codex_compat_upstream.responses.items import unpaired_in

# These are compared as the effort in force, the tools on offer and the purpose of the request.
_COMPARED_ELSEWHERE = ("configuration_update", "additional_tools", "compaction_trigger")


def is_said(item: Json) -> bool:
    return item.get("role") not in INSTRUCTING_ROLES and item.get("type") not in _COMPARED_ELSEWHERE


def restores(pair: Pair, exchange: Exchange, issued: Issued) -> bool:
    """Whether the gateway had to put something else in the place of a compaction, or chose to."""
    arrived = [item.get("encrypted_content") for item in exchange.items]
    seals = (str(item.get("encrypted_content")) for item in pair.items if is_compaction(item))
    return any(issued.original(seal) not in arrived for seal in seals)


def crossings(pair: Pair, exchange: Exchange, forms: ToolForms, issued: Issued) -> Iterator[Crossing]:
    def due(items: Sequence[Json]) -> list[Json]:
        owed = (
            item for item in items if item.get("type") != "reasoning" or issued.owes_reasoning(item, exchange)
        )
        return [as_input(_unwrapped(item, exchange, issued)) for item in owed if is_said(item)]

    converted = forms.to_provider(pair.items)
    sent = due(converted)
    owed_reasoning = [item.get("encrypted_content") for item in sent if item["type"] == "reasoning"]

    def compared(items: Sequence[Json]) -> list[Json]:
        kept = (
            item
            for item in items
            if item.get("type") != "reasoning" or item.get("encrypted_content") in owed_reasoning
        )
        return [as_input(item) for item in kept if is_said(item)]

    arrived = with_call_ids_of(sent, compared(exchange.items))
    if _continue_alike(pair, exchange):
        # What came before was compared then, and the provider holds its own copy of the answers.
        new_sent, new_arrived = (
            len(due(converted[len(converted) - len(pair.given) :])),
            len(compared(exchange.given)),
        )
        sent, arrived = sent[len(sent) - new_sent :], arrived[len(arrived) - new_arrived :]
    elif restores(pair, exchange, issued):
        yield from restored_history(pair, exchange, issued)
        sent = sent[max(index for index, item in enumerate(sent) if is_compaction(item)) + 1 :]
        arrived = _from_first_partner(sent, arrived)
    if sent != arrived:
        if issued.follows_compaction(exchange):
            yield from _unframe_kept_questions(sent, arrived)
        yield from _rewritten(pair, sent, arrived, issued)
    else:
        yield Crossing("input", sent, arrived)


def _rewritten(pair: Pair, sent: list[Json], arrived: list[Json], issued: Issued) -> Iterator[Crossing]:
    if not any(item["type"] == "agent_message" for item in arrived):
        yield from _agent_messages_as_ordinary(sent, arrived)
        if any(item["type"] == "agent_message" for item in sent):
            sent = [item for item in sent if item["type"] != "agent_message"]
            arrived = _partners_only(sent, arrived)
    if any(map(_answers_no_call, sent)) and not any(map(_answers_no_call, arrived)):
        # Some providers refuse it, so it may come in any form. `WIRE.result-without-call` looks for its words.
        sent = [item for item in sent if not _answers_no_call(item)]
        arrived = _partners_only(sent, arrived)
    if unpaired_in(pair.items):
        # A gateway may mend what the provider would refuse.
        sent, arrived = ([item for item in side if not item.get("call_id")] for side in (sent, arrived))
    yield from _added_questions(sent, arrived, issued.markers_of(pair.items))
    yield Crossing("input", sent, arrived)


def _answers_no_call(item: Json) -> bool:
    return item["type"] == "function_call_output" and not item.get("call_id")


def _unframe_kept_questions(sent: list[Json], arrived: list[Json]) -> Iterator[Crossing]:
    """A gateway may tell the model that the questions which a compaction has kept are old ones."""
    for index, partner in align(sent, arrived).partners.items():
        kept, framed = sent[index], arrived[partner]
        if kept.get("role") != "user" or index == len(sent) - 1:
            continue
        text, more = (text_of(item.get("content")) for item in (kept, framed))
        same_markers = spoken_markers([kept]) == spoken_markers([framed])
        if text != more and more.count(text) == 1 and same_markers and _kinds(kept) == _kinds(framed):
            arrived[partner] = framed | {"content": kept["content"]}
            yield Crossing("input[user message].frame", None, more.replace(text, "…"))


def _kinds(message: Json) -> list[object]:
    return [part.get("type") for part in objects_in(message.get("content"))]


def _continue_alike(pair: Pair, exchange: Exchange) -> bool:
    before = pair.earlier.attempts[-1] if pair.earlier and pair.earlier.attempts else None
    return before is not None and exchange.anchor == before.response_id


def _unwrapped(value: Json, exchange: Exchange, issued: Issued) -> Json:
    """With each seal as the provider made it, and without those that only another provider can open."""
    plain = value | {"phase": None} if issued.has_gateways_phase(value) else dict(value)
    if isinstance(seal := value.get("encrypted_content"), str) and not is_compaction(value):
        plain["encrypted_content"] = None if issued.is_foreign(seal, exchange) else issued.original(seal)
    elif isinstance(seal, str):
        plain["encrypted_content"] = issued.original(seal)
    for key in ("content", "output"):
        if isinstance(value.get(key), list):
            parts = objects_in(value[key])
            plain[key] = [
                part for part in parts if not issued.is_foreign(part.get("encrypted_content"), exchange)
            ]
    return plain


def restored_history(pair: Pair, exchange: Exchange, issued: Issued) -> Iterator[Crossing]:
    """It may come in any form, so it is known by its markers."""
    last = max(index for index, item in enumerate(pair.items) if is_compaction(item))
    markers = issued.markers_of(pair.items[: last + 1])
    seen = [marker for marker in markers if marker in exchange.context.markers]
    if exchange.response_id and seen != markers:
        made_up = pair.items[last].get("encrypted_content") in issued.made_up
        place = "input[what a failed compaction replaced]" if made_up else "input[compaction]"
        yield Crossing(place, " ".join(markers), " ".join(seen), "lost")


def _from_first_partner(sent: list[Json], arrived: list[Json]) -> list[Json]:
    """Restored history may hold the same words as a new item, so the two are aligned from their ends."""
    backwards = align(sent[::-1], arrived[::-1]).partners.values()
    return arrived[len(arrived) - 1 - max(backwards, default=-1) :]


def _partners_only(sent: list[Json], arrived: list[Json]) -> list[Json]:
    added = set(align(sent, arrived).added)
    return [item for index, item in enumerate(arrived) if index not in added]


def _agent_messages_as_ordinary(sent: list[Json], arrived: list[Json]) -> Iterator[Crossing]:
    """Another agent's message may arrive as an ordinary one, if all of its content does."""
    parts = [
        part for item in sent if item["type"] == "agent_message" for part in objects_in(item.get("content"))
    ]
    said = "\n".join(_all_text(item.get("content")) for item in arrived if "role" in item) if parts else ""
    for part in parts:
        content = str(part.get("text") or part.get("encrypted_content"))
        pieces = getattr(part.get("text"), "pieces", [content])
        place = f"input[agent_message].content[{part.get('type')}]"
        yield Crossing(place, content, content if all(piece in said for piece in pieces) else None)


def _all_text(content: Any) -> str:
    return "\n".join(
        [text_of(content), *(str(part.get("encrypted_content", "")) for part in objects_in(content))]
    )


def _added_questions(sent: list[Json], arrived: list[Json], known: list[str]) -> Iterator[Crossing]:
    """A gateway may put a prompt of its own in front, but not after the user's, and none of another thread."""
    alignment = align(sent, arrived)
    last = max(alignment.partners.values(), default=len(arrived))
    for index in alignment.added:
        added = Crossing("input[last user message]", None, arrived[index], "added", whole=True)
        if arrived[index].get("role") != "user":
            continue
        if set(spoken_markers([arrived[index]])).difference(known):
            yield replace(added, place="input[foreign message]")
        elif index > last:
            yield added
