"""Faults that lose or change a part of a request."""

import uuid

from codex_compat_reference.gateway.errors import Refusal
from tests.mutants.edges import client_request, on_request, on_request_headers
from tests.mutants.model import memory, mutant


@mutant(
    on_request,
    dict.fromkeys(("WIRE.request-fields", "WIRE.codex-request-intact"), "^lost service_tier:"),
)
def allows_only_the_fields_that_it_knows(request):
    request.body.pop("service_tier", None)
    request.body["reasoning"].pop("effort", None)


@mutant(
    on_request,
    dict.fromkeys(("WIRE.later-request-fields", "WIRE.codex-request-intact"), "^lost text:"),
    cases="websocket",
)
def drops_the_settings_of_chained_frames(request):
    if "previous_response_id" in request.body:
        request.body.get("reasoning", {}).pop("effort", None)
        request.body.pop("text", None)


@mutant(on_request, {"WIRE.chosen-model-answers": "^changed model:"})
def pins_the_model(request):
    request.body["model"] = "gpt-6.1-sol"


@mutant(on_request, {"WIRE.request-fields": "^added truncation:"})
def lets_the_service_truncate(request):
    request.body["truncation"] = "auto"


@mutant(on_request, {"WIRE.client-metadata": "^lost client_metadata.x-codex-turn-state:"})
def drops_client_metadata(request):
    request.body.pop("client_metadata", None)


@mutant(on_request, {"WIRE.tool-definitions": r"^lost tools\[function\]:"})
def drops_namespace_tools(request):
    if tools := request.body.get("tools"):
        tools[:] = [tool for tool in tools if tool["type"] != "namespace"]


@mutant(on_request, {"WIRE.tool-definitions": r"^lost tools\[web_search\].external_web_access:"})
def drops_search_options(request):
    if tools := request.body.get("tools"):
        tools[:] = [{"type": "web_search"} if tool["type"] == "web_search" else tool for tool in tools]


@mutant(on_request, {"WIRE.tools-as-input-items": r"^lost tools\[custom\]:"})
def drops_additional_tools(request):
    request.drop_items(lambda item: item.get("type") == "additional_tools")


@mutant(on_request, {"WIRE.input-items": r"^lost input\[function_call\].namespace:"})
def drops_the_namespace_of_replayed_calls(request):
    for item in request.items:
        item.pop("namespace", None)


@mutant(
    on_request,
    dict.fromkeys(
        ("WIRE.content-parts", "WIRE.uploaded-files"),
        r"^lost input\[user message\].content\[input_image\].detail:",
    ),
)
def drops_image_detail(request):
    for item in request.items:
        if isinstance(item.get("content"), list):
            for part in item["content"]:
                part.pop("detail", None)


@mutant(on_request, {"WIRE.long-history": "^history-lost the items of a long history"})
def trims_long_histories(request):
    request.items = request.items[-300:]


@mutant(
    on_request,
    dict.fromkeys(
        ("WIRE.large-request", "WIRE.request-too-large-for-a-frame"), "^request-failed a large request:"
    ),
)
def limits_requests_to_4_mb(request):
    if len(request.raw) > 4 * 2**20:
        raise Refusal("request_too_large", "Too large.", 413)


@mutant(on_request, {"WIRE.cache-key-is-stable": "^lost prompt_cache_key:"})
def gives_each_request_its_own_cache_key(request):
    request.body["prompt_cache_key"] = uuid.uuid4().hex


@mutant(
    on_request_headers,
    dict.fromkeys(
        ("WIRE.zstd-from-codex", "WIRE.zstd-large-request", "WIRE.zstd-compact-endpoint"),
        "^refused-by-provider invalid_json:",
    ),
)
def keeps_the_encoding_header_of_a_decoded_body(headers, provider):
    if (client := client_request.get()) is not None and "Content-Encoding" in client.headers:
        headers["Content-Encoding"] = client.headers["Content-Encoding"]


@mutant(on_request, {"WIRE.output-items": r"^lost output\[function_call\].namespace:"})
def flattens_tools_on_the_way_out_only(request):
    if tools := request.body.get("tools"):
        inner = [
            {**tool, "name": f"{space['name']}__{tool['name']}"}
            for space in tools
            for tool in space.get("tools", [])
        ]
        tools[:] = inner + [tool for tool in tools if tool["type"] != "namespace"]


@mutant(on_request, {"WIRE.later-request-fields": "^lost reasoning.summary:"}, cases="http")
def keeps_the_reasoning_settings_of_the_first_request(request):
    request.body["reasoning"] = memory.setdefault("first reasoning", request.body.get("reasoning"))
