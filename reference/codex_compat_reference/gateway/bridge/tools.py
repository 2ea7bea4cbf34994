"""Codex's tools as plain functions, and a function's call as the item that Codex expects."""

import hashlib
import re
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.bridge.schemas import portable
from codex_compat_reference.gateway.wire import UNREADABLE, Json, parse_reply

SEARCH = "tool_search"
_DEFAULT_NAMESPACE = "functions"
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_TEXT_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
    "additionalProperties": False,
}


class Declared(Struct, frozen=True):
    """A tool as Codex offers it."""

    type: str
    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    format: Json | None = None
    execution: str | None = None
    tools: list["Declared"] = []


@dataclass(frozen=True)
class Function:
    name: str
    description: str
    parameters: Json


class Toolbox:
    """Serves one request. Tools that only OpenAI can run, such as `web_search`, are left out."""

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self._kinds: dict[str, str] = {}
        self._names: dict[tuple[str, str], str] = {}
        self._origins: dict[str, tuple[str, str]] = {}

    def offer(self, tools: list[Declared], within: Declared | None = None) -> list[str]:
        """Returns the names under which the model sees them."""
        offered = []
        for tool in tools:
            if tool.type == "namespace":
                offered += self.offer(tool.tools, tool)
            elif tool.type in ("function", "custom", SEARCH) and tool.execution != "server":
                name = self.name_of(within.name if within else "", tool.name or tool.type)
                about = (within.description if within else None, tool.description, _grammar(tool))
                parameters = _TEXT_INPUT if tool.type == "custom" else portable(tool.parameters or {})
                self.functions[name] = Function(name, "\n\n".join(filter(None, about)), parameters)
                self._kinds[name] = tool.type
                offered.append(name)
        return offered

    def name_of(self, namespace: str | None, name: str) -> str:
        """One flat name that every provider takes, and that no other tool has."""
        origin = ("" if namespace in (None, _DEFAULT_NAMESPACE) else str(namespace), name)
        if origin not in self._names:
            flat = f"{origin[0].removesuffix('__')}__{name}" if origin[0] else name
            if not _NAME.fullmatch(flat) or flat in self._origins:
                digest = hashlib.sha256(repr(origin).encode()).hexdigest()[:10]
                flat = f"t{digest}_{re.sub(r'[^a-zA-Z0-9_-]', '_', flat)[-52:]}"
            self._names[origin], self._origins[flat] = flat, origin
        return self._names[origin]

    def item(self, flat: str, arguments: str) -> Json:
        """A call of an unknown tool, or with bad arguments, goes on as it is: Codex tells the model."""
        namespace, name = self._origins.get(flat, ("", flat))
        named = {"name": name, "namespace": namespace} if namespace else {"name": name}
        arguments = arguments if arguments.strip() else "{}"
        given: Json = parse_reply(arguments.encode(), dict)
        if self._kinds.get(flat) == SEARCH:
            return {"type": "tool_search_call", "execution": "client", "arguments": given}
        if self._kinds.get(flat) == "custom":
            text = given.get("input")
            return {
                "type": "custom_tool_call",
                **named,
                "input": text if isinstance(text, str) else arguments,
            }
        return {"type": "function_call", **named, "arguments": arguments}


def as_object(arguments: str) -> str:
    """Providers refuse a history whose arguments are no JSON object, and a cut answer may have left such."""
    if is_object(arguments):
        return arguments
    return msgspec.json.encode({"invalid_arguments": arguments} if arguments.strip() else {}).decode()


def is_object(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except UNREADABLE:
        return False
    return True


def _grammar(tool: Declared) -> str | None:
    form = tool.format or {}
    if "definition" not in form:
        return None
    return f"`input` must follow this {form.get('syntax')} grammar:\n{form['definition']}"
