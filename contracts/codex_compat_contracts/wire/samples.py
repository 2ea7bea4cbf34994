"""Everything that Codex can send or read, with values that are not defaults.

tests/wire/test_samples.py holds these lists against Codex's generated schema and against real requests.
"""

from codex_compat.api import AWKWARD_TEXT, PIXEL, Json

_SCHEMA = {
    "type": "object",
    "properties": {
        "depth": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "modes": {"type": "array", "items": {"$ref": "#/$defs/mode"}},
        "path": {"type": "string", "description": "文件"},
    },
    "$defs": {"mode": {"type": "string", "enum": ["read", "write"]}},
    "required": ["path", "depth", "modes"],
    "additionalProperties": False,
}

REQUEST_FIELDS: Json = {
    "instructions": f"RULES-1 {AWKWARD_TEXT}",
    "parallel_tool_calls": False,
    "reasoning": {"effort": "xhigh", "summary": "detailed", "context": "all_turns"},
    "store": False,
    "stream_options": {"reasoning_summary_delivery": "sequential_cutoff"},
    "include": ["reasoning.encrypted_content"],
    "service_tier": "priority",
    "text": {
        "verbosity": "high",
        "format": {"type": "json_schema", "name": "codex_output_schema", "strict": True, "schema": _SCHEMA},
    },
}
CODEX_SETTINGS = {
    "model_reasoning_effort": "high",
    "model_reasoning_summary": "detailed",
    "model_verbosity": "high",
}
# Each is a request of its own. Codex's current models take all of these efforts.
OTHER_FIELD_VALUES: list[Json] = [
    {
        "reasoning": {"effort": effort, **({"summary": summary} if summary else {})},
        "text": {"verbosity": verbosity},
        "service_tier": tier,
        "parallel_tool_calls": parallel,
    }
    for effort, summary, verbosity, tier, parallel in (
        ("medium", "concise", "low", "flex", True),
        ("max", "auto", "medium", None, False),
        ("high", "detailed", "high", "priority", True),
        ("low", None, "low", "flex", False),
        ("xhigh", "auto", "low", "ultrafast", True),
    )
]

# Codex passes a user's output schema on as it is. This one holds what JSON libraries change on a round trip.
AWKWARD_SCHEMA: Json = {
    "type": "object",
    "properties": {
        # Go and Rust sort keys, Lua shuffles them, and JavaScript puts those that are numbers first.
        "reasons": {
            "type": "string",
            "description": "Why, <b>first</b> & in full.",
            "pattern": "^[^\\\\/]+$",
        },
        "answer": {"type": ["string", "null"], "enum": ["", "null", "1", None]},
        "2": {"type": "boolean", "const": False},
        "1": {"type": "integer", "minimum": 0, "maximum": 1_000_000_000_000_000},
        # A double holds neither of these ids, and Lua writes 14 digits.
        "id": {"type": "integer", "enum": [9007199254740993, -9007199254740995]},
        "ratio": {"type": "number", "multipleOf": 0.1234567890123456, "exclusiveMaximum": 1e-7},
        # PHP and Lua cannot tell an empty object from an empty list.
        "nothing": {"type": "object", "properties": {}, "required": [], "additionalProperties": False},
        # Names that are keywords, or that differ only in their case.
        **{
            name: {"type": "string"}
            for name in ("type", "Type", "description", "required", "__proto__", "a.b", "名")
        },
    },
    "additionalProperties": False,
}
AWKWARD_SCHEMA["required"] = list(AWKWARD_SCHEMA["properties"])


def _function(name: str, **more: object) -> Json:
    return {
        "type": "function",
        "name": name,
        "description": "Reads 文件.",
        "strict": False,
        "parameters": _SCHEMA,
        **more,
    }


def _custom(name: str) -> Json:
    grammar = {"type": "grammar", "syntax": "lark", "definition": "start: SOURCE\nSOURCE: /[\\s\\S]+/\n"}
    return {"type": "custom", "name": name, "description": "Takes free text.", "format": grammar}


TOOLS: list[Json] = [
    _function("read_file"),
    _custom("apply_patch"),
    {
        "type": "namespace",
        "name": "mcp__notes",
        "description": "An MCP server's tools.",
        "tools": [_function("find_note"), _function("old_notes", defer_loading=True), _custom("write_note")],
    },
    {"type": "tool_search", "execution": "client", "description": "Finds tools.", "parameters": _SCHEMA},
    {
        "type": "web_search",
        "external_web_access": False,
        "search_context_size": "high",
        "search_content_types": ["text", "image"],
        "filters": {"allowed_domains": ["example.invalid"]},
        "user_location": {"type": "approximate", "country": "CN", "city": "杭州"},
    },
]

# Some gateways refuse output from a tool that the request did not declare.
ALL_TOOLS: list[Json] = [*TOOLS, {"type": "local_shell"}, {"type": "image_generation"}]

# Codex sorts a tool's schema, and keeps only its plainer keywords.
AWKWARD_TOOLS: list[Json] = [
    _function("no_parameters", parameters={"type": "object", "properties": {}, "required": []}),
    # Two MCP servers may each have a tool of one name.
    *(
        {
            "type": "namespace",
            "name": name,
            "description": "A server.",
            "tools": [_function("search", description=name)],
        }
        for name in ("mcp__mail", "mcp__wiki")
    ),
    _function("strict_tool", strict=True, description=AWKWARD_TEXT),
    _function(
        f"mcp__a-long-server-name__{'x' * 39}",
        parameters={
            "type": "object",
            "properties": {
                "any": {},
                "description": {"type": ["string", "null"], "enum": ["", "1", None]},
                "format": {"type": "integer", "enum": [0, 1]},
                "title": {"type": "object", "additionalProperties": {"type": "string"}},
            },
            "additionalProperties": True,
        },
    ),
]

# A user with a few MCP servers has this many, some with long descriptions and loose schemas.
MANY_TOOLS: list[Json] = [
    *(_function(f"tool_{number}") for number in range(150)),
    _function(
        "wordy", description="Explains itself. " * 600, parameters={"oneOf": [_SCHEMA], "type": "object"}
    ),
]

CONTENT_PARTS: list[Json] = [
    {"type": "input_text", "text": AWKWARD_TEXT},
    {"type": "input_image", "image_url": PIXEL, "detail": "original"},
    {"type": "input_image", "image_url": PIXEL, "detail": "low"},
    {"type": "input_image", "image_url": PIXEL, "detail": "high"},
    {"type": "input_audio", "audio_url": "data:audio/wav;base64,UklGRiQAAABXQVZF"},
]
FILE_PARTS: list[Json] = [
    {"type": "input_image", "file_id": "file-synthetic-image", "detail": "low"},
    {"type": "input_audio", "file_id": "file-synthetic-audio"},
]


def model_items(seal: str) -> list[Json]:
    """What a model can output, except reasoning and compaction, whose seals have contracts of their own."""
    arguments = '{"path":"汉字.txt","depth":9007199254740993}'
    done = {"status": "completed"}
    shell = {
        "command": ["ls", "-l"],
        "env": {"A": "b"},
        "timeout_ms": 5,
        "user": "u",
        "working_directory": "/w",
    }
    text = [{"type": "output_text", "text": f"ANSWER-1 {AWKWARD_TEXT}", "annotations": [], "logprobs": []}]
    web_actions = (
        {"type": "search", "query": "汉字", "queries": ["汉字", "b"]},
        {"type": "open_page", "url": "https://example.invalid/"},
        {"type": "find_in_page", "url": "https://example.invalid/", "pattern": "p"},
    )
    items: list[Json] = [
        {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "phase": "commentary",
            "content": text,
            **done,
        },
        {
            "type": "function_call",
            "id": "fc_1",
            "call_id": "call_1",
            "name": "read_file",
            "arguments": arguments,
            "encrypted_function_args": [],
        },
        {
            "type": "function_call",
            "id": "fc_2",
            "call_id": "call_2",
            "arguments": "{}",
            **done,
            "name": "find_note",
            "namespace": "mcp__notes",
            "encrypted_function_args": ["path"],
        },
        {
            "type": "custom_tool_call",
            "id": "ctc_1",
            "call_id": "call_3",
            "input": AWKWARD_TEXT,
            **done,
            "name": "write_note",
            "namespace": "mcp__notes",
        },
        {
            "type": "local_shell_call",
            "id": "lsh_1",
            "call_id": "call_4",
            "action": {"type": "exec", **shell},
            **done,
        },
        {
            "type": "tool_search_call",
            "id": "tsc_1",
            "call_id": "call_5",
            **done,
            "execution": "client",
            "arguments": {"path": "notes"},
        },
        *(
            {"type": "web_search_call", "id": f"ws_{n}", "action": action, **done}
            for n, action in enumerate(web_actions)
        ),
        {
            "type": "image_generation_call",
            "id": "ig_1",
            "result": PIXEL.partition(",")[2],
            "revised_prompt": "A cat.",
            **done,
        },
    ]
    # Codex keeps a seal on any item that the model made; one of each type carries it here.
    last_of_type = {item["type"]: item for item in items}
    return [{**item, "encrypted_content": seal} if item in last_of_type.values() else item for item in items]


def client_items(seal: str) -> list[Json]:
    """What Codex itself adds: the results of `model_items`' calls, and its own kinds of item."""
    sealed_part = {"type": "encrypted_content", "encrypted_content": seal}
    return [
        {"type": "function_call_output", "call_id": "call_1", "output": f"TOOL-1 {AWKWARD_TEXT}"},
        {
            "type": "function_call_output",
            "call_id": "call_2",
            "output": [*CONTENT_PARTS, sealed_part],
            "name": "find_note",
            "namespace": "mcp__notes",
        },
        {
            "type": "custom_tool_call_output",
            "call_id": "call_3",
            "name": "write_note",
            "output": CONTENT_PARTS[:2],
        },
        {"type": "function_call_output", "call_id": "call_4", "output": ""},
        {
            "type": "tool_search_output",
            "call_id": "call_5",
            "status": "completed",
            "execution": "client",
            "tools": [_function("found_tool", defer_loading=True)],
        },
        {
            "type": "agent_message",
            "author": "/main/helper",
            "recipient": "/main",
            "content": [{"type": "input_text", "text": "REPORT-1"}, sealed_part],
        },
        {"type": "configuration_update", "reasoning": {"effort": "high"}},
        {"type": "additional_tools", "role": "developer", "tools": [_function("later_tool")]},
        {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "RULES-2"}]},
    ]


# What gateways strip from the text of other models, or cannot count the tokens of.
MARKUP = (
    'ANSWER-1 Parse <think>this</think>, <tool_call>{"name":"ls"}</tool_call> and <|endoftext|>.\n\n\n\nDone.'
)
# What gateways shorten to save tokens, or take for JSON of their own.
TOOL_OUTPUTS = (
    "warning: unused variable\n" * 300,
    "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,0 +1,300 @@\n"
    + "".join(f"+line_{number} = {number}  # why\n" for number in range(300)),
    '[\n  {"type": "input_text", "text": "a file of the user", "id": 1.0}\n]\n',
    "null",
    MARKUP,
)


def searched_answer(seal: str) -> list[Json]:
    url = "https://example.invalid/a?b=1&c=2"
    cited = {"type": "url_citation", "url": url, "title": "汉字", "start_index": 0, "end_index": 8}

    def said(number: int, phase: str, *texts: str) -> Json:
        parts = [{"type": "output_text", "text": text, "annotations": [cited]} for text in texts]
        return {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "phase": phase,
            "content": parts,
        }

    search = {"type": "search", "queries": ["a", "b"]}
    thought = [{"type": "reasoning_text", "text": "The first result will do."}]
    return [
        said(1, "commentary", "Let me look."),
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": search},
        {"type": "web_search_call", "id": "ws_2", "status": "failed"},
        {"type": "reasoning", "id": "rs_1", "summary": [], "content": thought, "encrypted_content": seal},
        said(2, "commentary", "Let me look."),
        said(3, "final_answer", MARKUP, " A second part."),
    ]


def renumbered(items: list[Json], number: int) -> list[Json]:
    """With ids of their own, so that one thread can hold the same items several times."""
    return [
        item | {key: f"{item[key]}_{number}" for key in ("id", "call_id") if key in item} for item in items
    ]


USAGE: Json = {
    "input_tokens": 12_345,
    "input_tokens_details": {"cached_tokens": 10_000, "cache_write_tokens": 1_200},
    "output_tokens": 678,
    "output_tokens_details": {"reasoning_tokens": 456},
    "total_tokens": 13_023,
}

RATE_LIMIT_HEADERS = {
    "x-codex-primary-used-percent": "42.5",
    "x-codex-primary-window-minutes": "300",
    "x-codex-primary-reset-at": "4102444800",
    "x-codex-secondary-used-percent": "7",
    "x-codex-secondary-window-minutes": "10080",
    "x-codex-secondary-reset-at": "4102444800",
    "x-codex-credits-has-credits": "true",
    "x-codex-credits-unlimited": "false",
    "x-codex-credits-balance": "12",
}
# On a WebSocket the limits come as an event.
RATE_LIMIT_EVENT: Json = {
    "type": "codex.rate_limits",
    "rate_limits": {
        "primary": {"used_percent": 42.5, "window_minutes": 300, "reset_at": 4102444800},
        "secondary": {"used_percent": 7, "window_minutes": 10080, "reset_at": 4102444800},
    },
}
# The answer still follows, paid from credits.
PLAN_USED_UP_EVENT: Json = {
    "type": "codex.rate_limits",
    "rate_limits": {
        "allowed": False,
        "limit_reached": True,
        "primary": {"used_percent": 100, "window_minutes": 300, "reset_at": 4102444800},
    },
    "credits": {"has_credits": True, "unlimited": False, "balance": "12"},
}
# It is opaque, so it may be long and hold any of these.
TURN_STATE = f'gAAAA{"b-_9" * 60}+/=; a="b", %20=='
HANDSHAKE_HEADERS = {"openai-model": "gpt-6-luna", "x-reasoning-included": "true"}
METADATA_EVENT: Json = {
    "type": "response.metadata",
    "headers": {"openai-model": "gpt-6-luna", "x-codex-turn-state": "STATE-1"},
}
