"""A gateway may offer a tool in a simpler form, as long as it converts the calls both ways.

It may flatten a namespace into the tool's name, or turn a custom or search tool into a plain function.
"""

from collections.abc import Iterable, Iterator

import orjson

from codex_compat.recording.events import json_object
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in, objects_in

_CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_DEFAULT_NAMESPACE = "functions"


def named_tools(holders: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    """As "namespace/name", wherever they are declared. "namespace/" holds a namespace's description."""
    for holder in holders:
        for tool in objects_in(holder.get("tools")):
            if tool.get("type") != "namespace":
                yield _name(tool), tool
                continue
            prefix = _prefix(tool.get("name"))
            yield from ((prefix + _name(inner), inner) for inner in objects_in(tool.get("tools")))
            if prefix:
                yield prefix, {"type": "namespace", "description": tool.get("description")}


class ToolForms:
    """How the tools that a client declared were offered to the provider. Each side is a body and its items."""

    def __init__(self, declaring: Iterable[Json], offering: Iterable[Json]) -> None:
        self.declared = dict(named_tools(declaring))
        self.offered = dict(named_tools(offering))
        self.offered_as = {key: found for key in self.declared if (found := self._find(key))}

    def counterpart(self, key: str) -> Json | None:
        if key.endswith("/") and key not in self.offered:
            # A namespace that was flattened away has nowhere to keep its description.
            return self.declared[key]
        return self.offered.get(self.offered_as.get(key, ""))

    def comparable(self, key: str) -> tuple[Json, Json | None]:
        """A declared tool and its counterpart, without what its new form may change."""
        tool, offered = self.declared[key], self.counterpart(key)
        if offered is None:
            return tool, None
        if self._became_function(key):
            kept = [name for name in ("description", "parameters") if name in tool]
            return {name: tool[name] for name in kept}, {name: offered.get(name) for name in kept}
        if self._became_function("tool_search") or key not in self.offered:
            # The provider can defer only what its own search can find.
            return _without(tool, "name", "defer_loading"), _without(offered, "name", "defer_loading")
        return tool, offered

    def to_provider(self, items: Iterable[Json]) -> list[Json]:
        """Calls and their results, in the form that the provider knows their tools by."""
        converted, tool_of_call = [], dict[str, str]()
        for item in items:
            call_id = str(item.get("call_id"))
            if item.get("type") in _CALLS:
                key = tool_of_call[call_id] = _called(item)
                item = self._offered_call(item, key)
            elif call_id in tool_of_call:
                item = self._offered_result(item, tool_of_call[call_id])
            converted.append(item)
        return converted

    def to_client(self, item: Json) -> Json:
        """An output item as the client must get it."""
        called = _called(item) if item.get("type") in _CALLS else None
        key = next((key for key, offered in self.offered_as.items() if offered == called), None)
        if key is None:
            return item
        if key not in self.offered:
            namespace, _, name = key.rpartition("/")
            item = item | {"namespace": namespace, "name": name}
        if not self._became_function(key):
            return item
        arguments = json_object(str(item.get("arguments")))
        if self.declared[key].get("type") == "tool_search":
            search = {"type": "tool_search_call", "execution": "client", "arguments": arguments}
            return _without(item, "name") | search
        text = arguments.get(self._text_parameter(key))
        return _without(item, "arguments") | {"type": "custom_tool_call", "input": text}

    def _find(self, key: str) -> str | None:
        namespace, _, name = key.rpartition("/")
        if key in self.offered or not (namespace and name):
            return key if key in self.offered else None
        flat = (other for other in self.offered if "/" not in other and other not in self.declared)
        return min(
            (other for other in flat if namespace in other and other.endswith(name)), key=len, default=None
        )

    def _became_function(self, key: str) -> bool:
        offered = self.offered.get(self.offered_as.get(key, ""), {})
        return offered.get("type") == "function" and self.declared[key].get("type") in (
            "custom",
            "tool_search",
        )

    def _text_parameter(self, key: str) -> str:
        return next(iter(object_in(self.counterpart(key), "parameters", "properties")), "input")

    def _offered_call(self, call: Json, key: str) -> Json:
        if key not in self.offered_as:
            return call
        name = _name(self.offered[self.offered_as[key]])
        if key not in self.offered:
            call = _without(call, "namespace") | {"name": name}
        if not self._became_function(key) or call["type"] == "function_call":
            return call
        arguments = {self._text_parameter(key): call["input"]} if "input" in call else call.get("arguments")
        as_function = {"type": "function_call", "name": name, "arguments": orjson.dumps(arguments).decode()}
        return _without(call, "input", "execution") | as_function | {"id": f"fc_{call.get('call_id')}"}

    def _offered_result(self, result: Json, key: str) -> Json:
        if self._became_function(key):
            result = _without(result, "tools", "execution", "name") | {"type": "function_call_output"}
        flattened = key in self.offered_as and key not in self.offered
        return _without(result, "name", "namespace") if flattened else result


def as_offered(items: Iterable[Json], tools: list[Json], request: Exchange) -> list[Json]:
    """These items, with each call in the form in which `request` offered its tool to the model."""
    return ToolForms([{"tools": tools}], [request.body, *request.items]).to_provider(items)


def _name(tool: Json) -> str:
    return str(tool.get("name") or tool.get("type"))


def _prefix(namespace: object) -> str:
    return f"{namespace}/" if namespace and namespace != _DEFAULT_NAMESPACE else ""


def _called(call: Json) -> str:
    return _prefix(call.get("namespace")) + str(call.get("name", "tool_search"))


def _without(item: Json, *names: str) -> Json:
    return {name: value for name, value in item.items() if name not in names}
