"""Faults in carrying a compaction and its seal."""

from aiohttp import web

from tests.mutants.edges import around_client, on_event, on_request
from tests.mutants.model import memory, mutant

NEED_THEIR_SEAL = (
    "TR05.manual-compaction",
    "TR05.automatic-compaction",
    "TR05.own-seal-untouched",
    "WIRE.second-compaction",
    "WIRE.compact-endpoint",
    "WIRE.compaction-replaces-history",
)


@mutant(on_request, dict.fromkeys(NEED_THEIR_SEAL, "^history-lost compacted history:"))
def deletes_every_seal(request):
    request.drop_items(lambda item: item.get("type") == "compaction")


@mutant(on_request, {"TR05.manual-compaction": "^(compaction-miscounted |request-failed )"})
def answers_a_compaction_trigger_as_a_turn(request):
    request.drop_items(lambda item: item.get("type") == "compaction_trigger")


@mutant(on_request, {"TR05.manual-compaction": "^refused-by-provider trigger_not_last input:"})
def moves_the_trigger_off_the_end(request):
    if request.items_of("compaction_trigger"):
        request.items.append({"role": "developer", "content": "Note."})


@mutant(on_request, {"TR05.own-seal-untouched": "^changed the id of a seal:"})
def drops_the_id_of_a_seal(request):
    for item in request.items_of("compaction"):
        item.pop("id", None)


@on_event
def remembering_the_call(event):
    if event.kind.endswith("item.done") and "call_id" in event.item:
        memory["old call"] = event.item


@mutant(
    on_request,
    {"WIRE.compaction-replaces-history": "^history-wrong what a compaction replaced:"},
    also=[remembering_the_call],
)
def keeps_the_old_history_beside_a_seal(request):
    for item in request.items:
        if "output" in item:
            memory["old result"] = item
    if request.items_of("compaction") and "old result" in memory:
        request.items += [memory["old call"], memory["old result"]]


@mutant(
    on_request,
    dict.fromkeys(
        ("WIRE.compaction-sees-everything", "WIRE.compact-endpoint"),
        r"^changed input\[function_call_output\].output\[text\].text:",
    ),
)
def trims_tool_output_in_compaction_requests(request):
    if "/compact" in request.url or request.items_of("compaction_trigger"):
        for item in request.items:
            if "output" in item:
                item["output"] = item["output"][:2000]


@mutant(
    around_client,
    {"WIRE.failed-compact-endpoint-keeps-history": "^history-lost history, after a failed compaction:"},
)
async def answers_a_refused_compact_request_with_an_empty_history(request, handle):
    answer = await handle(request)
    refused = request.path.endswith("/compact") and answer.status == 400
    return web.json_response({"output": []}) if refused else answer


@mutant(
    on_request,
    {
        "WIRE.second-compaction": "^history-lost compacted history:",
        "WIRE.reasoning-returns-to-issuer": "^history-lost reasoning:",
    },
    cases="http",
)
def drops_large_seals(request):
    request.drop_items(lambda item: len(item.get("encrypted_content") or "") > 8192)


@mutant(on_request, {"WIRE.compact-endpoint": "^refused-by-provider unknown_parameter stream:"})
def adds_stream_to_the_compact_route(request):
    if "/compact" in request.url:
        request.body["stream"] = False


@on_request
def hiding_the_made_up_seal(request):
    request.drop_items(lambda item: item.get("encrypted_content") == "made-up")


@mutant(
    on_event,
    {"WIRE.failed-compaction-keeps-history": "^history-lost history, after a failed compaction:"},
    also=[hiding_the_made_up_seal],
)
def makes_up_a_compaction_when_the_provider_fails_one(event):
    if event.kind != "response.failed":
        return None
    made_up = {"type": "compaction", "encrypted_content": "made-up"}
    return [{"type": "response.output_item.done", "item": made_up}, {**event, "type": "response.completed"}]


@mutant(on_request, {"WIRE.local-compaction": "^history-lost (compacted history|input items):"})
def sends_only_the_last_message_of_a_summary_request(request):
    if b"CHECKPOINT COMPACTION" in request.raw:
        request.items = request.items[-1:]
        request.body.pop("previous_response_id", None)


@mutant(
    on_request,
    {"CL02.compact-again-after-switch": "^history-lost compacted history, after a switch:"},
    cases="websocket",
)
def compacts_only_the_last_frame(request):
    if request.items_of("compaction_trigger"):
        request.body.pop("previous_response_id", None)
