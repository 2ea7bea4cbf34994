"""Faults that show when the user steers or interrupts, and after many bad endings."""

import asyncio
from dataclasses import replace

from aiohttp import web

from tests.mutants.edges import around_client, on_chunks, on_event, on_request
from tests.mutants.insides import wrapping
from tests.mutants.model import SHORT_DEADLINE, memory, mutant

SENDING_ASIDE = wrapping("gateway.links.Link.send_aside")


@mutant(SENDING_ASIDE, {"WIRE.steering": "^steering-ignored"}, cases="websocket", profile=SHORT_DEADLINE)
async def swallows_the_interrupt_frame(send, link, frame, kind):
    pass


@mutant(SENDING_ASIDE, {"WIRE.steering": "^socket-lost steering"}, cases="websocket")
async def closes_the_socket_on_an_interrupt_frame(send, link, frame, kind):
    await link.socket.close()


@mutant(
    on_event,
    {"WIRE.steering": "^premise stream-buffered text:"},
    cases="scripted and http",
    profile=SHORT_DEADLINE,
)
def sends_no_text_that_could_be_steered(event):
    return [] if event.kind == "response.output_text.delta" else None


@mutant(
    wrapping("gateway.turn.Turn.chain"),
    {"CL02.steered-thread-follows-switch": "^history-lost"},
    also=[SENDING_ASIDE(lambda send, link, *frame: memory.update(steered=True) or send(link, *frame))],
    cases="websocket",
)
def forgets_the_finished_items_of_a_steered_response(chain, turn, response_id=None):
    kept = chain(turn, response_id)
    return replace(kept, output=[]) if kept and memory.pop("steered", False) else kept


@on_event
def keeping_the_text_so_far(event):
    if event.kind == "response.output_text.delta":
        memory["unfinished"] = memory.get("unfinished", "") + event["delta"]
    elif event.kind == "response.output_item.done":
        memory["unfinished"] = ""


@mutant(
    on_request,
    {
        "WIRE.steering": "^history-wrong",
        "CL02.steered-thread-follows-switch": "^history-wrong a discarded answer",
    },
    also=[keeping_the_text_so_far],
)
def gives_the_model_its_unfinished_answer(request):
    if text := memory.pop("unfinished", ""):
        memory["kept"] = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        }
    if "kept" in memory and b"ASK-" in request.raw and not request.items_of("compaction_trigger"):
        request.items.insert(len(request.items) - 1, memory["kept"])


@on_chunks
async def counting_streams_that_never_end(chunks):
    memory["leaked"] = memory.get("leaked", 0) + 1
    async for chunk in chunks:
        memory["leaked"] -= b'"response.completed"' in chunk
        yield chunk


@mutant(
    around_client,
    {"WIRE.wear": "^worn-out cut streams"},
    also=[counting_streams_that_never_end],
    cases="http",
    profile=SHORT_DEADLINE,
)
async def keeps_the_slot_of_a_cut_stream(request, handle):
    if memory.get("leaked", 0) >= 10:
        return web.json_response({"error": {"message": "No slot is free."}}, status=429)
    return await handle(request)


@on_event
def counting_open_responses(event):
    ended = event.kind in ("response.completed", "response.failed")
    memory["open"] = memory.get("open", 0) + (event.kind == "response.created") - ended


@mutant(
    on_request,
    {"WIRE.wear": "^worn-out"},
    also=[counting_open_responses],
    cases="websocket",
    profile=SHORT_DEADLINE,
)
async def waits_for_a_slot_that_is_never_freed(request):
    if memory.get("open", 0) >= 10 and b"ASK-2" in request.raw:
        await asyncio.Event().wait()
