"""What a plugin can add: context engines, tools and hooks."""

import runpy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from codex_compat_reference.host.errors import Failure
from codex_compat_reference.host.projection import quote, with_context
from codex_compat_reference.host.records import Entry, Json

# Puts one question to the model, on a thread of its own.
AskModel = Callable[[str], Awaitable[str]]

SUMMARY_INPUT_CHARACTERS = 800_000


class Engine(Protocol):
    # Whether each compaction starts a new generation of the conversation.
    rotates: bool

    async def summarise(self, entries: list[Entry], ask_model: AskModel) -> str:
        """An engine declines by raising, with its reason."""

    def assemble(self, entries: list[Entry]) -> list[Entry]:
        """What a fresh native thread is to be told."""

    def epoch(self, key: str) -> str | None:
        """A value asks for a bootstrap projection, on a fresh thread whenever it changes."""


class DefaultEngine:
    rotates = False

    async def summarise(self, entries: list[Entry], ask_model: AskModel) -> str:
        quoted = quote(entries, SUMMARY_INPUT_CHARACTERS, with_tools=True)
        return await ask_model(with_context(quoted, "Summarise the conversation above. Use no tool."))

    def assemble(self, entries: list[Entry]) -> list[Entry]:
        return entries

    def epoch(self, key: str) -> str | None:
        return None


@dataclass(frozen=True)
class Tool:
    spec: Json
    run: Callable[[Json], str]


class Plugins:
    """Each hook is called with the conversation's key."""

    def __init__(self, files: list[str]) -> None:
        self.engines: dict[str, Engine] = {"default": DefaultEngine()}
        self.tools: dict[str, Tool] = {}
        # These return further instructions.
        self.before_prompt: list[Callable[[str], str | None]] = []
        self.after_compaction: list[Callable[[str], None]] = []
        # These get the result of one of the host's tools, and return the text to save.
        self.tool_result_persist: list[Callable[[str, str], str]] = []
        for file in files:
            try:
                runpy.run_path(file)["register"](self)
            except Exception as error:
                raise Failure(f"Cannot load the plugin {file}: {error!r}") from None

    def add_tool(self, name: str, description: str, schema: Json, run: Callable[[Json], str]) -> None:
        spec = {"type": "function", "name": name, "description": description, "inputSchema": schema}
        self.tools[name] = Tool(spec, run)
