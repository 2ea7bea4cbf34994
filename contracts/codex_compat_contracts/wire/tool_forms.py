"""A gateway may offer a tool in a simpler form, as long as it converts the calls both ways.

It may flatten a namespace into the tool's name, or turn a custom or search tool into a plain function.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from codex_compat.api import Json


def tools_in(body: Json, items: Sequence[Json]) -> dict[str, Json]:
    """By "namespace/name", wherever they are declared. "namespace/" holds a namespace's description."""
    return {name: tool for holder in (body, *items) for name, tool in _named(holder.get("tools")).items()}


def _named(tools: Any, namespace: str = "") -> dict[str, Json]:
    named: dict[str, Json] = {}
    for tool in tools if isinstance(tools, list) else []:
        name = str(tool.get("name") or tool.get("type"))
        if tool.get("type") == "namespace":
            # "functions" is the default namespace.
            named |= _named(tool.get("tools"), "" if name == "functions" else f"{name}/")
            named |= {} if name == "functions" else {f"{name}/": {"description": tool.get("description")}}
        else:
            named[namespace + name] = tool
    return named


class ToolForms:
    """How the tools that a client declared were offered to the provider."""

    def __init__(self, declared: dict[str, Json], offered: dict[str, Json]) -> None:
        self._declared = declared
        self._offered = offered

    def counterpart(self, key: str) -> Json | None:
        namespace, _, name = key.rpartition("/")
        if not name:
            # A namespace that was flattened away has nowhere to keep its description.
            return self._offered.get(key, self._declared[key])
        flattened = (
            tool
            for other, tool in self._offered.items()
            if namespace and "/" not in other and namespace in other and other.endswith(name)
        )
        return self._offered.get(key) or min(flattened, key=lambda tool: len(tool["name"]), default=None)

    def expected(self, key: str) -> Json:
        """What of a declared tool must be found in its counterpart."""
        tool = self._declared[key]
        if self._became_function(key):
            return {name: tool.get(name) for name in ("description", "parameters")}
        if self._became_function("tool_search") or key not in self._offered:
            # The provider can defer only what its own search can find.
            return _without(tool, "name", "defer_loading")
        return tool

    def convert(self, items: Iterable[Json]) -> list[Json]:
        """Calls and their results, in the form that the provider knows their tools by."""
        converted, tool_of_call = [], dict[str, str]()
        for item in items:
            kind = str(item.get("type"))
            if kind in ("function_call", "custom_tool_call", "tool_search_call"):
                namespace = "" if item.get("namespace") in (None, "functions") else f"{item['namespace']}/"
                key = tool_of_call[item["call_id"]] = namespace + item.get("name", "tool_search")
                item = self._call(item, key)
            elif kind.endswith("_output") and item.get("call_id") in tool_of_call:
                item = self._result(item, tool_of_call[item["call_id"]])
            converted.append(item)
        return converted

    def _became_function(self, key: str) -> bool:
        offered = self.counterpart(key) or {}
        return offered.get("type") == "function" != self._declared.get(key, offered).get("type")

    def _call(self, call: Json, key: str) -> Json:
        if (offered := self.counterpart(key)) is None:
            return call
        if key not in self._offered:
            call = {**_without(call, "namespace"), "name": offered["name"]}
        if not self._became_function(key):
            return call
        parameter = next(iter(offered.get("parameters", {}).get("properties", {})), "input")
        arguments = {parameter: call["input"]} if "input" in call else call["arguments"]
        as_function = {"type": "function_call", "name": offered["name"], "arguments": json.dumps(arguments)}
        return {**_without(call, "input", "execution"), **as_function, "id": f"fc_{call['call_id']}"}

    def _result(self, result: Json, key: str) -> Json:
        if self._became_function(key):
            result = {**_without(result, "tools", "execution", "name"), "type": "function_call_output"}
        return result if key in self._offered else _without(result, "name", "namespace")


def _without(item: Json, *names: str) -> Json:
    return {name: value for name, value in item.items() if name not in names}
