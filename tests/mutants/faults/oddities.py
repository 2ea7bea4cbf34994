"""Clean-ups and guards that take something rare for something wrong."""

import re

from aiohttp import web

from codex_compat_reference.gateway.errors import Refusal
from tests.mutants.edges import around_client, around_provider, on_error, on_event, on_request
from tests.mutants.model import SHORT_DEADLINE, memory, mutant

ITEM_DONE = "response.output_item.done"


@mutant(on_request, {"WIRE.result-without-call": "^history-lost a result without a call:"})
def drops_results_that_answer_no_call(request):
    request.drop_items(lambda item: item.get("type") == "function_call_output" and not item.get("call_id"))


@mutant(on_request, {"WIRE.untidy-history": r"^changed input\[function_call_output\]"})
def folds_repeated_lines_of_a_log(request):
    for item in request.items_of("function_call_output"):
        if isinstance(item["output"], str):
            item["output"] = "\n".join(dict.fromkeys(item["output"].split("\n")))


@mutant(on_request, {"WIRE.untidy-history": r"^changed input\[custom_tool_call_output\]"})
def shortens_long_results_of_code_mode(request):
    for item in request.items_of("custom_tool_call_output"):
        for part in item["output"] if isinstance(item["output"], list) else ():
            part["text"] = part["text"][:4000]


@mutant(around_client, {"WIRE.every-codex-app": "^(request-failed|websocket-abandoned) .*403"})
async def knows_only_lower_case_codex(request, handle):
    if request.headers.get("originator", "").startswith("Codex"):
        return web.json_response({"error": {"message": "Only Codex may call."}}, status=403)
    return await handle(request)


@mutant(on_request, {"WIRE.model-names-are-exact": "^changed model:"})
def takes_the_end_of_a_name_for_an_effort(request):
    request.body["model"] = request.body["model"].removesuffix("-max")


@mutant(on_request, {"WIRE.warm-up-of-resumed-thread": "^history-lost"})
def takes_a_compacted_history_for_the_whole_input(request):
    if request.items_of("compaction") or b"What happened so far" in request.raw:
        request.body.pop("previous_response_id", None)
        request.drop_items(lambda item: item.get("role") == "developer")


@mutant(on_event, {"WIRE.repeated-call-runs-again": "^tool-miscounted"})
def suppresses_a_call_that_it_has_seen(event):
    if event.kind == ITEM_DONE and event.item["type"] == "function_call":
        seen = memory.setdefault("calls", set())
        if event.item["arguments"] in seen:
            return []
        seen.add(event.item["arguments"])
    return None


@mutant(on_event, {"WIRE.silent-ending": "^request-failed"})
def takes_an_empty_response_for_a_failure(event):
    if event.kind.endswith(("output_text.delta", "arguments.delta")):
        memory["content"] = True
    if event.kind == "response.completed" and not memory.pop("content", False):
        return [{"type": "response.failed", "response": {"error": {"code": "empty_response"}}}]
    return None


@mutant(on_event, {"WIRE.calls-in-any-form": r"^changed output\[function_call\].arguments"})
def gathers_all_arguments_in_one_buffer(event):
    if event.kind == "response.function_call_arguments.delta":
        memory["arguments"] = memory.get("arguments", "") + event["delta"]
    if event.kind == ITEM_DONE and event.item["type"] == "function_call":
        event.item["arguments"] = memory.pop("arguments", "{}")


@mutant(on_event, {"WIRE.searched-answer": r"^changed output\[assistant message\]"})
def strips_think_tags(event):
    if event.kind == ITEM_DONE and event.item["type"] == "message":
        for part in event.item["content"]:
            part["text"] = re.sub("<think>.*</think>", "", part["text"])


@mutant(on_event, {"WIRE.large-image": "^wrong-answer a large event:"})
def skips_events_over_10_mb(event):
    return [] if len(event.raw) > 10 * 2**20 else None


@mutant(on_event, {"WIRE.output-items": r"^lost output\[function_call\].encrypted_function_args"})
def omits_an_empty_list_of_encrypted_arguments(event):
    if event.item.get("encrypted_function_args") == []:
        del event.item["encrypted_function_args"]


@mutant(
    around_provider,
    {
        "WIRE.refused-upgrade-recovers": "^websocket-abandoned upgrades got 400:",
        "WIRE.passing-404-is-retryable": "^request-failed",
    },
    also=[on_error(lambda reply: memory.update(rested=True) if reply.status == 404 else None)],
)
async def rests_the_provider_after_a_404(request, send):
    if memory.get("rested"):
        raise Refusal("no_provider", "No provider is available.")
    reply = await send(request)
    if reply.status == 404:
        memory["rested"] = True
    return reply


@mutant(
    on_request, {"WIRE.threads-of-one-session": "^(request-failed|hang|wrong-answer)"}, profile=SHORT_DEADLINE
)
def gives_a_session_to_its_first_thread(request):
    thread = request.body.get("client_metadata", {}).get("thread_id")
    if memory.setdefault(("session", request.body.get("prompt_cache_key")), thread) != thread:
        raise Refusal("session_busy", "This session has another conversation.")
