"""Rewriting a tool's JSON Schema into the form that every provider takes."""

from typing import Any

import msgspec

from codex_compat_reference.gateway.wire import Json, object_at

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLD_VALUES = ("const", "default", "enum", "examples")


def portable(schema: Json) -> Json:
    """The root is a plain object, and no `$ref` has a sibling."""
    schema = {**schema, "type": "object", "properties": object_at(schema, "properties")}
    if b'"$ref"' in msgspec.json.encode(schema):
        schema = _with_lone_references(schema)
    root = {name: value for name, value in schema.items() if name not in _COMBINATORS}
    if combined := {name: schema[name] for name in _COMBINATORS if isinstance(schema.get(name), list)}:
        for name, branches in combined.items():
            _take_in(root, [_resolved(branch, schema) for branch in branches], every=name == "allOf")
        # Which properties go together cannot be said at the root, so the model is told in words.
        rule = f"The arguments must also match this schema: {msgspec.json.encode(combined).decode()}"
        root["description"] = f"{root.get('description', '')}\n{rule}".strip()
    return root


def _with_lone_references(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_lone_references(each) for each in node]
    if not isinstance(node, dict):
        return node
    schema = dict(node)
    for name, value in node.items():
        if name in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            schema[name] = {key: _with_lone_references(each) for key, each in value.items()}
        elif name not in _HOLD_VALUES:
            schema[name] = _with_lone_references(value)
    if "$ref" in schema and len(schema) > 1:
        schema["allOf"] = [{"$ref": schema.pop("$ref")}, *_listed(schema, "allOf")]
    return schema


def _resolved(branch: object, root: Json) -> Json:
    if not isinstance(branch, dict):
        return {}
    if not str(branch.get("$ref")).startswith("#/"):
        return branch
    for name in branch["$ref"].split("/")[1:]:
        root = object_at(root, name)
    return root


def _take_in(root: Json, branches: list[Json], *, every: bool) -> None:
    forms: dict[str, list[object]] = {}
    for branch in branches:
        for name, form in object_at(branch, "properties").items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    joined = {name: {"allOf" if every else "anyOf": it} if it[1:] else it[0] for name, it in forms.items()}
    root["properties"] = joined | root["properties"]
    needs = [_listed(branch, "required") for branch in branches]
    needed = [name for each in needs for name in each if every or all(name in other for other in needs)]
    if required := list(dict.fromkeys(map(str, [*_listed(root, "required"), *needed]))):
        root["required"] = required


def _listed(schema: Json, name: str) -> list[Any]:
    found = schema.get(name)
    return found if isinstance(found, list) else []
