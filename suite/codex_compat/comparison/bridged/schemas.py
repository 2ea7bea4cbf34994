"""What a JSON Schema lets the model write. A bridge may inline references, flatten unions or make it strict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from codex_compat.comparison.alignment import canonical
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.values import ABSENT
from codex_compat_upstream.reading import object_in

# A schema may refer to itself, and a bridge must then stop inlining somewhere.
_MAX_DEPTH = 4
_MAX_BRANCHES = 200


@dataclass
class _Meaning:
    """A schema and all that it refers to or combines, as one. Null is left aside, since strict mode adds it."""

    types: set[str] = field(default_factory=set)
    values: set[bytes] = field(default_factory=set)
    descriptions: list[str] = field(default_factory=list)
    required: set[str] = field(default_factory=set)
    properties: dict[str, list[Any]] = field(default_factory=dict)
    items: list[Any] = field(default_factory=list)
    nullable: bool = False
    has_alternatives: bool = False

    @classmethod
    def of(cls, schemas: list[Any], root: Mapping[str, Any]) -> "_Meaning":
        meaning, waiting = cls(has_alternatives=len(schemas) > 1), list(schemas)
        for _ in range(_MAX_BRANCHES):
            if waiting:
                waiting += meaning._take_in(object_in(waiting.pop()), root)
        return meaning

    def _take_in(self, schema: Mapping[str, Any], root: Mapping[str, Any]) -> list[Any]:
        """Returns the schemas that it stands on."""
        types = {str(each).lower() for each in _listed(schema.get("type"))}
        self.nullable |= "null" in types or schema.get("nullable") is True
        self.types |= types - {"null"}
        values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
        self.values |= {canonical(value) for value in values if value is not None}
        self.descriptions += map(str, _listed(schema.get("description")))
        self.required |= set(map(str, _listed(schema.get("required"))))
        self.items += _listed(schema.get("items"))
        for name, inner in object_in(schema, "properties").items():
            self.properties.setdefault(name, []).append(inner)
        alternatives = [*_listed(schema.get("anyOf")), *_listed(schema.get("oneOf"))]
        choices = sum(object_in(each).get("type") != "null" for each in alternatives)
        self.has_alternatives |= choices > 1 or "oneOf" in schema
        referred = [object_in(root, *str(schema["$ref"]).split("/")[1:])] if "$ref" in schema else []
        return [*alternatives, *_listed(schema.get("allOf")), *referred]


def takes_text(parameters: Mapping[str, Any]) -> bool:
    properties = _Meaning.of([parameters], parameters).properties.values()
    return any(_Meaning.of(each, parameters).types <= {"string"} or len(each) > 1 for each in properties)


def property_names(schema: Mapping[str, Any]) -> set[str]:
    return set(_Meaning.of([schema], schema).properties)


def crossings(root: Crossing) -> Iterator[Crossing]:
    """`root` holds the two schemas."""

    def compare(at: Crossing, sent: _Meaning, arrived: _Meaning, depth: int) -> Iterator[Crossing]:
        if sent.types and depth:
            yield at.field("type", sorted(sent.types), sorted(arrived.types) or ABSENT)
        # Anthropic's SDK moves into the description what an output schema cannot hold.
        told = not arrived.values and all(it.decode() in "".join(arrived.descriptions) for it in sent.values)
        if sent.values and not told:
            sides = (b", ".join(sorted(side.values)).decode() for side in (sent, arrived))
            yield at.field("enum", next(sides), next(sides) or ABSENT)
        # Beside a reference a description stands in for that of its target.
        for text in sent.descriptions[: bool(depth)]:
            yield at.field("description", text, "\n".join(arrived.descriptions) or ABSENT)
        if not (sent.has_alternatives or arrived.has_alternatives):
            added = (arrived.required & sent.properties.keys()) - sent.required
            forced = {name for name in added if not inner(arrived, name, root.arrived).nullable}
            required = (arrived.required & sent.required) | forced
            yield at.field("required", sorted(sent.required) or ABSENT, sorted(required) or ABSENT)
        if depth >= _MAX_DEPTH:
            return
        for name in sent.properties:
            named = at.field("properties", None, None).field(name, name, ABSENT)
            if name in arrived.properties:
                both = inner(sent, name, root.sent), inner(arrived, name, root.arrived)
                yield from compare(named, *both, depth + 1)
            else:
                yield named
        if sent.items:
            both = _Meaning.of(sent.items, root.sent), _Meaning.of(arrived.items, root.arrived)
            yield from compare(at.field("items", None, None), *both, depth + 1)

    def inner(meaning: _Meaning, name: str, whole: Mapping[str, Any]) -> _Meaning:
        return _Meaning.of(meaning.properties.get(name, []), whole)

    sent, arrived = (_Meaning.of([side], side) for side in (root.sent, root.arrived))
    if (
        len(arrived.properties) == 1
        and sent.properties.keys().isdisjoint(arrived.properties)
        and sent.properties
    ):
        # A root that the provider would refuse may be wrapped in an object.
        wrapped = inner(arrived, next(iter(arrived.properties)), root.arrived)
        arrived = wrapped if wrapped.properties else arrived
    yield from compare(root, sent, arrived, 0)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
