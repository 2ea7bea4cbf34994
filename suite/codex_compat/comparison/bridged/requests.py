"""What the client asked of the model, beside what a provider of another protocol was asked."""

from collections.abc import Iterator, Sequence

from codex_compat.comparison.bridged import images, schemas
from codex_compat.comparison.bridged.conversation import CALL_TYPES, SPOKEN, Conversation, texts_of
from codex_compat.comparison.bridged.seen import Seen, within
from codex_compat.comparison.bridged.tools import Toolset
from codex_compat.comparison.conversation import restored_history
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.issued import Issued, is_compaction
from codex_compat.comparison.pairs import INSTRUCTING_ROLES, Pair
from codex_compat.comparison.requests import SHORTEST_REPEAT, effort_in_force, instructions_of
from codex_compat.comparison.text import words
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.protocol import Protocol
from codex_compat_upstream.provider import PROTOCOLS
from codex_compat_upstream.reading import object_in, objects_in

# A lower effort may fairly become no thinking at all.
_HIGH_EFFORTS = ("high", "xhigh", "max")
_EFFORT_FIELDS = (
    "reasoning_effort",
    "reasoning",
    "thinking",
    "enable_thinking",
    "chat_template_kwargs",
    "extra_body",
)


def crossings(pair: Pair, exchange: Exchange, issued: Issued, pairs: Sequence[Pair]) -> Iterator[Crossing]:
    if pair.anchor_lost:
        return
    if not pair.call.asks_for_turn:
        # The gateway asks for a summary in its own way, so only the markers can be followed.
        markers = issued.markers_of(pair.items)
        seen = [marker for marker in markers if marker in exchange.context.markers]
        yield Crossing(
            "input[compaction_trigger]",
            " ".join(markers),
            " ".join(seen),
            None if seen == markers else "lost",
        )
        return
    tools, protocol = Toolset(pair, exchange), PROTOCOLS[exchange.protocol](exchange.dialect)
    sealed = [index for index, item in enumerate(pair.items) if is_compaction(item)]
    items = pair.items[max(sealed, default=-1) + 1 :]
    conversation = Conversation(items, exchange.context, tools, whole=not sealed)
    yield from tools.crossings()
    yield from _instructions(pair, exchange, restored=bool(sealed))
    yield from conversation.crossings()
    if sealed:
        yield from restored_history(pair, exchange, issued)
    else:
        yield from conversation.additions(
            {marker for each in pairs for marker in each.markers}, pair.call.body
        )
    yield from images.crossings(
        items, exchange, conversation.added_text if protocol.may_be_text_only else str
    )
    yield from _agent_messages(items, exchange, issued)
    yield from _reasoning(pair, exchange, pairs)
    yield from _settings(pair, exchange, tools, protocol)


def _instructions(pair: Pair, exchange: Exchange, *, restored: bool) -> Iterator[Crossing]:
    """In any role and place."""
    seen = Seen(exchange.context.entries, "instructions", *SPOKEN)
    sent = instructions_of(pair.call.body, pair.items)
    spoken = (
        text for item in pair.items if item.get("role") not in INSTRUCTING_ROLES for text in texts_of(item)
    )
    arrived, all_sent = words(seen.text), words("".join([*sent, *spoken]))
    for text in sent:
        count = arrived.count(plain := words(text))
        repeated = not restored and len(text) >= SHORTEST_REPEAT and count > all_sent.count(plain)
        yield Crossing(
            "instructions", text, text if count else seen.remains_of(text), "repeated" if repeated else None
        )


def _agent_messages(items: list[Json], exchange: Exchange, issued: Issued) -> Iterator[Crossing]:
    """Where no provider has sealed a sub-agent's task, Codex puts its plain text in the place of the seal."""
    for item in (item for item in items if item.get("type") == "agent_message"):
        seen = Seen(exchange.context.entries, "instructions", *SPOKEN).text
        for part in objects_in(item.get("content")):
            text = str(part.get("text") or part.get("encrypted_content") or "").strip()
            if text and not issued.is_foreign(text, exchange):
                place = f"input[agent_message].content[{'text' if 'text' in part else part.get('type')}]"
                yield Crossing(place, text, text if text in seen else None)


def _reasoning(pair: Pair, exchange: Exchange, pairs: Sequence[Pair]) -> Iterator[Crossing]:
    """That of the running tool loop, while nothing before it has changed."""
    loop: list[Json] = []
    for item in pair.items:
        changes_prefix = "tools" in item or item.get("role") in ("user", *INSTRUCTING_ROLES)
        loop = [] if changes_prefix else [*loop, item] if item.get("type") in CALL_TYPES else loop
    calls = {item.get("call_id") for item in loop}
    steps = [
        (each, each.attempts[-1])
        for each in pairs
        if each.attempts
        and each.answered
        and any(item.get("call_id") in calls for item in each.output if calls)
    ]
    # Chat has no place of its own for a thought, so some models take it back in their text.
    seen = Seen(exchange.context.entries, "reasoning", "assistant")
    for step, answer in steps:
        alike = all(
            step.call.body.get(key) == pair.call.body.get(key) for key in ("model", "instructions", "tools")
        )
        if alike and answer.sealer is exchange.sealer and step.call.at < pair.call.at:
            for thought in filter(None, (entry.text.strip() for entry in answer.said.of_kind("reasoning"))):
                yield Crossing(
                    "input[reasoning]", thought, thought if thought in seen.text else seen.remains_of(thought)
                )


def _settings(pair: Pair, exchange: Exchange, tools: Toolset, protocol: Protocol) -> Iterator[Crossing]:
    sent, arrived = pair.call.body, exchange.body
    # What the provider has refused, the gateway may go without.
    refused = any(each.rejection and each.rejection.rule != "scripted" for each in pair.attempts)
    effort = effort_in_force(sent, pair.items)
    # Some models cannot begin to think amid calls that were made without.
    fresh = not any(item.get("type") in CALL_TYPES for item in pair.items)
    form = object_in(sent, "text", "format")
    if effort in _HIGH_EFFORTS and protocol.takes_effort and fresh and not (refused or form):
        yield Crossing("reasoning.effort", effort, effort if _asks_to_think(arrived) else None)
    if schema := object_in(form, "schema"):
        yield from _output_schema(schema, exchange)
    elif tools.declared and sent.get("tool_choice", "auto") == "auto":
        choice = arrived.get("tool_choice") or "auto"
        yield Crossing("tool_choice", "auto", object_in(choice).get("type", choice))
    if sent.get("store") is False:
        yield Crossing("store", False, arrived.get("store") is True)


def _asks_to_think(body: Json) -> bool:
    settings = [*map(body.get, _EFFORT_FIELDS), object_in(body, "output_config").get("effort")]
    return any(each and each != "none" and object_in(each).get("type") != "disabled" for each in settings)


def _output_schema(schema: Json, exchange: Exchange) -> Iterator[Crossing]:
    """It may bind the answer, be the parameters of a tool, or be told in words."""
    names = schemas.property_names(schema)
    fields = {name: value for name, value in exchange.body.items() if name not in ("messages", "tools")}
    if object_in(fields.get("tool_choice")).get("type") in ("tool", "function"):
        fields["tools"] = exchange.body.get("tools")
    found = (each for each in map(object_in, within(fields)) if names & object_in(each, "properties").keys())
    root = Crossing("text.format", None, None)
    if bound := next(found, None):
        yield from schemas.crossings(root.field("schema", schema, bound))
    else:
        text = Seen(exchange.context.entries, "instructions", "user").text
        told = all(f'"{name}"' in text for name in names)
        yield root.field("schema", schema, schema if told else None)
