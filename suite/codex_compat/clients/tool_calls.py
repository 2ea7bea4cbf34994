"""Replies that make real Codex use its own tools, in whichever form its model is offered them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from codex_compat.clients.codex_setup import MCP_SERVER
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.replies import CallTool, Decide, Reply, RunTool, call_tool, run_tool, say

# A bridge may rename the tool, but not its parameters.
_SPAWNING = re.compile("task_name|fork_context")

# The settings under which a second model reviews what `run_escalated` asks for.
AUTOMATIC_APPROVAL = {
    "approval_policy": "on-request",
    "approvals_reviewer": "auto_review",
    "sandbox_mode": "read-only",
}


def call_mcp(tool: str, arguments: Mapping[str, Any] | None = None) -> Reply:
    """Call a tool that the thread got from `start_thread(mcp=...)`."""
    return call_tool(tool, arguments or {}, namespace=f"mcp__{MCP_SERVER}")


def search_web(query: str) -> Reply:
    """Codex then asks the provider's search route, which `will_search` scripts."""
    return call_tool("run", {"search_query": [{"q": query}]}, namespace="web")


def draw_image(prompt: str, *, editing: Path | None = None) -> Reply:
    """Codex then asks one of the provider's image routes, which `will_draw` scripts."""
    source = {"referenced_image_paths": [str(editing)]} if editing else {}
    return _showing_image("imagegen", {"prompt": prompt, **source}, namespace="image_gen")


def view_image(file: Path) -> Reply:
    return _showing_image("view_image", {"path": str(file)})


def run_escalated(*, printing: str) -> Reply:
    """Like `run_tool`, for a command that needs approval. `approve` is the automatic reviewer's answer."""
    [part] = run_tool(printing=printing).parts
    assert isinstance(part, RunTool)
    asking = {"sandbox_permissions": "require_escalated", "justification": "It writes a file."}
    return call_tool("exec_command", {"cmd": part.command, "login": False, **asking})


def approve() -> Reply:
    return say('{"outcome": "allow"}').in_child("guardian")


def review_finds(text: str) -> Reply:
    """The answer to `thread.review`."""
    verdict = {"overall_correctness": "patch is correct", "overall_confidence_score": 1}
    return say(orjson.dumps({"findings": [], "overall_explanation": text, **verdict}).decode()).in_child(
        "review"
    )


def spawn_agent(task: str) -> Reply:
    """Start a sub-agent with the thread's history. Its replies are those marked `in_child("sub-agent")`."""

    def call(exchange: Exchange) -> CallTool:
        if _names_agents(exchange):
            return CallTool("spawn_agent", {"task_name": "helper", "message": task}, "collaboration")
        return CallTool("spawn_agent", {"message": task, "fork_context": True}, "multi_agent_v1")

    return Reply((Decide(call),))


def wait_for_agent() -> Reply:
    """Wait for the sub-agent's report. If that has come already, the model goes on to its next reply."""

    def call(exchange: Exchange) -> CallTool:
        if _names_agents(exchange):
            return CallTool("wait_agent", {}, "collaboration")
        results = " ".join(entry.text for entry in exchange.context.of_kind("tool result"))
        return CallTool(
            "wait_agent", {"targets": re.findall(r'"agent_id":"(.+?)"', results)}, "multi_agent_v1"
        )

    def unreported(exchange: Exchange) -> bool:
        context = exchange.context
        spawned = sum(_SPAWNING.search(entry.text) is not None for entry in context.of_kind("tool call"))
        reports = (
            re.match("Message Type: FINAL_ANSWER|<subagent_n", entry.text) for entry in context.entries
        )
        return spawned > sum(map(bool, reports))

    return replace(Reply((Decide(call),)), when=unreported)


def _names_agents(exchange: Exchange) -> bool:
    """A model that Codex does not know gets older tools, in which an agent has an id instead."""
    return not any("multi_agent_v1" in tool.namespace + tool.name for tool in exchange.known_tools)


def _showing_image(name: str, arguments: Mapping[str, Any], namespace: str = "") -> Reply:
    """In code mode an image reaches the model only if the script passes it on."""

    def call(exchange: Exchange) -> CallTool:
        if any(tool.name.endswith(name) for tool in exchange.known_tools):
            return CallTool(name, arguments, namespace)
        function = "__".join(filter(None, (namespace, name)))
        return CallTool("exec", f"image(await tools.{function}({orjson.dumps(arguments).decode()}));")

    return Reply((Decide(call),))
