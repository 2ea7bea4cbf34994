"""The items by which Codex reports the use of a tool, each as a name, arguments and a result."""

from typing import Any, NamedTuple

from codex_compat_reference.host.records import Json

UNFINISHED = "The call was cut short."


class ToolUse(NamedTuple):
    tool: str
    arguments: Any
    output: str


def tool_use(item: Json) -> ToolUse | None:
    match item["type"]:
        case "commandExecution":
            use = ToolUse("shell", {"command": item["command"]}, item["aggregatedOutput"] or "")
        case "fileChange":
            use = ToolUse("apply_patch", {"changes": item["changes"]}, item["status"])
        case "dynamicToolCall":
            use = ToolUse(item["tool"], item["arguments"], _text(item["contentItems"]))
        case "mcpToolCall":
            output = _text((item["result"] or {}).get("content")) or (item["error"] or {}).get("message", "")
            use = ToolUse(f"{item['server']}.{item['tool']}", item["arguments"], output)
        case "webSearch":
            use = ToolUse("web_search", {"query": item["query"]}, "")
        case "imageView":
            use = ToolUse("view_image", {"path": item["path"]}, "")
        case _:
            return None
    return use._replace(output=UNFINISHED) if item.get("status") == "inProgress" else use


def _text(parts: list[Json] | None) -> str:
    return "".join(part.get("text", "") for part in parts or ())
