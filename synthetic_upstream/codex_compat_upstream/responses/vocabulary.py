"""Every name that a request may hold.

From the request types of OpenAI's SDK (3.77), the Open Responses schema, and the `ResponseItem` schema of
Codex 0.162.1, 0.173.0 and 0.177.4. None means that the fields of a type are not judged.
"""

from codex_compat_upstream.reading import names


def _item(words: str) -> frozenset[str]:
    return names(f"type id status encrypted_content internal_chat_message_metadata_passthrough {words}")


FIELDS = names(
    "access_programs background background_options client_metadata context_management conversation "
    "frequency_penalty image include input instructions max_output_tokens max_tool_calls metadata model "
    "moderation parallel_tool_calls presence_penalty previous_response_id prompt prompt_cache_key "
    "prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier storage_routing "
    "store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user"
)
FRAME_FIELDS = FIELDS | names("type generate stream_id")
# https://github.com/langwatch/langwatch/pull/7507 and https://github.com/Wei-Shaw/sub2api/pull/589.
# The first also lists `service_tier`, which Codex itself sends.
NOT_ON_CHATGPT = names(
    "background frequency_penalty max_tool_calls metadata presence_penalty prompt_cache_options "
    "prompt_cache_retention safety_identifier temperature top_logprobs top_p truncation user"
)
INNER_FIELDS = {
    "reasoning": names("context effort experimental generate_summary mode summary"),
    "stream_options": names("include_obfuscation reasoning_summary_delivery"),
    "text": names("format verbosity"),
}
FIELD_TYPES: dict[str, tuple[type, str]] = {
    **dict.fromkeys(("client_metadata", "metadata", *INNER_FIELDS), (dict, "an object")),
    **dict.fromkeys(("include", "tools"), (list, "an array")),
    **dict.fromkeys(("parallel_tool_calls", "store", "stream"), (bool, "a boolean")),
    **dict.fromkeys(("instructions", "prompt_cache_key", "service_tier"), (str, "a string")),
}

ITEMS: dict[str, frozenset[str] | None] = {
    "message": _item("role content phase"),
    "agent_message": _item("author recipient content"),
    "reasoning": _item("summary content"),
    "function_call": _item("call_id name namespace arguments encrypted_function_args async caller"),
    "function_call_output": _item("call_id name namespace output caller"),
    "custom_tool_call": _item("call_id name namespace input async caller"),
    "custom_tool_call_output": _item("call_id name output caller"),
    "tool_search_call": _item("call_id arguments execution"),
    "tool_search_output": _item("call_id tools execution"),
    "additional_tools": _item("role tools"),
    "compaction": _item(""),
    **dict.fromkeys(
        names(
            "apply_patch_call apply_patch_call_output clock_call clock_call_output code_interpreter_call "
            "compaction_summary compaction_trigger computer_call computer_call_output configuration_update "
            "context_compaction file_search_call image_generation_call item_reference local_shell_call "
            "local_shell_call_output mcp_approval_request mcp_approval_response mcp_call mcp_list_tools "
            "program program_output shell_call shell_call_output web_search_call"
        )
    ),
}
REQUIRED_IN_ITEM = {
    "function_call": ("name", "arguments"),
    "function_call_output": ("output",),
    "custom_tool_call": ("name", "input"),
    "custom_tool_call_output": ("output",),
}

# The parts of an assistant's message, and those of any other message or of a tool's output.
OUTPUT_PARTS = {"output_text": names("type text annotations logprobs"), "refusal": names("type refusal")}
INPUT_PARTS = {
    "input_text": names("type text prompt_cache_breakpoint"),
    "input_image": names("type image_url file_id detail prompt_cache_breakpoint"),
    "input_file": names("type file_data file_id file_url filename detail prompt_cache_breakpoint"),
    "input_audio": names("type audio_url file_id input_audio"),
    "encrypted_content": names("type encrypted_content"),
}

_NAMED_TOOL = "type name description defer_loading async allowed_callers"
TOOLS: dict[str, frozenset[str] | None] = {
    "function": names(f"{_NAMED_TOOL} parameters strict output_schema"),
    "custom": names(f"{_NAMED_TOOL} format"),
    "namespace": names("type name description tools"),
    "tool_search": names("type description execution parameters"),
    **dict.fromkeys(
        names(
            "apply_patch clock code_interpreter computer computer_use_preview file_search image_generation "
            "local_shell mcp programmatic_tool_calling shell web_search web_search_2025_08_26 "
            "web_search_preview web_search_preview_2025_03_11"
        )
    ),
}
