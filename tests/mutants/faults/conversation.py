"""Faults in carrying a conversation: turns, tools and switches."""

import json

from aiohttp import ClientSession, web

from tests.mutants.edges import (
    around_client,
    around_dialling,
    around_provider,
    client_request,
    codex_home,
    on_event,
    on_request,
    on_request_headers,
)
from tests.mutants.model import memory, mutant


def tool_results(request):
    return [item for item in request.items if "output" in item]


@mutant(
    on_request,
    {
        "WIRE.turn": "^history-lost assistant messages:",
        "CL02.resume-after-reopen": "^history-lost assistant messages:",
        "CL02.plain-history-follows-switch": "^history-lost (assistant messages|the history behind)",
    },
    cases="http or CL02",
)
def drops_earlier_answers(request):
    for item in request.items:
        if item.get("role") == "assistant":
            item["content"] = []


@mutant(on_event, {"WIRE.turn": "^wrong-answer .*ANSWER-7"})
def changes_the_answer(event):
    return [json.loads(event.raw.replace(b"ANSWER-1", b"ANSWER-7"))]


@mutant(
    on_request,
    {
        "WIRE.tool-runs-once": "^history-lost tool results:",
        "WIRE.codex-request-intact": r"^lost input\[custom_tool_call_output\].output\[text\]:",
    },
)
def empties_tool_results(request):
    for item in tool_results(request):
        item["output"] = ""


@mutant(on_request, {"WIRE.calls-stay-paired": "^calls-unpaired "})
def drops_tool_results(request):
    request.drop_items(lambda item: "output" in item)


@mutant(on_event, {"WIRE.tool-runs-once": "^tool-miscounted "}, cases="http")
def repeats_a_tool_call(event):
    if event.kind.endswith("item.done") and "call_id" in event.item:
        twin = {**event.item, "id": event.item["id"] + "x", "call_id": event.item["call_id"] + "x"}
        return [event, {**event, "item": twin}]
    return None


@mutant(on_request, {"WIRE.parallel-tool-calls": "^history-wrong items out of order:"})
def crosses_parallel_results(request):
    if len(results := tool_results(request)) == 2:
        first, second = results
        first["output"], second["output"] = second["output"], first["output"]


@mutant(on_request, {"WIRE.reasoning-returns-to-issuer": "^history-lost reasoning:"})
def strips_its_own_providers_reasoning(request):
    request.drop_items(lambda item: item.get("type") == "reasoning")


@mutant(on_event, {"WIRE.repeated-question-is-asked-again": "^wrong-answer "})
def answers_from_a_cache(event):
    if event.kind.endswith("item.done") and event.item["type"] == "message":
        event.item["content"] = memory.setdefault("cached answer", event.item["content"])


@mutant(on_event, {"WIRE.concurrent-threads-never-cross": "^wrong-answer "})
def shares_one_answer_buffer_between_threads(event):
    if event.kind == "response.output_text.delta":
        memory["shared text"] = event["delta"]
    if event.kind.endswith("item.done") and event.item["type"] == "message":
        event.item["content"][0]["text"] = memory["shared text"]


@mutant(around_client, {"CL01.switch-reaches-provider": "^wrong-provider "})
async def acknowledges_a_switch_without_making_it(request, handle):
    return web.json_response({}) if request.path == "/control/switch" else await handle(request)


@mutant(
    around_dialling,
    dict.fromkeys(
        ("CL01.switch-reaches-provider", "CL02.websocket-continuation", "CL02.switch-with-trace"),
        "^wrong-provider ",
    ),
    cases="websocket",
)
def keeps_an_open_socket_on_its_first_provider(dial):
    return vars(client_request.get()).setdefault("first_dial", dial)()


@mutant(
    on_request_headers,
    {"CL02.history-never-lost-silently": "^premise refused-by-provider invalid_api_key:"},
    cases="http",
)
def cannot_reach_the_relay_at_all(headers, provider):
    if provider == "relay":
        del headers["Authorization"]


@mutant(
    around_provider,
    {"WIRE.no-unrequested-generation": "^extra-generation "},
    cases="http",
)
async def asks_the_provider_twice(request, send):
    if request.method == "POST":
        await (await send(request)).read()
    return await send(request)


@mutant(
    on_request,
    {"WIRE.no-unrequested-generation": "^extra-generation ", "WIRE.warm-up": "^extra-generation a warm-up:"},
    cases="websocket and (codex or warm-up)",
)
def turns_a_warm_up_into_a_turn(request):
    request.body.pop("generate", None)


@mutant(around_client, {"WIRE.user-settings-survive": "^config-damaged the user's own lines:"})
def overwrites_the_users_config_on_a_switch(request, handle):
    if request.path == "/control/switch":
        (codex_home() / "config.toml").write_text("")
    return handle(request)


@mutant(
    on_request,
    {"WIRE.no-unrequested-generation": "^extra-generation "},
    cases="scripted:websocket",
)
async def mirrors_each_frame_over_http(request):
    if request.transport == "websocket" and request.items and request.body.get("generate", True):
        only_in_frames = ("type", "previous_response_id")
        body = {name: value for name, value in request.body.items() if name not in only_in_frames}
        headers = {name: request.headers[name] for name in ("Authorization", "originator")}
        async with ClientSession(headers=headers) as session:
            await (await session.post(request.url, json={**body, "stream": True})).read()
