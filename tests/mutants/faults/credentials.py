"""Faults that show a credential to someone who does not own it."""

from tests.mutants.edges import client_request, on_error, on_request, on_request_headers
from tests.mutants.model import memory, mutant

CONTRACT = "WIRE.credentials-stay-with-owner"


@mutant(on_request_headers, {CONTRACT: "client key reached provider 'relay' in the x-original-auth header"})
def forwards_the_clients_key(headers, provider):
    if (client := client_request.get()) is not None and not client.path.startswith("/control/"):
        headers["X-Original-Auth"] = client.headers.get("Authorization", "")


@mutant(on_request, {CONTRACT: "key of official reached provider 'relay' in the body"})
def sends_the_first_providers_key_along(request):
    request.body["user"] = memory.setdefault("first key", request.key)


@on_request
def remembering_the_key(request):
    memory["last key"] = request.key


@mutant(on_error, {CONTRACT: "key of relay reached the client"}, also=[remembering_the_key])
def shows_the_providers_key_in_errors(reply):
    reply.error["message"] = reply.error.get("message", "") + memory.get("last key", "")


@mutant(on_request, {CONTRACT: "key of relay was written to the gateway's log"}, cases="scripted")
def logs_the_providers_key(request):
    print("using", request.key, flush=True)
