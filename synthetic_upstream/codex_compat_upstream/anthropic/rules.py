"""What the service refuses of fields, tools and blocks. An error starts with the path of its cause."""

import re
from collections.abc import Collection
from typing import Any

from codex_compat_upstream.anthropic.blocks import blocks_in, is_hosted
from codex_compat_upstream.reading import names, object_in, objects_in
from codex_compat_upstream.replies import Json, Rejection

MAX_OUTPUT_TOKENS = 128_000
MIN_THINKING_TOKENS = 1024
MAX_CACHE_MARKS = 4

# From the request types of Anthropic's SDK (2.25), with the sampling options of older models.
_FIELDS = names(
    "cache_control container diagnostics inference_geo max_tokens messages metadata model output_config "
    "service_tier speed stop_sequences stream system temperature thinking tool_choice tools top_k top_p"
)
# Each with the start of the beta's name that it needs.
_BETA_FIELDS = {
    "context_management": "context-management",
    "compaction": "compact",
    "fallbacks": "server-side-fallback",
    "mcp_servers": "mcp-client",
    "output_format": "structured-outputs",
    "thinking.block_binding": "thinking-binding-controls",
    "output_config.task_budget": "task-budgets",
}
_INNER_FIELDS = {
    "metadata": names("user_id"),
    "output_config": names("effort format"),
    "thinking": names("type budget_tokens display"),
    "tool_choice": names("type name disable_parallel_tool_use"),
}
_CHOICES = {
    ("thinking", "type"): ("enabled", "disabled", "adaptive", "between_tools"),
    ("tool_choice", "type"): ("auto", "any", "tool", "none"),
    ("output_config", "effort"): (None, "low", "medium", "high", "xhigh", "max"),
}
_TOOL_FIELDS = names(
    "type name description input_schema allowed_callers cache_control defer_loading eager_input_streaming "
    "input_examples strict"
)
_HOSTED_TOOL = re.compile(r"\w+_\d{8}|mcp_toolset|tool_search_tool_\w+")
# For each type of block, its required fields with their types, and all its fields.
_BLOCKS: dict[str, tuple[dict[str, type], frozenset[str]]] = {
    "text": ({"text": str}, names("type text cache_control citations")),
    "image": ({"source": dict}, names("type source cache_control transformations")),
    "thinking": ({"thinking": str, "signature": str}, names("type thinking signature")),
    "redacted_thinking": ({"data": str}, names("type data")),
    "tool_use": (
        {"id": str, "name": str, "input": dict},
        names("type id name input cache_control caller toolset_name"),
    ),
    "tool_result": (
        {"tool_use_id": str},
        names("type tool_use_id content is_error status cache_control toolset_name"),
    ),
}
_UNJUDGED_BLOCKS = re.compile(
    r"document|search_result|server_tool_use|mcp_tool_use|\w+_tool_result|container_upload|tool_reference|"
    r"browser_state|compaction|tool_addition|tool_removal"
)
_ONLY_FROM = {"tool_result": "user", "tool_use": "assistant", "thinking": "assistant"}
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_TYPE_NAMES = {str: "string", dict: "dictionary", list: "list", int: "integer"}
_ID = re.compile(r"[a-zA-Z0-9_-]+")
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")


def refusal(path: str, text: str, rule: str) -> Rejection:
    return Rejection(400, f"{path}: {text}", param=path, rule=rule)


def check_fields(body: Json, betas: str) -> None:
    allowed = {path for path, beta in _BETA_FIELDS.items() if beta in betas}
    _check_shape(body, {"model": str, "max_tokens": int, "messages": list}, _FIELDS | allowed, "")
    for name, known in _INNER_FIELDS.items():
        if body.get(name) is not None:
            _check_type(body[name], dict, name)
            inner = {path.partition(".")[2] for path in allowed if path.startswith(f"{name}.")}
            _check_shape(body[name], {}, known | inner, f"{name}.")
    for (name, field), choices in _CHOICES.items():
        if body.get(name) is not None and body[name].get(field) not in choices:
            listed = ", ".join(f"'{choice}'" for choice in choices if choice)
            raise refusal(f"{name}.{field}", f"Input should be one of {listed}", "invalid_value")
    _check_budgets(body, betas)
    _check_tools(body.get("tools"))
    if body.get("system"):
        _check_content(body["system"], "system", "system")


def check_messages(body: Json) -> None:
    messages = body["messages"]
    if not messages:
        raise refusal("messages", "at least one message is required", "missing_required_parameter")
    for index, message in enumerate(messages):
        path = f"messages.{index}"
        _check_type(message, dict, path)
        role, content = message.get("role"), message.get("content")
        if role not in ("user", "assistant", "system"):
            raise refusal(f"{path}.role", "Input should be 'user' or 'assistant'", "unknown_role")
        if len(message) > 2 and role != "system":
            _check_shape(message, {}, ("role", "content"), f"{path}.")
        if content:
            _check_content(content, role, f"{path}.content")
        elif content not in ("", []) or role != "assistant" or index < len(messages) - 1:
            text = "all messages must have non-empty content except for the optional final assistant message"
            raise refusal(path, text, "empty_message")
    _check_cache_marks(body)


def _check_type(value: Any, wanted: type, path: str) -> None:
    if value is None:
        raise refusal(path, "Field required", "missing_required_parameter")
    if type(value) is not wanted:
        raise refusal(path, f"Input should be a valid {_TYPE_NAMES[wanted]}", "invalid_type")


def _check_shape(holder: Json, required: dict[str, type], known: Collection[str], prefix: str) -> None:
    for name, wanted in required.items():
        _check_type(holder.get(name), wanted, prefix + name)
    for name in holder:
        if name not in known:
            raise refusal(prefix + name, "Extra inputs are not permitted", "unknown_parameter")


def _check_pattern(value: str, pattern: re.Pattern[str], path: str, rule: str) -> None:
    if not pattern.fullmatch(value):
        raise refusal(path, f"String should match pattern '^{pattern.pattern}$'", rule)


def _check_budgets(body: Json, betas: str) -> None:
    most, thinking = body["max_tokens"], object_in(body.get("thinking"))
    if most > MAX_OUTPUT_TOKENS and "output-300k" not in betas:
        text = f"{most} > {MAX_OUTPUT_TOKENS}, which is the maximum allowed number of output tokens"
        raise refusal("max_tokens", text, "max_tokens_too_large")
    if thinking.get("type") == "enabled":
        _check_type(budget := thinking.get("budget_tokens"), int, path := "thinking.budget_tokens")
        if thinking["budget_tokens"] < MIN_THINKING_TOKENS:
            raise refusal(
                path, f"Input should be greater than or equal to {MIN_THINKING_TOKENS}", "thinking_budget"
            )
        # With interleaved thinking, the budget spans the whole turn.
        if budget >= most and "interleaved-thinking" not in betas:
            raise refusal(
                path, "`max_tokens` must be greater than `thinking.budget_tokens`", "thinking_budget"
            )


def _check_tools(tools: Any) -> None:
    if tools is None:
        return
    _check_type(tools, list, "tools")
    seen = set()
    for index, tool in enumerate(tools):
        _check_type(tool, dict, path := f"tools.{index}")
        if is_hosted(tool):
            if not _HOSTED_TOOL.fullmatch(str(tool["type"])):
                raise _unknown_tag(path, tool["type"], "unknown_tool_type")
            continue
        _check_shape(tool, {"name": str, "input_schema": dict}, _TOOL_FIELDS, f"{path}.")
        _check_pattern(tool["name"], _NAME, f"{path}.name", "bad_tool_name")
        if tool["input_schema"].get("type") != "object":
            raise refusal(f"{path}.input_schema.type", "Input should be 'object'", "schema_root")
        if tool["input_schema"].keys() & {"oneOf", "anyOf", "allOf"}:
            text = "input_schema does not support oneOf, allOf, or anyOf at the top level"
            raise refusal(f"{path}.input_schema", text, "schema_root")
        if tool["name"] in seen:
            raise refusal("tools", "Tool names must be unique.", "duplicate_tool")
        seen.add(tool["name"])


def _unknown_tag(path: str, tag: object, rule: str) -> Rejection:
    return refusal(
        path, f"Input tag '{tag}' found using 'type' does not match any of the expected tags", rule
    )


def _check_content(content: Any, role: str, place: str) -> None:
    if type(content) is str:
        return _check_text(content, place)
    _check_type(content, list, place)
    for number, block in enumerate(content):
        _check_type(block, dict, path := f"{place}.{number}")
        if (kind := str(block.get("type"))) not in _BLOCKS:
            if not _UNJUDGED_BLOCKS.fullmatch(kind):
                raise _unknown_tag(path, kind, "unknown_part_type")
            continue
        _check_shape(block, *_BLOCKS[kind], f"{path}.")
        if _ONLY_FROM.get(kind, role) != role:
            raise refusal(
                path, f"`{kind}` blocks can only be in `{_ONLY_FROM[kind]}` messages", "misplaced_block"
            )
        if kind == "text":
            _check_text(block["text"], path)
        elif kind == "image":
            _check_image(block["source"], f"{path}.source")
        elif kind == "tool_use":
            _check_pattern(block["id"], _ID, f"{path}.tool_use.id", "bad_call_id")
        elif kind == "tool_result" and type(block.get("content")) not in (str, type(None)):
            _check_content(block["content"], "tool", f"{path}.content")
    return None


def _check_text(text: str, path: str) -> None:
    if not text or text.isspace():
        wanted = "contain non-whitespace text" if text else "be non-empty"
        raise refusal(path, f"text content blocks must {wanted}", "blank_text")


def _check_image(source: Json, path: str) -> None:
    kind = source.get("type")
    if kind not in ("base64", "url", "file"):
        raise _unknown_tag(path, kind, "bad_image")
    if kind == "base64" and source.get("media_type") not in _IMAGE_TYPES:
        raise refusal(f"{path}.base64.media_type", f"Input should be one of {_IMAGE_TYPES}", "bad_image")
    if str(source.get("data" if kind == "base64" else "url")).startswith("data:"):
        raise refusal(
            path, "invalid base64 data" if kind == "base64" else "Only HTTPS URLs are supported.", "bad_image"
        )


def _check_cache_marks(body: Json) -> None:
    holders = [body, *objects_in(body.get("tools")), *blocks_in(body.get("system"))]
    for message in body["messages"]:
        if type(message["content"]) is list:
            holders += message["content"]
    if (marks := sum(1 for holder in holders if holder.get("cache_control"))) > MAX_CACHE_MARKS:
        text = f"A maximum of {MAX_CACHE_MARKS} blocks with cache_control may be provided. Found {marks}."
        raise Rejection(400, text, rule="too_many_cache_marks")
