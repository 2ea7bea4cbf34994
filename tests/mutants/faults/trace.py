"""Faults in what Trace shows."""

import json

from aiohttp import web

from tests.mutants.edges import around_client
from tests.mutants.model import memory, mutant


def on_trace(fault):
    """`fault(record)` changes each record that Trace shows in full."""

    async def show(request, handle):
        if not request.path.startswith("/control/"):
            memory["traced key"] = request.headers.get("Authorization", "")
        answer = await handle(request)
        if not request.path.startswith("/control/trace/") or answer.status != 200:
            return answer
        fault(record := json.loads(answer.body))
        return web.json_response(record)

    return around_client(show)


@mutant(on_trace, {"TR05.trace-shows-both": "^trace-wrong the upstream request:"})
def traces_the_clients_request_as_the_upstream_one(record):
    if record["upstream"]:
        record["upstream"]["body"] = record["request"]["body"]


@mutant(on_trace, {"TR05.trace-shows-both": "^trace-wrong the client's request:"}, cases="http")
def traces_the_restored_request_as_the_clients(record):
    if record["upstream"]:
        record["request"]["body"] = record["upstream"]["body"]


@mutant(on_trace, {"CL02.switch-with-trace": "^trace-wrong the provider:"})
def attributes_every_record_to_the_first_provider(record):
    record["provider"] = "official"


@mutant(on_trace, {"TR05.trace-hides-credentials": "^credential-leaked in Trace:"})
def traces_the_clients_key(record):
    record["request"]["headers"]["Authorization"] = memory["traced key"]
