"""Faults in Codex's own tools, its child threads, and the set-ups that change its requests."""

import asyncio
import json
from collections import defaultdict

from aiohttp import web

from tests.mutants.edges import around_client, on_event, on_request
from tests.mutants.insides import wrapping
from tests.mutants.model import SHORT_DEADLINE, memory, mutant


def results_in(request):
    return request.items_of("custom_tool_call_output") + request.items_of("function_call_output")


@mutant(
    around_client,
    {
        "TOOL.web-search": "^tool-broken web search",
        **dict.fromkeys(("AUTH.image-generation", "TOOL.images"), "^tool-broken image generation"),
    },
)
async def has_no_route_for_search_or_images(request, handle):
    unknown = "/alpha/" in request.path or "/images/" in request.path
    return web.Response(status=405) if unknown else await handle(request)


@mutant(around_client, {"TOOL.images": "^tool-broken editing an image"})
async def has_no_route_for_image_edits(request, handle):
    return web.Response(status=404) if request.path.endswith("/images/edits") else await handle(request)


@mutant(
    on_request, {"TOOL.view-image": "^tool-broken viewing an image", "TOOL.mcp": "^tool-broken an MCP tool"}
)
def keeps_only_the_first_part_of_a_result(request):
    for result in results_in(request):
        if isinstance(result["output"], list):
            del result["output"][1:]


@mutant(around_client, {"TOOL.sub-agent": "^socket-lost a sub-agent starts"}, cases="websocket")
async def keeps_one_socket_for_each_session(request, handle):
    if "Upgrade" in request.headers:
        older = memory.get(session := request.headers.get("session-id"))
        memory[session] = request
        if older and older.transport and "x-openai-subagent" in request.headers:
            older.transport.abort()
    return await handle(request)


@mutant(around_client, {"TOOL.sub-agent": "^child-disturbed"}, cases="http", profile=SHORT_DEADLINE)
async def serves_a_session_one_request_at_a_time(request, handle):
    async with memory.setdefault("sessions", defaultdict(asyncio.Lock))[request.headers.get("session-id")]:
        return await handle(request)


@mutant(on_event, {"TOOL.sub-agent": "^tool-broken sub-agents"}, cases="http", profile=SHORT_DEADLINE)
def misnames_the_call_that_starts_a_sub_agent(event):
    if event.item.get("name") == "spawn_agent":
        event.item["name"] = "agents_spawn_agent"


@mutant(
    around_client,
    {
        "TOOL.review": "^(request-failed|wrong-answer)",
        "TOOL.automatic-approval": "^tool-broken automatic approval",
    },
)
async def refuses_child_threads(request, handle):
    if "x-openai-subagent" in request.headers and "Upgrade" not in request.headers:
        return web.json_response({"error": {"message": "Unknown thread."}}, status=400)
    return web.Response(status=426) if "x-openai-subagent" in request.headers else await handle(request)


@mutant(
    wrapping("gateway.repairs.StandIns.model"),
    {"MO01.approval-works-on-relay": "^catalog-wrong a model that"},
)
def publishes_a_reviewer_that_nobody_answers_for(model, stand_ins, threads):
    return None


@mutant(on_request, {"WIRE.model-with-tools-in-input": "^lost tools"})
def drops_tools_that_are_input_items(request):
    request.drop_items(lambda item: item.get("type") == "additional_tools")


@mutant(on_request, {"WIRE.model-with-top-level-tools": "^lost tools"})
def takes_every_model_for_a_lite_one(request):
    request.body.pop("tools", None)


@mutant(on_request, {"WIRE.non-latin-checkout": "^changed non-Latin text"})
def reads_requests_as_latin_1(request):
    request.body = json.loads(request.raw.decode("latin-1"))


@mutant(on_request, {"WIRE.structured-output": "^lost text.format"})
def keeps_only_the_verbosity_of_text(request):
    request.body.get("text", {}).pop("format", None)


@mutant(on_request, {"WIRE.tool-definitions": r"^lost tools\[image_generation\]"})
def strips_the_image_tool(request):
    request.body["tools"] = [tool for tool in request.body["tools"] if tool["type"] != "image_generation"]
