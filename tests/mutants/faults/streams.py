"""Faults in streaming: holding back, cutting up, ending and cancelling."""

import asyncio
import json
from contextlib import suppress

from aiohttp import ClientError, ClientWebSocketResponse, web

from tests.mutants.edges import (
    around_client,
    around_provider,
    on_chunks,
    on_event,
    on_request,
    on_socket_end,
    sse,
    wrapping_aiohttp,
)
from tests.mutants.model import PUBLIC_API, SHORT_DEADLINE, memory, mutant

COMPLETED = {"type": "response.completed", "response": {"id": "resp_1"}}


@mutant(
    on_event,
    {"WIRE.stream-is-not-buffered": "^stream-buffered text:"},
    profile=SHORT_DEADLINE,
)
def buffers_the_stream(event):
    memory.setdefault("buffer", []).append(event)
    return memory.pop("buffer") if event.kind == "response.completed" else []


@mutant(
    on_event,
    {"WIRE.reasoning-is-not-buffered": "^stream-buffered reasoning:"},
    profile=SHORT_DEADLINE,
)
def holds_reasoning_until_the_answer_begins(event):
    memory.setdefault("held reasoning", []).append(event)
    return [] if "reasoning" in event.kind else memory.pop("held reasoning")


@mutant(on_chunks, {"WIRE.split-character": "^wrong-answer non-ASCII text:"}, cases="http")
async def decodes_each_chunk_by_itself(chunks):
    async for chunk in chunks:
        yield chunk.decode(errors="replace").encode()


@mutant(on_event, {"WIRE.chunks-split-anywhere": "^wrong-answer non-ASCII text:"})
def splits_lines_as_python_does(event):
    return [] if len(event.raw.decode().splitlines()) > 1 else None


@mutant(on_event, {"WIRE.large-event": "^wrong-answer a large event:"})
def skips_events_over_1_mb(event):
    return [] if len(event.raw) > 2**20 and event.kind != "response.completed" else None


@mutant(
    on_chunks,
    {"WIRE.legal-streams-are-accepted": "^request-failed a stream with no space after data:"},
    cases="http",
)
async def reads_only_data_lines_with_a_space(chunks):
    async for chunk in chunks:
        yield chunk.replace(b"data:{", b"other:{")


@mutant(
    on_event,
    {"WIRE.legal-streams-are-accepted": "^request-failed a stream with an empty output"},
    # The subscription backend's final response is always empty, so no turn at all would work.
    profile=PUBLIC_API,
)
def takes_items_only_from_the_final_response(event):
    done = "response.output_item.done"
    items = [{"type": done, "item": item} for item in event.response.get("output", [])]
    return [] if event.kind == done else [*items, event]


@mutant(
    on_chunks,
    {"WIRE.completion-is-not-held-back": "^hang (while the provider is answering|after the gateway left)"},
    cases="http",
    profile=SHORT_DEADLINE,
)
async def holds_the_last_event_until_the_stream_closes(chunks):
    async for chunk in chunks:
        rest = [later async for later in chunks] if b"response.completed" in chunk else []
        yield b"".join([chunk, *rest])


@mutant(
    on_chunks,
    dict.fromkeys(
        (
            "WIRE.cut-stream-is-not-complete",
            "WIRE.stream-cut-between-items-is-not-complete",
            "WIRE.reset-stream-is-not-complete",
        ),
        "^broken-shown-complete a stream that stops early:",
    ),
    also=[on_socket_end(lambda: [COMPLETED])],
)
async def completes_every_stream_that_ends(chunks):
    seen = b""
    with suppress(ClientError):
        async for chunk in chunks:
            seen += chunk
            yield chunk
    if b"response.completed" not in seen:
        yield sse(COMPLETED)


@mutant(
    on_event,
    {
        "WIRE.failed-stream-is-not-complete": "^broken-shown-complete response.failed:",
        "WIRE.incomplete-stream-is-not-complete": "^broken-shown-complete response.incomplete:",
    },
)
def reports_every_ending_as_completed(event):
    if event.kind in ("response.failed", "response.incomplete"):
        event["type"] = "response.completed"


@around_provider
def remembering_the_call(request, send):
    if request.method == "POST":
        memory["call again"] = lambda: send(request)
    return send(request)


@mutant(
    on_chunks,
    {"WIRE.retry-never-duplicates-output": "^wrong-answer two attempts:"},
    cases="http",
    also=[remembering_the_call],
)
async def retries_after_output_has_gone_out(chunks):
    try:
        async for chunk in chunks:
            yield chunk
    except ClientError:
        yield await (await memory["call again"]()).read()


@wrapping_aiohttp(web.StreamResponse, "write")
async def writing_to_nobody(write, answer, data):
    with suppress(OSError):
        await write(answer, data)


@wrapping_aiohttp(ClientWebSocketResponse, "close")
async def leaving_sockets_open(close, socket, **options):
    # The garbage collector would close it.
    memory.setdefault("open sockets", []).append(socket)


@mutant(
    around_client,
    {
        "WIRE.leaving-cancels-upstream": "^not-cancelled in mid-stream:",
        "WIRE.leaving-cancels-stalled-upstream": "^not-cancelled in mid-stream:",
        "WIRE.leaving-cancels-unanswered-request": "^not-cancelled before the first byte:",
    },
    also=[writing_to_nobody, leaving_sockets_open],
    profile=SHORT_DEADLINE,
)
def carries_on_after_the_client_has_left(request, handle):
    return asyncio.shield(handle(request))


@mutant(on_event, {"WIRE.turn-after-interrupt": "^wrong-answer "})
def hands_an_unfinished_answer_to_the_next_turn(event):
    if event.kind == "response.output_text.delta":
        memory["unfinished"] = memory.get("unfinished", "") + event["delta"]
    if event.kind.endswith("item.done") and event.item["type"] == "message":
        event.item["content"][0]["text"] = memory.pop("unfinished")


@mutant(
    on_event,
    {"WIRE.completion-is-not-held-back": "^hang (while the provider is answering|after the gateway left)"},
    cases="websocket",
    profile=SHORT_DEADLINE,
)
def holds_the_last_event_until_another_comes(event):
    held = memory.pop("last event", [])
    if event.kind == "response.completed":
        memory["last event"] = [event]
        return held
    return [*held, event]


@mutant(on_event, {"WIRE.split-character": "^wrong-answer non-ASCII text:"}, cases="websocket")
def decodes_events_as_latin_1(event):
    return [json.loads(event.raw.decode("latin-1"))]


@mutant(
    around_provider,
    {"WIRE.unlabelled-stream-is-not-buffered": "^stream-buffered a stream with no Content-Type:"},
    profile=SHORT_DEADLINE,
)
async def streams_only_what_is_labelled(request, send):
    reply = await send(request)
    if "Content-Type" not in reply.headers and reply.status == 200:
        await reply.content.wait_eof()
    return reply


@mutant(on_event, {"WIRE.talk-of-errors-is-no-error": "^request-failed"})
def searches_the_stream_for_error_codes(event):
    if b"server_is_overloaded" in event.raw:
        return [{"type": "response.failed", "response": {"error": {"code": "server_is_overloaded"}}}]
    return None


def note_unrepeated_output(event):
    if event.kind == "response.completed" and not event.response.get("output"):
        memory["output unrepeated"] = True


@mutant(
    on_request,
    {"WIRE.history-outlasts-empty-output": "^history-"},
    also=[on_event(note_unrepeated_output)],
    profile=PUBLIC_API,
)
def remembers_only_the_final_output(request):
    if memory.get("output unrepeated") and b"ASK-2" in request.raw:
        request.body.pop("previous_response_id", None)
        request.body["input"] = [item for item in request.body["input"] if item.get("role") == "user"]
