"""Writing what happens on a native thread into the mirror."""

import msgspec

from codex_compat_reference.host.mirror import Mirror
from codex_compat_reference.host.plugins import Plugins
from codex_compat_reference.host.records import Entry, Json


class Recorder:
    """One for each native turn."""

    def __init__(self, mirror: Mirror, plugins: Plugins) -> None:
        self._mirror = mirror
        self._plugins = plugins
        self._compacting: set[str] = set()

    def record(self, event: Json) -> bool:
        """True if the event completes a native compaction."""
        method, params = event["method"], event["params"]
        item = params.get("item", {})
        if item.get("type") == "contextCompaction":
            return self._record_compaction(method, item["id"])
        if method == "item/completed":
            self._record_item(item)
        elif method == "turn/plan/updated":
            steps = (f"{step['status']}: {step['step']}" for step in params["plan"])
            self._mirror.append(Entry("plan", "\n".join(steps)))
        return False

    def finish(self) -> None:
        while self._compacting:
            self._compacting.pop()
            self._mirror.append(Entry("native compaction", "failed"))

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
        match item["type"]:
            case "agentMessage" if item.get("phase") != "commentary":
                self._mirror.append(Entry("assistant", item["text"]))
            case "reasoning" if item["summary"]:
                self._mirror.append(Entry("thinking", "\n".join(item["summary"])))
            case "commandExecution":
                output = item["aggregatedOutput"] or ""
                self._record_call("shell", item["id"], {"command": item["command"]}, output)
            case "dynamicToolCall":
                output = "".join(part.get("text", "") for part in item["contentItems"] or ())
                self._record_call(item["tool"], item["id"], item["arguments"], self._as_persisted(output))

    def _record_call(self, tool: str, call_id: str, arguments: Json, output: str) -> None:
        self._mirror.append(Entry("tool call", msgspec.json.encode(arguments).decode(), tool, call_id))
        self._mirror.append(Entry("tool result", output, tool, call_id))

    def _as_persisted(self, output: str) -> str:
        for hook in self._plugins.tool_result_persist:
            output = hook(self._mirror.key, output)
        return output
