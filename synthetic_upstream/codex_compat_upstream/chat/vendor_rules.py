"""What only some vendors refuse. Each rule is given a request that has passed rules.py."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import orjson

from codex_compat_upstream.chat.messages import calls_in, kind_of, named_part, offered_tools, signature_of
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import count_parts, names, object_in, objects_in, text_of
from codex_compat_upstream.refusals import REASONING_MODEL, invalid_value, not_for_model, too_long, wrong_type
from codex_compat_upstream.replies import Json, Rejection

MAX_CALL_ID_LENGTH = 64
# From the request types of OpenAI's SDK (3.77).
_OPENAI_FIELDS = names(
    "audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens "
    "messages metadata modalities model moderation n parallel_tool_calls prediction presence_penalty "
    "prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format "
    "safety_identifier seed service_tier stop store stream stream_options temperature tool_choice tools "
    "top_logprobs top_p user verbosity web_search_options"
)
_SIGNATURE_PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


def thinking_is_off(body: Json) -> bool:
    return object_in(body.get("thinking")).get("type") == "disabled"


def openai_fields(exchange: Exchange) -> None:
    body = exchange.body
    for name in body:
        if name not in _OPENAI_FIELDS:
            message = f"Unrecognized request argument supplied: {name}"
            raise Rejection(400, message, param=name, rule="unknown_parameter")
    for name in ("tool_choice", "parallel_tool_calls"):
        if body.get(name) is not None and not body.get("tools"):
            message = f"Invalid value for '{name}': '{name}' is only allowed when 'tools' are specified."
            raise Rejection(400, message, param=name, rule="option_without_tools")
    if body.get("stream_options") is not None and not body.get("stream"):
        message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        raise Rejection(400, message, param="stream_options", rule="option_without_stream")
    if body.get("web_search_options") is not None and "search" not in body["model"]:
        raise not_for_model("web_search_options")
    if body.get("max_tokens") is not None and REASONING_MODEL.match(body["model"]):
        raise not_for_model("max_tokens")


def openai_messages(exchange: Exchange) -> None:
    for index, message in enumerate(exchange.given):
        for number, part in enumerate(objects_in(message.get("content"))):
            if part["type"] != "image_url":
                continue
            if message["role"] != "user":
                text = (
                    f"Invalid 'messages[{index}]'. Image URLs are only allowed for messages with role 'user'."
                )
                raise Rejection(400, text, "invalid_value", f"messages[{index}]", rule="image_outside_user")
            if not isinstance(part["image_url"], dict):
                raise wrong_type(f"messages[{index}].content[{number}].image_url", "an object")
    for path, call in _calls(exchange):
        if len(call["id"]) > MAX_CALL_ID_LENGTH:
            raise too_long(f"{path}.id", call["id"], MAX_CALL_ID_LENGTH)


def functions_only(exchange: Exchange) -> None:
    for index, tool in enumerate(objects_in(exchange.body.get("tools"))):
        if kind_of(tool) != "function":
            raise invalid_value(f"tools[{index}].type", tool["type"], "unknown_tool_type")


def no_developer_role(exchange: Exchange) -> None:
    for index, message in enumerate(exchange.given):
        if message["role"] == "developer":
            # DeepSeek's words, and then Qwen's.
            text = (
                "unknown variant `developer`: developer is not one of ['system', 'assistant', 'user', 'tool']"
            )
            raise Rejection(400, f"messages[{index}].role: {text}", rule="developer_role")


def object_schemas(exchange: Exchange) -> None:
    for tool in objects_in(exchange.body.get("tools")):
        inner = named_part(tool)
        if inner.get("parameters") is not None and inner["parameters"].get("type") != "object":
            text = f"Invalid schema for function '{inner['name']}': its root must be of 'type: \"object\"'."
            raise Rejection(400, text, rule="schema_root")


def reasoning_in_current_turn(exchange: Exchange) -> None:
    """An empty string passes, so a request that is accepted may still have lost its reasoning."""
    if exchange.body.get("tools") and not thinking_is_off(exchange.body):
        for _, message in _current_turn(exchange):
            if message["role"] == "assistant" and message.get("reasoning_content") is None:
                text = "The `reasoning_content` in the thinking mode must be passed back to the API."
                raise Rejection(400, text, rule="reasoning_not_returned")


def reasoning_with_calls(exchange: Exchange) -> None:
    for index, message in enumerate(() if thinking_is_off(exchange.body) else exchange.given):
        if calls_in(message) and message.get("reasoning_content") is None:
            text = "thinking is enabled but reasoning_content is missing in assistant tool call message"
            raise Rejection(400, f"{text} at index {index}", rule="reasoning_not_returned")


def kimi_tools(exchange: Exchange) -> None:
    tools = list(offered_tools(exchange.body))
    for name, count in Counter(tool.name for tool in tools).items():
        if count > 1:
            raise Rejection(
                400, f"Invalid request: function name {name} is duplicated", rule="duplicate_tool"
            )
    unread: list[Any] = [tool.parameters for tool in tools]
    while unread:
        if isinstance(schema := unread.pop(), list):
            unread += schema
        elif isinstance(schema, dict):
            if isinstance(schema.get("$ref"), str) and len(schema) > 1:
                text = "tools.function.parameters is not a valid moonshot flavored json schema"
                raise Rejection(400, f"{text}: $ref has sibling keywords", rule="ref_with_siblings")
            unread += schema.values()


def no_empty_assistant(exchange: Exchange) -> None:
    for index, message in enumerate(exchange.given):
        content = message.get("content")
        if message["role"] == "assistant" and not (
            text_of(content) or calls_in(message) or count_parts(content, "refusal")
        ):
            text = f"Invalid request: the message at position {index} with role 'assistant' must not be empty"
            raise Rejection(400, text, rule="empty_message")


def one_leading_system(exchange: Exchange) -> None:
    if any(message["role"] == "system" for message in exchange.given[1:]):
        raise Rejection(400, "System message must be at the beginning.", rule="late_system_message")


def vllm_tools(exchange: Exchange) -> None:
    if exchange.body.get("tools") == []:
        raise Rejection(400, "`tools` must not be an empty array.", param="tools", rule="empty_tools")
    for path, call in _calls(exchange):
        try:
            orjson.loads(named_part(call).get("arguments") or "{}")
        except orjson.JSONDecodeError as error:
            raise Rejection(400, str(error), param=path, rule="arguments_not_json") from None


def signed_calls(exchange: Exchange) -> None:
    """Only the first call of each step in the current turn has a signature that is checked."""
    for index, message in _current_turn(exchange):
        for call in calls_in(message)[:1]:
            if not (signature := signature_of(call)):
                text = (
                    f"Function call is missing a thought_signature in functionCall parts, position {index}."
                )
                raise Rejection(400, text, rule="missing_signature")
            if signature not in _SIGNATURE_PLACEHOLDERS and exchange.sealer.open(signature) is None:
                raise Rejection(400, "Corrupted thought signature.", rule="invalid_signature")


def _calls(exchange: Exchange) -> Iterator[tuple[str, Json]]:
    for index, message in enumerate(exchange.given):
        if message["role"] == "assistant" and "tool_calls" in message:
            for number, call in enumerate(calls_in(message)):
                yield f"messages[{index}].tool_calls[{number}]", call


def _current_turn(exchange: Exchange) -> Iterator[tuple[int, Json]]:
    """The messages after the user's last one, from the end."""
    for index in reversed(range(len(exchange.given))):
        if exchange.given[index]["role"] == "user":
            return
        yield index, exchange.given[index]
