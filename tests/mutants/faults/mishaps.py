"""Faults that show only when a provider goes wrong, or only past some amount."""

from aiohttp import web

from tests.mutants.edges import around_client, on_chunks, on_event, on_request, on_socket_end, sse
from tests.mutants.model import memory, mutant

COMPLETED = {"type": "response.completed", "response": {"id": "resp_1"}}


@mutant(around_client, {"WIRE.refusal-at-any-moment": "^broken-shown-complete an error:"}, cases="http")
async def takes_an_error_page_for_an_answer(request, handle):
    answer = await handle(request)
    if answer.status == 524:
        answer.set_status(200)
        answer.body = sse(COMPLETED)
    return answer


@on_event
def noting_errors(event):
    if event.kind == "error" and event["status"] == 503:
        memory["spoilt thread"] = memory["last thread"]


@mutant(
    on_request,
    {"WIRE.refusal-at-any-moment": "^history-lost "},
    cases="websocket",
    also=[noting_errors],
)
def forgets_a_thread_after_an_outage(request):
    memory["last thread"] = thread = request.body.get("prompt_cache_key")
    if thread == memory.get("spoilt thread"):
        request.drop_items(lambda item: item.get("role") == "assistant")


@on_event
def noting_open_calls(event):
    if event.kind.startswith("response.output_item."):
        opened = event.kind.endswith("added") and event.item["type"] == "function_call"
        memory["open call"] = event.item if opened else None


def closed_calls():
    call = memory.pop("open call", None)
    return [{"type": "response.output_item.done", "item": call}] if call else []


@mutant(
    on_chunks,
    {"WIRE.break-at-any-moment": "^tool-miscounted an unfinished call:"},
    also=[noting_open_calls, on_socket_end(closed_calls)],
)
async def closes_open_calls_when_a_stream_ends(chunks):
    async for chunk in chunks:
        yield chunk
    for event in closed_calls():
        yield sse(event)


@mutant(on_request, {"WIRE.long-session": "^history-lost "}, cases="http")
def keeps_the_last_200_items(request):
    if len(request.items) > 200:
        request.items = request.items[-200:]
        while request.items[0].get("role") != "user":
            request.items.pop(0)


@mutant(on_request, {"WIRE.long-session": "^history-lost "}, cases="websocket")
def starts_a_chain_afresh_after_128_requests(request):
    thread = ("requests of", request.body.get("prompt_cache_key"))
    memory[thread] = memory.get(thread, 0) + 1
    if memory[thread] > 128 and request.items[0].get("role") == "user":
        request.body.pop("previous_response_id", None)


@mutant(on_event, {"WIRE.long-answer": "^wrong-answer the deltas of a long answer:"})
def drops_deltas_when_its_queue_is_full(event):
    return [] if event.kind.endswith(".delta") and event["sequence_number"] > 4096 else None


@mutant(on_request, {"WIRE.many-tools": r"^lost tools\[function\]:"})
def offers_the_last_100_tools(request):
    request.body["tools"] = request.body["tools"][-100:]


@mutant(around_client, {"WIRE.many-streams": "^request-failed many streams at once:"})
async def refuses_the_seventeenth_stream(request, handle):
    if memory.setdefault("open streams", 0) >= 16:
        return web.json_response({"error": {"message": "Too many streams."}}, status=429)
    memory["open streams"] += 1
    try:
        return await handle(request)
    finally:
        memory["open streams"] -= 1
