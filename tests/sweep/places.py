"""The parts of a message, under the names that the surface table has for them.

It shares no code with the suite's comparison, so that a part which that overlooks is still found here.
"""

import re
from dataclasses import dataclass, field
from functools import cache

from codex_compat.surface.table import known_errors

_SCHEMA_ROOT = re.compile(r"tools\[\w+\]\.parameters|text\.format\.schema")
_NAMING_KEYWORDS = ("properties", "$defs")
_ALIASES = (
    (r"(input\[.*)\[(?:input|output)_text\](.*)", r"\1[text]\2"),
    (r"input\[(developer|system) message\](\.content(\[text\](\.text)?)?)?", "instructions"),
    (r"input\[configuration_update\](\.reasoning(\.effort)?)?", "reasoning.effort"),
    (r"events\[response\.completed\]\.response\.usage(.*)", r"usage\1"),
    (r"events\[response\.completed\]\.response\.(.*)", r"response.\1"),
    (r"events\[response\.completed\]", "ending"),
)
# A response repeats these from its request and its own events.
_ECHOES = re.compile(r"events\[[^\]]*\]\.response\.(tools|output|text|reasoning)")


@dataclass
class Part:
    """`holder[key]`, with the parts inside it."""

    place: str
    holder: dict | list
    key: str | int
    inner: list["Part"] = field(default_factory=list)
    # It counts by itself, not only by what is in it.
    whole: bool = False
    # Where it can take a further field: its fields, and what their places begin with.
    fields: dict | None = None
    prefix: str | None = None
    # Where only some changes make sense, and where only one other value does.
    changes: tuple[str, ...] = ("lost", "changed", "repeated", "added")
    instead: object = None

    @property
    def value(self):
        return self.holder[self.key]

    def all(self):
        yield self
        for part in self.inner:
            yield from part.all()


def of_message(place, message):
    """A body or a set of headers, which is there in any case."""
    root = _part(place, [message], 0)
    root.changes = ()
    return [root]


def of_event(events, labels):
    """`events` is a list of one. `labels` remembers the kind of each item of the response, by its index."""
    [event] = events
    kind = event.get("type")
    if kind in ("response.failed", "response.incomplete"):
        ending = Part("ending", event, "type", changes=("changed",), instead="response.completed")
        return [ending, *of_error(event.get("response", {}).get("error") or {})]
    if kind == "error":
        return of_error(event.get("error") or {}, event) if "status" in event else []
    whole = _part(f"events[{kind}]", events, 0, whole=True)
    whole.changes = ("lost", "repeated")
    whole.inner = [part for part in whole.inner if part.key != "type"]
    if isinstance(event.get("item"), dict):
        labels[event.get("output_index")] = _label(event["item"])
    if "output_index" not in event or not (label := labels.get(event["output_index"])):
        return [whole]
    # An item is lost with all of its events. Codex takes its fields from the last.
    item = Part(f"output[{label}]", events, 0, whole=True, changes=("lost",))
    if kind == "response.output_item.done":
        whole.inner = [part for part in whole.inner if part.key != "item"]
        item.inner, item.fields, item.prefix = (
            _part(item.place, event, "item").inner,
            event["item"],
            item.place,
        )
        item.changes = ("lost", "repeated", "added")
    return [whole, item]


def of_error(error, refusal=None):
    """What Codex reads of an error. `refusal` holds its status, unless it came within a stream."""
    for known in known_errors():
        keys = known.keys * (refusal["status"] in known.statuses) if refusal else ("code",) * known.in_stream
        if not (telling := [key for key in keys if error.get(key) == known.name]):
            continue
        place = f"error[{known.name}]"
        details = ["message"] * known.shows_message + ["resets_at", "plan_type"]
        parts = [Part(f"{place}.{key}", error, key) for key in details if error.get(key)]
        # Codex stops on any 400, so there a code matters only if it has advice of its own.
        if len(telling) == 1 and not (refusal and known.read_as == "other"):
            parts.append(Part(place, error, telling[0]))
        return parts + ([_status(place, refusal)] if refusal else [])
    if refusal and refusal["status"] == 400 and error.get("message"):
        return [_status("error[400]", refusal), Part("error[400].message", error, "message")]
    return [_status(f"error[{refusal['status']}]", refusal)] if refusal and refusal["status"] >= 500 else []


def _status(place, refusal):
    """Codex retries a 502 and stops on a 400."""
    return Part(
        place, refusal, "status", changes=("changed",), instead=400 if refusal["status"] >= 500 else 502
    )


def _part(place, holder, key, *, whole=False, schema=""):
    value, part = holder[key], Part(_alias(place), holder, key, whole=whole)
    if _SCHEMA_ROOT.fullmatch(place):
        schema = place
    if schema:
        part.changes = ("lost", "changed")
    if _ECHOES.fullmatch(place):
        part.whole = True
    elif isinstance(value, dict) and schema and key in _NAMING_KEYWORDS and not whole:
        part.inner = [_part(place, value, name, whole=True, schema=schema) for name in value]
    elif isinstance(value, dict):
        part.fields, part.prefix = value, _alias(f"{schema or place}.").removesuffix(".")
        part.inner = [
            _part(f"{schema or place}.{name}".removeprefix("."), value, name, schema=schema) for name in value
        ]
    elif isinstance(value, list):
        named = "tools" if key == "tools" else place
        for index, each in enumerate(value):
            label = each if place == "include" else _label(each)
            part.inner.append(
                _part(place if schema else f"{named}[{label}]", value, index, whole=True, schema=schema)
            )
    return part


def _label(element):
    return (
        " ".join(str(element[key]) for key in ("role", "type") if key in element)
        if isinstance(element, dict)
        else ""
    )


@cache
def _alias(place):
    for pattern, replacement in _ALIASES:
        if found := re.fullmatch(pattern, place):
            place = found.expand(replacement)
    return place
