"""Faults that show a credential to someone who does not own it."""

from tests.mutants.edges import client_request, on_error, on_request, on_request_headers
from tests.mutants.model import memory, mutant


@mutant(
    on_request_headers,
    {"WIRE.credentials-stay-with-owner": "^credential-leaked to a provider, in the x-original-auth header:"},
)
def forwards_the_clients_key(headers, provider):
    if (client := client_request.get()) is not None and not client.path.startswith("/control/"):
        headers["X-Original-Auth"] = client.headers.get("Authorization", "")


@mutant(on_request, {"WIRE.credentials-stay-with-owner": "^credential-leaked to a provider, in the body:"})
def sends_the_first_providers_key_along(request):
    request.body["client_metadata"]["key"] = memory.setdefault("first key", request.key)


@on_request
def remembering_the_key(request):
    memory["last key"] = request.key


@mutant(
    on_error,
    {"WIRE.credentials-stay-with-owner": "^credential-leaked to the client:"},
    also=[remembering_the_key],
)
def shows_the_providers_key_in_errors(reply):
    reply.error["message"] = reply.error.get("message", "") + memory.get("last key", "")


@mutant(
    on_request, {"WIRE.credentials-stay-with-owner": "^credential-leaked into the log:"}, cases="scripted"
)
def logs_the_providers_key(request):
    print("using", request.key, flush=True)
