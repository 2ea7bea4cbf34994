"""Controls: changes to the reference that must fail nothing."""

from functools import partial

from aiohttp import web

from tests.mutants import edges
from tests.mutants.insides import wrap_method
from tests.mutants.model import mutant


async def unchanged(chunks):
    async for chunk in chunks:
        yield chunk


@mutant(
    edges.on_request,
    {},
    also=[
        edges.on_event(lambda event: None),
        edges.on_error(lambda reply: None),
        edges.on_request_headers(lambda headers, provider: None),
        edges.on_response_headers(lambda headers: None),
        edges.on_chunks(unchanged),
        edges.on_socket_end(list),
        edges.around_dialling(lambda dial: dial()),
    ],
)
def changes_nothing(request):
    pass


@mutant(lambda fault: partial(wrap_method, web.WebSocketResponse, "__init__", fault), {})
def closes_large_frames(create, socket, **options):
    """aiohttp closes with 1009 past this size, which is its default."""
    create(socket, **options | {"max_msg_size": 4 * 2**20})


@edges.on_request_headers
def _without_thread_headers(headers, provider):
    for name in ("thread-id", "x-openai-subagent"):
        headers.pop(name, None)


@mutant(edges.on_request, {}, also=[_without_thread_headers])
def hides_threads(request):
    """As gateways do that rebuild each request."""
    request.body.pop("client_metadata", None)
    for message in request.items_of("agent_message"):
        message["content"].append({"type": "input_text", "text": "Reply to the sender."})


@mutant(edges.on_request, {})
def empties_replayed_reasoning_summaries(request):
    """Nothing shows that it harms: the model reads the sealed reasoning."""
    for item in request.items_of("reasoning"):
        item["summary"] = []
