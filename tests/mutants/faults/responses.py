"""Faults that lose or change a part of a response."""

from aiohttp import web

from tests.mutants.edges import around_client, on_event, on_response_headers
from tests.mutants.model import mutant

USABLE_RECORD = {
    "slug": "m",
    "display_name": "M",
    "supported_reasoning_levels": [],
    "shell_type": "unified_exec",
    "visibility": "list",
    "supported_in_api": True,
    "priority": 1,
    "support_verbosity": True,
    "truncation_policy": {"mode": "tokens", "limit": 1},
    "experimental_supported_tools": [],
}


@mutant(on_event, {"WIRE.output-items": r"^lost output\[function_call\].namespace:"})
def flattens_namespaced_calls(event):
    if "namespace" in event.item:
        event.item["name"] = f"{event.item.pop('namespace')}__{event.item['name']}"


@mutant(on_event, {"WIRE.output-ids-are-valid": r"^ids-invalid output\[function_call\].call_id is too long:"})
def lengthens_call_ids(event):
    if "call_id" in event.item:
        event.item["call_id"] += "x" * 70


@mutant(
    on_event,
    {
        "WIRE.ids-work-without-gateway": "^ids-invalid ",
        "WIRE.output-ids-are-valid": r"^ids-invalid output\[message\].id does not start with msg:",
    },
)
def mints_message_ids_with_the_response_prefix(event):
    if event.item.get("type") == "message":
        event.item["id"] = "resp_" + event.item["id"]


@mutant(on_event, {"WIRE.deltas-add-up": r"^lost events\[response.reasoning_summary_text.delta\]:"})
def drops_reasoning_deltas(event):
    return [] if event.kind == "response.reasoning_summary_text.delta" else None


@mutant(on_event, {"WIRE.event-order": "^stream-disordered a delta with no open item:"})
def leaves_items_unopened(event):
    return [] if event.kind == "response.output_item.added" else None


@mutant(on_event, {"WIRE.event-order": "^stream-disordered an item never closed:"})
def never_closes_reasoning(event):
    return [] if event.kind.endswith("item.done") and event.item["type"] == "reasoning" else None


@mutant(on_event, {"TR05.automatic-compaction": "^compaction-miscounted ", "WIRE.usage": "^lost usage:"})
def drops_usage(event):
    event.response.pop("usage", None)


@mutant(on_event, {"WIRE.usage": "^lost usage.input_tokens_details:"})
def drops_cached_token_counts(event):
    if usage := event.response.get("usage"):
        usage.pop("input_tokens_details", None)


@mutant(
    on_event,
    {"WIRE.sparse-usage-is-readable": "^(lost usage:|request-failed )"},
)
def fills_usage_with_empty_details(event):
    if usage := event.response.get("usage"):
        usage.setdefault("input_tokens_details", {})


@mutant(on_event, {"WIRE.unfinished-turn-goes-on": "^wrong-answer "})
def drops_end_turn(event):
    event.response.pop("end_turn", None)


@on_response_headers
def without_codex_headers(headers):
    for name in [name for name in headers if name.lower().startswith(("x-", "openai-"))]:
        headers.popall(name, None)


@mutant(
    on_event,
    {
        "WIRE.rate-limits-reach-codex": r"^lost (events\[codex.rate_limits|headers.x-codex-primary)",
        "WIRE.turn-state-returns": "^lost headers.x-codex-turn-state:",
        "WIRE.response-headers": "^lost headers.openai-model:",
        "WIRE.metadata-events": r"^lost events\[response.metadata\]:",
    },
    also=[without_codex_headers],
)
def drops_codex_response_headers_and_events(event):
    return [] if event.kind in ("codex.rate_limits", "response.metadata") else None


async def with_catalog(record, request, handle):
    if request.path.endswith("/models"):
        return web.json_response({"models": [record]})
    return await handle(request)


@mutant(around_client, {"WIRE.served-catalog-is-usable": "^catalog-unusable "})
def serves_a_record_without_instructions(request, handle):
    return with_catalog(USABLE_RECORD, request, handle)


@mutant(around_client, {"WIRE.served-catalog-is-usable": "^instructions-empty "})
def serves_a_record_with_empty_instructions(request, handle):
    return with_catalog({**USABLE_RECORD, "base_instructions": ""}, request, handle)


@mutant(around_client, {"WIRE.served-catalog-is-usable": "^catalog-unusable .*serves neither"})
async def serves_the_public_apis_list_of_models(request, handle):
    if request.path.endswith("/models"):
        return web.json_response({"object": "list", "data": [{"id": "gpt-6.1-sol"}]})
    return await handle(request)
