"""Most rollouts do not hold the tools that Codex offered. Their calls show which there must have been."""

from collections.abc import Iterable, Sequence

from codex_compat.clients.scripted import SHELL_TOOL
from codex_compat.recording.events import json_object
from codex_compat.replay.conversation import Step, items_in
from codex_compat_upstream.replies import Json
from codex_compat_upstream.responses.items import offered_tools

_KINDS = {"function_call": "function", "custom_tool_call": "custom"}
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_DESCRIPTION = "A tool of the recorded conversation."
_MOST_PARAMETERS = 50
_SEARCH = {
    "type": "tool_search",
    "execution": "client",
    "description": "Finds further tools.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}


def declarations(items: Sequence[Json], *, hosted: bool) -> list[Json]:
    """For each tool that is called, unless a search found it."""
    searches = [item for item in items if item["type"] == "tool_search_output"]
    found = {(tool.namespace, tool.name) for tool in offered_tools(searches)}
    namespaces: dict[str, dict[str, Json]] = {"": {}}
    for item in items:
        if item["type"] in _KINDS and _called(item) not in found:
            namespace, name = _called(item)
            tool = namespaces.setdefault(namespace, {}).setdefault(name, _declaration(item))
            if "parameters" in tool and len(known := tool["parameters"]["properties"]) < _MOST_PARAMETERS:
                given = json_object(str(item.get("arguments")))
                known |= {key: _schema(value) for key, value in given.items() if key not in known}
    kinds, tools = {item["type"] for item in items}, [*namespaces.pop("").values()] or [SHELL_TOOL]
    tools += (
        {"type": "namespace", "name": name, "description": _DESCRIPTION, "tools": [*inner.values()]}
        for name, inner in namespaces.items()
    )
    tools += [_SEARCH] * ("tool_search_call" in kinds)
    return tools + [
        {"type": name} for name in ("web_search", "local_shell") if hosted and f"{name}_call" in kinds
    ]


def undeclared(steps: Iterable[Step]) -> set[tuple[str, str]]:
    """The tools that are called, and offered nowhere."""
    steps = list(steps)
    items, fields = list(items_in(steps)), (step.arguments[0] for step in steps if step.name == "configure")
    offered = {(tool.namespace, tool.name) for tool in offered_tools([*items, *fields])}
    return {_called(item) for item in items if item["type"] in _KINDS} - offered


def _called(call: Json) -> tuple[str, str]:
    namespace = call.get("namespace") or ""
    return "" if namespace == "functions" else namespace, call["name"]


def _declaration(call: Json) -> Json:
    tool = {"type": _KINDS[call["type"]], "name": call["name"], "description": _DESCRIPTION}
    if tool["type"] == "custom":
        return tool
    return tool | {"strict": False, "parameters": {"type": "object", "properties": {}}}


def _schema(value: object) -> Json:
    kind = _JSON_TYPES.get(type(value), "string")
    inner: dict[str, Json] = {"array": {"items": {"type": "string"}}, "object": {"properties": {}}}
    return {"type": kind, **inner.get(kind, {})}
