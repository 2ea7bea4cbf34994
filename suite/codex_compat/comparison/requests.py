"""What the client asked of the model, beside what the provider was asked."""

from collections import Counter
from collections.abc import Iterator, Sequence

from codex_compat.comparison import conversation
from codex_compat.comparison.alignment import canonical
from codex_compat.comparison.crossing import Crossing, label
from codex_compat.comparison.issued import Issued
from codex_compat.comparison.pairs import INSTRUCTING_ROLES, Pair
from codex_compat.comparison.tool_forms import ToolForms, named_tools
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in, objects_in

_COMPARED_BY_MEANING = ("model", "input", "instructions", "tools", "include", "client_metadata")
# Less than this can be a phrase that a gateway's own instructions share.
SHORTEST_REPEAT = 24


def forms_of(pair: Pair, exchange: Exchange) -> ToolForms:
    return ToolForms([pair.call.body, *pair.items], [exchange.body, *exchange.items])


def same_route(pair: Pair, exchange: Exchange) -> bool:
    """The compact route takes few fields, and answers in a form of its own."""
    return pair.route.endswith("/compact") == exchange.path.endswith("/compact")


def crossings(pair: Pair, exchange: Exchange, issued: Issued) -> Iterator[Crossing]:
    whole = not (pair.anchor_lost or exchange.anchor_lost)
    yield from _model(pair, exchange)
    if same_route(pair, exchange):
        yield from _fields(pair, exchange, with_effort=whole)
    if not whole:
        return
    if not pair.call.asks_for_turn:
        compacts = exchange.purpose == "compaction"
        yield Crossing("input[compaction_trigger]", "a compaction", "a compaction" if compacts else None)
    forms = forms_of(pair, exchange)
    if same_route(pair, exchange):
        yield from _tools(pair, exchange, forms)
    yield from _instructions(pair, exchange, restored=conversation.restores(pair, exchange, issued))
    yield from conversation.crossings(pair, exchange, forms, issued)


def instructions_of(body: Json, items: Sequence[Json]) -> list[str]:
    """They may travel as a field or as items."""
    texts = [body.get("instructions")]
    for item in items:
        if item.get("role") in INSTRUCTING_ROLES:
            content = item.get("content")
            texts += (
                [content] if isinstance(content, str) else [part.get("text") for part in objects_in(content)]
            )
    return [text.strip() for text in texts if isinstance(text, str) and text.strip()]


def _model(pair: Pair, exchange: Exchange) -> Iterator[Crossing]:
    """Any other name may be an alias, and a relay may know a model by another."""
    sent, arrived = (str(body.get("model")).rpartition("/")[2] for body in (pair.call.body, exchange.body))
    if sent.startswith("gpt-") and exchange.provider == "official":
        yield Crossing("model", sent, arrived)


def _fields(pair: Pair, exchange: Exchange, *, with_effort: bool) -> Iterator[Crossing]:
    def plain(body: Json) -> Json:
        fields = {name: value for name, value in body.items() if name not in _COMPARED_BY_MEANING}
        return fields | {"reasoning": object_in(body, "reasoning") | {"effort": None}}

    sent, arrived = pair.call.body, exchange.body
    yield Crossing("", plain(sent), plain(arrived))
    if with_effort:
        yield Crossing(
            "reasoning.effort", effort_in_force(sent, pair.items), effort_in_force(arrived, exchange.items)
        )
    included: list[list[object]] = [
        side["include"] if isinstance(side.get("include"), list) else [] for side in (sent, arrived)
    ]
    for name in included[0]:
        yield Crossing(f"include[{name}]", name, name if name in included[1] else None)
    metadata = object_in(arrived, "client_metadata")
    for name, value in object_in(sent, "client_metadata").items():
        # On a socket it stands in for a header, and may become that header again.
        yield Crossing(
            f"client_metadata.{name}", value, metadata.get(name, exchange.headers.get(name.replace("_", "-")))
        )


def effort_in_force(body: Json, items: Sequence[Json]) -> object:
    """That of the last configuration update, or else the request's."""
    holders = [body, *(item for item in items if item.get("type") == "configuration_update")]
    return object_in(holders[-1], "reasoning").get("effort")


def _tools(pair: Pair, exchange: Exchange, forms: ToolForms) -> Iterator[Crossing]:
    sides = ([pair.call.body, *pair.items], [exchange.body, *exchange.items])
    declared, offered = (Counter(key for key, _ in named_tools(side)) for side in sides)
    for key, tool in forms.declared.items():
        crossing = Crossing(
            f"tools[{tool.get('type')}]", *forms.comparable(key), path=f"tools[{key}]", whole=True
        )
        yield crossing
        if (
            offered[forms.offered_as.get(key, "")] > declared[key]
            and not key.endswith("/")
            and not exchange.earlier
        ):
            yield crossing.as_("repeated")
    for sent, arrived in zip(*map(_tool_items, sides), strict=False):
        yield Crossing("input[developer additional_tools].role", sent.get("role"), arrived.get("role"))
    for key in forms.offered.keys() - forms.offered_as.values():
        tool = forms.offered[key]
        yield Crossing(f"tools[{tool.get('type')}]", None, tool, "added", f"tools[{key}]", whole=True)


def _tool_items(side: Sequence[Json]) -> list[Json]:
    return [item for item in side if item.get("type") == "additional_tools"]


def _instructions(pair: Pair, exchange: Exchange, *, restored: bool) -> Iterator[Crossing]:
    sent = instructions_of(pair.call.body, pair.items)
    arrived = "\n".join(instructions_of(exchange.body, exchange.items))
    all_sent, position = "\n".join(sent), 0
    for text in sent:
        found = arrived.find(text, position)
        position = max(position, found + len(text) * (found >= 0))
        if text not in arrived:
            yield Crossing("instructions", text, _rest(arrived, sent) or None)
        elif restored:
            yield Crossing("instructions", text, text)
        elif found < 0:
            yield Crossing(
                "instructions",
                text,
                arrived,
                "moved" if arrived.count(text) >= all_sent.count(text) else "lost",
            )
        else:
            repeated = len(text) >= SHORTEST_REPEAT and arrived.count(text) > all_sent.count(text)
            yield Crossing("instructions", text, text, "repeated" if repeated else None)
    if not restored and all(text in arrived for text in sent) and (own := _rest(arrived, sent)):
        yield Crossing("instructions", None, own)
    as_system = {
        canonical(instructions_of({}, [item])) for item in exchange.items if item.get("role") == "system"
    }
    for item in (item for item in pair.items if label({"type": "message", **item}) == "developer message"):
        demoted = canonical(instructions_of({}, [item])) in as_system
        yield Crossing("input[developer message].role", "developer", "system" if demoted else "developer")


def _rest(arrived: str, sent: Sequence[str]) -> str:
    """What arrived that is none of the client's own texts."""
    for text in sorted(sent, key=len, reverse=True):
        arrived = arrived.replace(text, "")
    return arrived.strip()
