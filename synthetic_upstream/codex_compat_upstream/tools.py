"""The tools that a model is offered, and how it calls one in whichever form it finds it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson

from codex_compat_upstream.reading import object_in
from codex_compat_upstream.replies import CallTool, Json, RunTool

_SHELL_TOOL = re.compile(r"(functions[_.:/-]+)?exec(_command)?")


@dataclass(frozen=True)
class Tool:
    """A function takes JSON, a custom tool takes text, and the provider itself runs a hosted one."""

    name: str
    kind: Literal["function", "custom", "search", "hosted"] = "function"
    # Empty for the default namespace.
    namespace: str = ""
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def properties(self) -> Json:
        return object_in(self.parameters.get("properties"))


@dataclass(frozen=True)
class Call:
    tool: Tool
    # JSON text, unless the tool is a custom one.
    input: str

    @property
    def json(self) -> str:
        """The input for a protocol whose tools are all functions."""
        return orjson.dumps({"input": self.input}).decode() if self.tool.kind == "custom" else self.input


def transcript_name(name: str) -> str:
    """The shell tool's name depends on the model and on the bridge, and a transcript must not."""
    return "exec" if _SHELL_TOOL.fullmatch(name) else name


def call_for(part: CallTool | RunTool, offered: Sequence[Tool]) -> Call:
    """A tool that is offered in no form is called all the same, as a model might."""
    wanted = _shell_call(part) if isinstance(part, RunTool) else part
    tool, code_mode = _find(wanted, offered), _find(CallTool("exec", ""), offered)
    if code_mode and (tool is None or isinstance(part, RunTool)):
        name = re.sub(r"\W", "_", "__".join(filter(None, (wanted.namespace.rstrip("_"), wanted.name))))
        result = f"(await tools.{name}({orjson.dumps(wanted.arguments).decode()}))"
        return _filled(code_mode, f"text({result}{'.output' * isinstance(part, RunTool)});")
    kind: Literal["custom", "function"] = "custom" if isinstance(wanted.arguments, str) else "function"
    return _filled(tool or Tool(wanted.name, kind, wanted.namespace), wanted.arguments)


def _shell_call(part: RunTool) -> CallTool:
    return CallTool("exec_command", {"cmd": part.command, "login": False})


def _find(wanted: CallTool, offered: Sequence[Tool]) -> Tool | None:
    """By its name, by a marker in its description, or by the name that a gateway flattened it to."""
    tools = [tool for tool in offered if tool.kind != "hosted"]
    if wanted.marker:
        # Code mode's description quotes those of the tools inside it, so the shortest is the tool's own.
        marked = [tool for tool in tools if re.search(rf"{re.escape(wanted.marker)}(?!\d)", tool.description)]
        if marked and not _is_named(found := min(marked, key=lambda tool: len(tool.description)), "exec"):
            return found
    for tool in tools:
        if tool.name == wanted.name and wanted.namespace in ("", tool.namespace):
            return tool
    flattened = (
        tool
        for tool in tools
        if _is_named(tool, wanted.name)
        and wanted.namespace in tool.name
        # Another namespace's "exec" is not code mode.
        and (wanted.name != "exec" or tool.name.startswith("functions"))
    )
    return min(flattened, key=lambda tool: len(tool.name), default=None)


def _is_named(tool: Tool, name: str) -> bool:
    return re.search(rf"(^|[_.:/-]){re.escape(name)}$", tool.name) is not None


def _filled(tool: Tool, arguments: Mapping[str, Any] | str) -> Call:
    if isinstance(arguments, str):
        if tool.kind == "custom":
            return Call(tool, arguments)
        # A gateway made a function of a custom tool, and named its parameter as it liked.
        required = tool.parameters.get("required")
        names = map(str, (*(required if isinstance(required, list) else ()), *tool.properties))
        takes_text = (
            name
            for name in names
            if "string" in str(object_in(tool.properties.get(name)).get("type", "string"))
        )
        arguments = {next(takes_text, "input"): arguments}
    return Call(tool, orjson.dumps(arguments).decode())
