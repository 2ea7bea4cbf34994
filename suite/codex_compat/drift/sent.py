"""All that a client sent to a provider, by the places of the surface table, and free of values that vary."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.tool_forms import named_tools
from codex_compat.recording.events import json_object
from codex_compat.surface.table import is_listed
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in
from codex_compat_upstream.replies import Json

Kind = Literal["routes", "frames", "headers", "fields", "items", "tools", "catalog keys", "needs"]

_TURN_METADATA = "x-codex-turn-metadata"
# These name features, so a new word in one is as telling as a new header.
_HEADERS_WITH_WORDS = (
    "accept-encoding",
    "content-encoding",
    "openai-beta",
    "x-codex-beta-features",
    "x-codex-exclude",
    "x-codex-exclude-stream-fields",
    "x-openai-subagent",
)
# Items that carry fields of the request, which is how the surface table knows what is in them.
_CARRIERS = ("additional_tools", "configuration_update")
# How the description of code mode's one tool heads each of the tools inside it.
_INNER_TOOL = re.compile(r"^#+ `([\w.-]+)`", re.MULTILINE)


class Thing(NamedTuple):
    kind: Kind
    name: str
    # Whether the surface table has an entry for it. None where the table has nothing to say.
    listed: bool | None = None


def things_in(exchange: Exchange, base_path: str) -> Iterator[Thing]:
    yield from _head(exchange, base_path)
    for frame in exchange.frames:
        yield from _within("frames", Crossing(f"frames[{frame.get('type')}]", frame, None))
    body = exchange.body
    if exchange.transport == "websocket":
        yield _at("frames", f"frames[{body.get('type')}]")
    elif not exchange.asks_model:
        yield from _within(
            "fields", Crossing(f"{_route(exchange, base_path)}.body", body, None), itself=False
        )
        return
    fields = {name: value for name, value in body.items() if name not in ("input", "tools", "include")}
    yield from _within("fields", Crossing("", fields, None), itself=False)
    yield from (_at("fields", f"include[{name}]") for name in body.get("include") or ())
    for key in json_object(str(object_in(body, "client_metadata").get(_TURN_METADATA))):
        place = f"client_metadata.{_TURN_METADATA}"
        yield _at("fields", place, f"{place}.{key}")
    for item in exchange.given:
        yield from _within("items", _item(item))
    for name, tool in named_tools([body, *exchange.given]):
        yield from _within("tools", Crossing(f"tools[{tool.get('type')}]", tool, None, path=f"tools[{name}]"))
        for inner in _INNER_TOOL.findall(str(tool.get("description"))) if name == "exec" else ():
            yield Thing("tools", f"tools[exec][{inner}]")


def _item(item: Json) -> Crossing:
    element = Crossing("input", None, None).element(item, None)
    if item.get("type") in _CARRIERS:
        fields = {key: value for key, value in item.items() if key not in ("type", "id", "role", "tools")}
        return Crossing("", fields, None, path=element.place)
    return replace(element, sent=item | {"tools": None})


def _head(exchange: Exchange, base_path: str) -> Iterator[Thing]:
    if exchange.transport == "websocket":
        yield _at("routes", "routes[GET /responses]")
    else:
        yield _at("routes", _route(exchange, base_path))
    yield from (
        _at("routes", f"query.{pair.partition('=')[0]}") for pair in exchange.query.split("&") if pair
    )
    for name, value in exchange.headers.items():
        yield _at("headers", place := f"request-headers.{name.lower()}")
        for word in value.split(",") if name.lower() in _HEADERS_WITH_WORDS else ():
            yield _at("headers", place, f"{place}: {word.strip()}")


def _route(exchange: Exchange, base_path: str) -> str:
    path = re.sub(r"(?<=/)[\w-]*[0-9a-f]{12}[\w-]*", "ID", exchange.path.removeprefix(base_path))
    return f"routes[{exchange.method} {path}]"


def _at(kind: Kind, place: str, name: str = "") -> Thing:
    return Thing(kind, name or place, is_listed(place))


def _within(kind: Kind, crossing: Crossing, *, itself: bool = True) -> Iterator[Thing]:
    """The table lists plain values and whole elements, so an object counts as listed through its fields."""
    value: Any = crossing.sent
    if value is None:
        return
    if itself:
        holds_more = isinstance(value, dict | list) and not crossing.whole
        yield Thing(kind, crossing.exact_place, None if holds_more else is_listed(crossing.place))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _within(kind, crossing.field(key, part, None))
    elif isinstance(value, list):
        for part in value:
            yield from _within(kind, crossing.element(part, None)) if isinstance(part, dict) else ()
