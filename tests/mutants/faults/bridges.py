"""Faults of a translation to Chat Completions or Anthropic Messages."""

import json
import re
from dataclasses import replace

from tests.mutants.edges import on_error, on_event, on_request
from tests.mutants.insides import after, replacing, wrapping
from tests.mutants.model import mutant

BRIDGE = "gateway.bridge"


def bridge_mutant(variant, place, caught_by, **options):
    """Its contracts are named without "BRIDGE."."""
    contracts = {name if "." in name else f"BRIDGE.{name}": reason for name, reason in caught_by.items()}
    return mutant(place, contracts, variant=variant, **options)


def messages(request, role):
    return [each for each in request.body["messages"] if each["role"] == role]


# The conversation


@bridge_mutant(
    "anthropic",
    wrapping(f"{BRIDGE}.history.History._message"),
    {"codex-instructions-arrive": "^lost instructions:", "instructions-anywhere": "^lost instructions:"},
)
def bridge_drops_late_developer_messages(original, history, role, content):
    if role != "developer" or not history._turns:
        original(history, role, content)


@bridge_mutant("chat", on_request, {"message-between-results": "^refused-by-provider "})
def bridge_shows_an_image_between_results(request):
    sent = request.body["messages"]
    if shown := next((each for each in sent if isinstance(each["content"], list)), None):
        sent.remove(shown)
        sent.insert(sent.index(messages(request, "tool")[0]) + 1, shown)


@bridge_mutant("chat", on_request, {"text-between-call-and-result": r"^lost input\[assistant message\]:"})
def bridge_drops_text_beside_calls(request):
    for each in messages(request, "assistant"):
        each["content"] = None if each.get("tool_calls") else each["content"]


@bridge_mutant("anthropic", on_request, {"history-ends-with-answer": "^refused-by-provider "})
def bridge_ends_with_the_models_words(request):
    if "ASK" not in str(request.body["messages"][-1]):
        request.body["messages"].pop()


@bridge_mutant(
    "anthropic", wrapping(f"{BRIDGE}.history.History.__init__"), {"foreign-call-ids": "^refused-by-provider "}
)
def bridge_forwards_any_call_id(original, history, tools, valid_id):
    original(history, tools, re.compile(".+"))


@bridge_mutant(
    "chat",
    wrapping(f"{BRIDGE}.history.History._result"),
    {"images-stay-images": r"^changed input\[function_call_output\].output\[input_image\]:"},
)
def bridge_writes_an_image_as_text(original, history, call_id, content):
    original(history, call_id, [getattr(part, "url", part) for part in content])


@bridge_mutant(
    "anthropic",
    wrapping("gateway.wire.parse_request"),
    {"foreign-compaction-is-not-dropped": "^history-lost compacted history"},
)
def bridge_drops_a_foreign_compaction(original, raw, *more):
    body = json.loads(raw)
    if isinstance(body.get("input"), list):
        body["input"] = [item for item in body["input"] if item.get("type") != "compaction"]
    return original(json.dumps(body).encode(), *more)


# Tools


def offering(keep):
    """A place for a test of the declared tools: those that fail it are not offered."""

    def offer(original, toolbox, tools, within=None):
        return original(toolbox, list(filter(keep, tools)), within)

    return wrapping(f"{BRIDGE}.tools.Toolbox.offer")(offer)


@bridge_mutant("chat", offering, {"tools-without-a-record": r"^lost tools\[function\]:"})
def bridge_drops_namespaces(tool):
    return tool.type != "namespace"


@bridge_mutant(
    "anthropic",
    offering,
    {"patch-tool": r"^lost tools\[custom\]:", "tools-in-code-mode": r"^lost tools\[custom\]:"},
)
def bridge_drops_custom_tools(tool):
    return tool.type != "custom"


@bridge_mutant("chat", offering, {"tools-behind-search": r"^lost tools\[tool_search\]:"})
def bridge_drops_tool_search(tool):
    return tool.type != "tool_search"


@bridge_mutant("chat", on_event, {"calls-keep-their-input": r"^changed output\[custom_tool_call\].input:"})
def bridge_trims_a_custom_input(event):
    if "input" in event.item:
        event.item["input"] = event.item["input"].strip()


@bridge_mutant(
    "anthropic", on_event, {"calls-keep-their-input": r"^changed output\[call without arguments\]:"}
)
def bridge_gives_no_arguments_as_an_empty_string(event):
    if event.item.get("arguments") == "{}":
        event.item["arguments"] = ""


@bridge_mutant("anthropic", on_event, {"calls-keep-their-names": r"^lost output\[function_call\].namespace:"})
def bridge_forgets_the_namespace(event):
    event.item.pop("namespace", None)


@bridge_mutant(
    "anthropic",
    on_request,
    {"schemas-keep-their-meaning": r"^lost tools\[function\].parameters.(enum|type):"},
)
def bridge_drops_definitions(request):
    for tool in request.body["tools"]:
        tool["input_schema"].pop("$defs", None)


# Answers


@bridge_mutant(
    "chat",
    wrapping(f"{BRIDGE}.chat_stream.ChatStream._continued"),
    {
        "stream-forms-are-read": "^stream-misread a stream with interleaved:",
        "stream-quirks-are-read": "^stream-misread a stream with no-id:",
    },
)
def bridge_joins_fragments_to_the_last_call(original, stream, fragment, function):
    return None if fragment.id or not stream._calls else stream._calls[-1]


@bridge_mutant("anthropic", on_request, {"reasoning-returns": r"^lost input\[reasoning\]:"})
def bridge_drops_redacted_thinking(request):
    for each in messages(request, "assistant"):
        each["content"] = [block for block in each["content"] if block["type"] != "redacted_thinking"]


@bridge_mutant("anthropic", on_request, {"effort-arrives": "^lost reasoning.effort:"})
def bridge_never_asks_to_think(request):
    for name in ("thinking", "output_config"):
        request.body.pop(name, None)


@bridge_mutant(
    "anthropic",
    wrapping(f"{BRIDGE}.answer.Answer.used"),
    {"usage-includes-cache": "^changed usage.input_tokens:"},
)
def bridge_counts_no_cached_tokens(original, answer, *, given, cached, written, reasoning):
    original(answer, given=given - cached, cached=cached, written=written, reasoning=reasoning)


# Endings


@bridge_mutant(
    "chat",
    replacing(f"{BRIDGE}.answer._FINISHED"),
    {"unfinished-answer": "^broken-shown-complete the reason insufficient_system_resource:"},
)
def bridge_takes_an_unknown_reason_for_success(finished):
    return (*finished, "insufficient_system_resource")


@bridge_mutant(
    "chat",
    wrapping(f"{BRIDGE}.chat_stream.ChatStream.end"),
    {"unfinished-call": "^broken-shown-complete a call at the token limit:"},
)
def bridge_completes_any_call(original, stream):
    stream._reason = "tool_calls" if stream._calls else stream._reason
    original(stream)


@bridge_mutant(
    "anthropic",
    on_event,
    {"overflow-leads-to-compaction": r"^changed error\[context_length_exceeded\]:"},
)
def bridge_passes_on_an_overflow_in_words(event):
    if event.kind == "response.failed":
        event.response["error"]["code"] = "400"


@bridge_mutant(
    "chat",
    on_error,
    {"quota-keeps-its-meaning": r"^changed error\[insufficient_quota\]:"},
)
def bridge_takes_any_refusal_for_an_overflow(reply):
    reply.status, reply.error["code"] = 400, "context_length_exceeded"


@bridge_mutant(
    "anthropic", on_error, {"passing-limits-are-not-final": r"^changed error\[server_is_overloaded\]:"}
)
def bridge_makes_an_overload_final(reply):
    if reply.status == 503:
        reply.status = 400


# Compaction


@bridge_mutant("anthropic", on_request, {"compaction-in-a-tool-loop": "^history-lost "})
def bridge_drops_calls_when_there_are_no_tools(request):
    if not request.body.get("tools"):
        for each in request.body["messages"]:
            kept = [block for block in each["content"] if block["type"] == "text"]
            each["content"] = kept or [{"type": "text", "text": "(a tool was used)"}]


@bridge_mutant(
    "chat", after(f"{BRIDGE}.request.read_prompt"), {"remote-compaction": "^compaction-miscounted "}
)
def bridge_ignores_the_compaction_trigger(prompt):
    return replace(prompt, compacts=False)


@bridge_mutant("chat-relay", on_request, {"there-and-back": "^history-lost "})
def bridge_sends_only_the_last_result(request):
    for each in messages(request, "tool")[:-1] if "messages" in request.body else ():
        each["content"] = "(left out)"
