"""Writing what happens on a native thread into the mirror."""

from collections.abc import Callable

import msgspec

from codex_compat_reference.host.mirror import Mirror
from codex_compat_reference.host.plugins import Plugins
from codex_compat_reference.host.records import Entry, Json
from codex_compat_reference.host.tool_items import tool_use


class Recorder:
    """One for each native turn. `on_prompt` is called once, when Codex shows that it has taken the prompt."""

    def __init__(self, mirror: Mirror, plugins: Plugins, on_prompt: Callable[[], None] | None = None) -> None:
        self._mirror = mirror
        self._plugins = plugins
        self._on_prompt = on_prompt
        self._compacting: set[str] = set()
        self._running: dict[str, Json] = {}
        self.prompted = False

    def record(self, event: Json) -> bool:
        """True if the event completes a native compaction."""
        method, params = event["method"], event["params"]
        item = params.get("item", {})
        if item.get("type") == "contextCompaction":
            return self._record_compaction(method, item["id"])
        if item and self._on_prompt and not self.prompted:
            self.prompted = True
            self._on_prompt()
        if method == "item/started" and tool_use(item):
            self._running[item["id"]] = item
        elif method == "item/completed":
            self._running.pop(item["id"], None)
            self._record_item(item)
        elif method == "turn/plan/updated":
            steps = (f"{step['status']}: {step['step']}" for step in params["plan"])
            self._mirror.append(Entry("plan", "\n".join(steps)))
        return False

    def finish(self) -> None:
        """Codex reports no end for what an interrupt has cut short."""
        while self._running:
            self._record_item(self._running.pop(next(iter(self._running))))
        while self._compacting:
            self._compacting.pop()
            self._mirror.append(Entry("native compaction", "failed"))

    def entries_of(self, item: Json) -> list[Entry]:
        if item["type"] == "agentMessage" and item.get("phase") != "commentary":
            return [Entry("assistant", item["text"])]
        if item["type"] == "reasoning" and item["summary"]:
            return [Entry("thinking", "\n".join(item["summary"]))]
        if (use := tool_use(item)) is None:
            return []
        output = self._as_persisted(use.output) if item["type"] == "dynamicToolCall" else use.output
        return [
            Entry("tool call", msgspec.json.encode(use.arguments).decode(), use.tool, item["id"]),
            Entry("tool result", output, use.tool, item["id"]),
        ]

    def _record_compaction(self, method: str, item_id: str) -> bool:
        if method == "item/started":
            self._compacting.add(item_id)
            self._mirror.append(Entry("native compaction", "started"))
            return False
        if item_id not in self._compacting:
            return False
        self._compacting.remove(item_id)
        self._mirror.append(Entry("native compaction", "completed"))
        for hook in self._plugins.after_compaction:
            hook(self._mirror.key)
        return True

    def _record_item(self, item: Json) -> None:
        with self._mirror.transaction():
            for entry in self.entries_of(item):
                self._mirror.append(entry)

    def _as_persisted(self, output: str) -> str:
        for hook in self._plugins.tool_result_persist:
            output = hook(self._mirror.key, output)
        return output
