"""A control: every place at the edges, with nothing wrong in it."""

from tests.mutants import edges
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
