"""The client's tools, beside the functions that the model was offered for them."""

from collections.abc import Iterator

from codex_compat.comparison.bridged import schemas
from codex_compat.comparison.crossing import Crossing
from codex_compat.comparison.pairs import Pair
from codex_compat.comparison.tool_forms import named_tools
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.renaming import counterparts
from codex_compat_upstream.responses.items import offered_tools
from codex_compat_upstream.tools import Tool

TOOL_TYPES = {"function": "function", "custom": "custom", "search": "tool_search"}


class Toolset:
    def __init__(self, pair: Pair, exchange: Exchange) -> None:
        holders = [pair.call.body, *pair.items]
        tools = (tool for tool in offered_tools(holders) if tool.kind != "hosted")
        self.declared = {key_of(tool.namespace, tool.name): tool for tool in tools}
        self.offered_as = counterparts(self.declared.values(), exchange.context.tools)
        self._by_offered_name = {offered.name: tool for tool, offered in self.offered_as.items()}
        found = dict(named_tools(item for item in pair.items if item.get("type") == "tool_search_output"))
        deferred = {key for key, tool in named_tools(holders) if tool.get("defer_loading")}
        # Until a search has found them, these may be held back.
        self._hidden = deferred - found.keys() if "tool_search" in self.declared else set()

    def behind(self, offered_name: str) -> Tool | None:
        return self._by_offered_name.get(offered_name)

    def called_by(self, call: Json) -> Tool | None:
        return self.declared.get(key_of(call.get("namespace"), call.get("name", "tool_search")))

    def crossings(self) -> Iterator[Crossing]:
        for key, tool in self.declared.items():
            offered = self.offered_as.get(tool)
            if not offered and key in self._hidden:
                continue
            about = tool.description or key
            whole = Crossing(
                f"tools[{TOOL_TYPES[tool.kind]}]", about, offered and about, path=f"tools[{key}]"
            )
            yield whole
            if not offered:
                continue
            if tool.description:
                yield whole.field("description", tool.description, offered.description or None)
            if tool.kind != "custom":
                yield from schemas.crossings(whole.field("parameters", tool.parameters, offered.parameters))
            elif offered.kind != "custom" and not schemas.takes_text(offered.parameters):
                yield whole.field("parameters", "a parameter for its text", None)


def key_of(namespace: object, name: object) -> str:
    return f"{namespace}/{name}" if namespace and namespace != "functions" else str(name)
