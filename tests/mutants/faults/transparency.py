"""Faults that only a comparison of both hops, an unusual value or an awkward provider shows."""

import asyncio
import json
import uuid

from aiohttp import ClientWebSocketResponse, WSMsgType

from tests.mutants.edges import (
    on_error,
    on_event,
    on_request,
    on_request_headers,
    on_response_headers,
    on_socket_end,
    wrapping_aiohttp,
)
from tests.mutants.model import SHORT_DEADLINE, mutant


def transparency(reason):
    return {"WIRE.transparency": reason}


@mutant(on_request_headers, transparency("^lost request-headers.session-id:"))
def drops_the_session_header(headers, provider):
    headers.popall("session-id", None)


@mutant(on_request_headers, transparency("^changed request-headers.user-agent:"), cases="scripted")
def sends_its_own_user_agent(headers, provider):
    headers["User-Agent"] = "gateway/1.0"


@mutant(
    on_response_headers, transparency("^renamed (handshake-)?headers.openai-model:"), cases="scripted:http"
)
def prefixes_response_headers(headers):
    if "openai-model" in headers:
        headers["x-upstream-openai-model"] = headers.pop("openai-model")


@mutant(on_response_headers, transparency("^lost handshake-headers.x-reasoning-included:"), cases="websocket")
def drops_a_handshake_header(headers):
    headers.popall("x-reasoning-included", None)


@mutant(on_request, transparency(r"^changed prefix\[instructions\]:"), cases="scripted")
def stamps_the_instructions(request):
    request.body["instructions"] = f"Request {uuid.uuid4()}.\n{request.body.get('instructions', '')}"


@mutant(on_request, transparency(r"^added input\[last user message\]:"), cases="scripted:http")
def nudges_the_model_after_a_tool_result(request):
    if request.items and request.items[-1].get("type") == "function_call_output":
        request.items.append({"role": "user", "content": "Go on."})


@mutant(on_request, transparency(r"^lost tools\["), cases="scripted:http")
def compacts_without_tools(request):
    if request.items_of("compaction_trigger"):
        request.body.pop("tools", None)


@mutant(on_event, transparency(r"^lost events\[response.reasoning_summary_part.added\]:"), cases="scripted")
def drops_the_breaks_between_reasoning_sections(event):
    return [] if event.kind == "response.reasoning_summary_part.added" else None


@mutant(on_request, {"WIRE.field-values": "^lost service_tier:"})
def keeps_only_the_priority_tier(request):
    if request.body.get("service_tier") != "priority":
        request.body.pop("service_tier", None)


@mutant(on_request, {"WIRE.schemas-are-exact": "^moved text.format.schema.properties:"})
def sorts_keys_like_go(request):
    request.body.update(json.loads(json.dumps(request.body, sort_keys=True)))


@mutant(on_request, {"WIRE.schemas-are-exact": "^changed text.format.schema.enum:"}, cases="http")
def reads_numbers_like_javascript(request):
    request.body.update(json.loads(json.dumps(request.body), parse_int=lambda digits: int(float(digits))))


@mutant(on_request, {"WIRE.later-items": r"^lost input\[web_search_call\]:"})
def drops_searches_after_a_compaction(request):
    if request.items_of("compaction"):
        request.drop_items(lambda item: item.get("type") == "web_search_call")


@mutant(on_event, {"WIRE.stream-errors-keep-their-meaning": r"^changed error\[bio_policy\]:"})
def knows_only_the_older_failure_codes(event):
    if event.kind == "response.failed" and event.response["error"]["code"] == "bio_policy":
        event.response["error"]["code"] = "server_error"


@mutant(on_error, {"WIRE.refusals-keep-their-meaning": r"^changed error\[server_is_overloaded\]:"})
def turns_a_503_into_a_502(reply):
    if reply.status == 503:
        reply.status = 502


@mutant(
    wrapping_aiohttp(ClientWebSocketResponse, "send_frame"),
    {"WIRE.pings-are-answered": r"^lost frames\[ping\]:"},
    profile=SHORT_DEADLINE,
)
def never_pongs(send, socket, payload, kind):
    return asyncio.sleep(0) if kind is WSMsgType.PONG else send(socket, payload, kind)


@mutant(on_socket_end, {"WIRE.closed-socket-recovers": "^request-failed "})
def reports_a_close_as_a_bad_request():
    return [{"type": "error", "status": 400, "error": {"message": "The provider closed the socket."}}]
