"""Faults whose reports the tests read."""

from codex_compat_reference.gateway.errors import Refusal
from tests.mutants.edges import on_request
from tests.mutants.model import mutant

NOTE = "[the tool's output was left out]"


@mutant(on_request, {})
def replaces_tool_output_with_a_note(request):
    for item in request.items:
        if item.get("type", "").endswith("call_output"):
            item["output"] = NOTE


@mutant(on_request, {})
def drops_the_service_tier(request):
    request.body.pop("service_tier", None)


@mutant(on_request, {})
def fails_on_a_service_tier(request):
    if "service_tier" in request.body:
        raise Refusal("server_error", "No tiers.", 500)
