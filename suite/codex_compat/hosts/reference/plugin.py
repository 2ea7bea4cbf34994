"""The engines, hooks and tool that the driver loads into the reference host. It runs in that process."""

import json
import os
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ["COMPAT_PLUGIN_FOLDER"])


class PlainEngine:
    rotates = False

    async def summarise(self, entries: list[Any], ask_model: Any) -> str:
        return "The conversation so far was long."

    def assemble(self, entries: list[Any]) -> list[Any]:
        return entries

    def epoch(self, key: str) -> str | None:
        return None


class DecliningEngine(PlainEngine):
    async def summarise(self, entries: list[Any], ask_model: Any) -> str:
        raise ValueError(shared()["decline"])


class IneffectiveEngine(PlainEngine):
    async def summarise(self, entries: list[Any], ask_model: Any) -> str:
        return "\n".join(entry.text for entry in entries)


class RotatingEngine(PlainEngine):
    rotates = True


class BootstrapEngine(PlainEngine):
    def epoch(self, key: str) -> str | None:
        return str(shared()["epochs"].get(key, 0))


def shared() -> Any:
    return json.loads((FOLDER / "plugin.json").read_text())


def note_call(hook: str, key: str) -> None:
    with (FOLDER / f"{key}.hooks").open("a") as calls:
        calls.write(f"{hook}\n")


def before_prompt(key: str) -> Any:
    note_call("prompt", key)
    return shared()["instructions"].get(key)


def register(plugins: Any) -> None:
    plugins.engines.update(
        declining=DecliningEngine(),
        ineffective=IneffectiveEngine(),
        rotating=RotatingEngine(),
        bootstrap=BootstrapEngine(),
    )
    plugins.before_prompt.append(before_prompt)
    plugins.after_compaction.append(lambda key: note_call("compaction", key))
    plugins.tool_result_persist.append(lambda key, text: f"{text} {shared()['rewrite']}")
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    plugins.add_tool("compat_echo", "Return the text.", schema, lambda arguments: arguments["text"])
