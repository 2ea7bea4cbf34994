"""Faults in passing on a provider's errors."""

from aiohttp import web

from codex_compat_reference.gateway.errors import Refusal
from tests.mutants.edges import around_client, on_error, on_event, on_request, on_response_headers
from tests.mutants.model import memory, mutant


@mutant(
    on_event,
    {
        "WIRE.overflow-is-recognised": r"^changed error\[context_length_exceeded\]:",
        "WIRE.quota-is-recognised": r"^changed error\[insufficient_quota\]:",
        "WIRE.overload-is-recognised": r"^changed error\[server_is_overloaded\]:",
        "WIRE.failure-codes-survive": r"^changed error\[invalid_prompt\]:",
    },
)
def gives_every_failure_one_code(event):
    if event.kind == "response.failed":
        event.response["error"]["code"] = "upstream_error"


@mutant(
    on_error,
    {
        "WIRE.usage-limit-is-recognised": r"^changed error\[usage_limit_reached\]:",
        "WIRE.bad-request-is-final": r"^changed error\[400\]:",
        "WIRE.refusal-code-survives": r"^changed error\[cyber_policy\]:",
    },
)
def wraps_every_refusal_in_a_502(reply):
    reply.status, reply.error = 502, {"message": "Upstream error.", "code": "502"}


@mutant(
    on_event,
    {"WIRE.retry-after-survives": r"^changed error\[429\]:"},
    also=[on_response_headers(lambda headers: headers.popall("Retry-After", None))],
)
def drops_retry_after(event):
    if event.kind == "error":
        event.pop("headers", None)


@mutant(on_error, {"WIRE.usage-limit-is-recognised": r"^lost error\[usage_limit_reached\].resets_at:"})
def drops_the_time_at_which_a_limit_resets(reply):
    reply.error.pop("resets_at", None)


@mutant(on_event, {"WIRE.error-event-is-explained": r"^lost events\[error\]:"})
def swallows_error_events(event):
    return [{"type": "response.failed", "response": {}}] if event.kind == "error" else None


@mutant(
    on_error,
    {
        "WIRE.server-error-is-retryable": "^request-failed a turn gets status 400 after the provider's refusal:",
        "WIRE.outage-is-retryable": r"^changed error\[502\]:",
    },
)
def reports_a_server_error_as_a_bad_request(reply):
    if reply.status >= 500:
        reply.status = 400


@mutant(
    on_event,
    {
        "WIRE.rate-limit-is-retryable": "^request-failed a turn gets response.failed after the provider's stream broke:"
    },
)
def makes_a_rate_limit_final(event):
    if event.kind == "response.failed":
        event.response["error"]["code"] = "insufficient_quota"


@mutant(around_client, {"WIRE.rejected-key-is-visible": "^lost error:"}, cases="http")
async def answers_a_rejected_key_with_an_empty_stream(request, handle):
    answer = await handle(request)
    return web.Response(content_type="text/event-stream") if answer.status == 401 else answer


@mutant(
    on_request,
    {"WIRE.turn-after-error": "^request-failed a turn gets status 400 before the provider is asked:"},
)
def blocks_a_thread_after_one_refusal(request):
    blocked, thread = memory.setdefault("blocked", set()), request.body.get("prompt_cache_key")
    if thread in blocked:
        raise Refusal("blocked", "This thread has failed before.")
    if b"ASK-2" in request.raw:
        blocked.add(thread)


@mutant(on_event, {"WIRE.rejected-key-is-visible": "^broken-shown-complete an error:"}, cases="websocket")
def answers_a_rejected_key_with_an_empty_response(event):
    empty = {"type": "response.completed", "response": {"id": "resp_1", "output": []}}
    return [empty] if event.get("status") == 401 else None


def knows_only_status(event):
    if event.kind == "error" and event.pop("status_code", None):
        event["status"] = 502


@mutant(on_error, {"WIRE.other-refusal-forms": r"^changed error\[400\]:"}, also=[on_event(knows_only_status)])
def knows_one_form_of_refusal(reply):
    if not reply.error:
        reply.status = 502


@mutant(on_event, {"WIRE.failure-after-error-event": r"^changed error\[context_length_exceeded\]:"})
def takes_an_error_event_for_the_end(event):
    if event.kind == "error":
        error = {"code": "stream_incomplete", "message": "The stream ended early."}
        return [{"type": "response.failed", "response": {"error": error}}]
    return [] if event.kind == "response.failed" else None
