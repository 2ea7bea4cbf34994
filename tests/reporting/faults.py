"""Faults whose reports the tests read."""

from aiohttp import web

from tests.mutants.edges import on_request, wrap_method
from tests.mutants.model import Mutant, mutant

NOTE = "[the tool's output was left out]"


@mutant(on_request, {})
def replaces_tool_output_with_a_note(request):
    for item in request.items:
        if item.get("type", "").endswith("call_output"):
            item["output"] = NOTE


@mutant(on_request, {})
def drops_the_service_tier(request):
    request.body.pop("service_tier", None)


def _set_status_500():
    def prepare(original, answer, request):
        if not answer.prepared and answer.content_type == "text/event-stream":
            answer.set_status(500)
        return original(answer, request)

    wrap_method(web.StreamResponse, "prepare", prepare)


streams_with_status_500 = Mutant("streams_with_status_500", __name__, [_set_status_500], {})
