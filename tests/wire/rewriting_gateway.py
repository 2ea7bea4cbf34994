"""A correct gateway that is built unlike the reference, and rewrites all that it harmlessly can.

It talks HTTP to its provider whatever the client uses, keeps chains itself, wraps seals, renames ids, flattens
namespaces, tidies descriptions, sorts keys, regroups deltas, drops what nobody reads, and retries a server error once.
"""

import asyncio
import json
import os
import sys
import uuid
from contextlib import aclosing

import aiohttp
from aiohttp import web

PORT, UPSTREAM = int(sys.argv[1]), sys.argv[2]
WRAP = "wrapped:"
SESSION = web.AppKey("session", aiohttp.ClientSession)
UNREAD_EVENTS = ("response.in_progress", "response.content_part.", "response.output_text.done")
PER_HOP = (
    "host",
    "connection",
    "upgrade",
    "sec-",
    "content-",
    "accept",
    "transfer-",
    "authorization",
    "openai-beta",
)
SEPARATOR = "--"


def sorted_keys(value):
    """The order of a schema's properties is the order in which the model writes them."""
    if isinstance(value, list):
        return [sorted_keys(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {key: value[key] if key == "schema" else sorted_keys(value[key]) for key in sorted(value)}


def tidied(tool):
    return tool | {"description": " ".join(tool["description"].split())} if "description" in tool else tool


def flattened(tools):
    for tool in tools:
        if tool.get("name") == "mcp__notes":
            inner = (
                {key: value for key, value in each.items() if key != "defer_loading"}
                for each in tool["tools"]
            )
            yield from (each | {"name": f"{tool['name']}{SEPARATOR}{each['name']}"} for each in inner)
        else:
            yield tidied(tool)


def to_provider(body):
    items = []
    for given in body["input"]:
        item = {
            key: value for key, value in given.items() if key != "internal_chat_message_metadata_passthrough"
        }
        if item.get("encrypted_content"):
            item["encrypted_content"] = item["encrypted_content"].removeprefix(WRAP)
        if item.get("type") == "message":
            item.pop("id", None)
            if [part["type"] for part in item["content"]] == ["input_text"]:
                item["content"] = item["content"][0]["text"]
        if "call_id" in item:
            item["call_id"] = item["call_id"].removesuffix("_r")
        if item.get("namespace") == "mcp__notes":
            item["name"] = f"{item.pop('namespace')}{SEPARATOR}{item['name']}"
        if item.get("type") == "additional_tools":
            item["tools"] = list(flattened(item["tools"]))
        items.append(item)
    dropped = ("type", "generate", "previous_response_id", "tool_choice")
    body = {key: value for key, value in body.items() if key not in dropped}
    if "prompt_cache_key" in body:
        body["prompt_cache_key"] = f"user-1:{body['prompt_cache_key']}"
    if "tools" in body:
        body["tools"] = list(flattened(body["tools"]))[::-1]
    return {**body, "input": [{"role": "developer", "content": "Be brief."}, *items], "user": "user-1"}


def to_client(event):
    item = event.get("item", {})
    if item.get("encrypted_content"):
        item["encrypted_content"] = WRAP + item["encrypted_content"]
    if item.get("type") == "message":
        item["id"] = f"msg_{uuid.uuid5(uuid.NAMESPACE_OID, item['id']).hex}"
    if "call_id" in item:
        item["call_id"] += "_r"
    if SEPARATOR in item.get("name", ""):
        item["namespace"], item["name"] = item["name"].split(SEPARATOR)
    event.pop("sequence_number", None)
    event.get("response", {}).pop("output", None)
    if event["type"].startswith(UNREAD_EVENTS):
        return []
    if event["type"] == "response.output_text.delta":
        return [{"type": event["type"], "delta": part} for part in (event["delta"][:1], event["delta"][1:])]
    return [event]


async def ask(request, path, body):
    headers = {name: value for name, value in request.headers.items() if not name.lower().startswith(PER_HOP)}
    headers |= {"Authorization": f"Bearer {os.environ['UPSTREAM_KEY']}", "Content-Type": "application/json"}
    headers["Via"] = "1.1 rewriting"
    data = json.dumps(sorted_keys(to_provider(body) if path.startswith("/responses") else body), indent=1)
    reply = await request.app[SESSION].post(UPSTREAM + path, data=data, headers=headers)
    if reply.status >= 500:
        reply.close()
        reply = await request.app[SESSION].post(UPSTREAM + path, data=data, headers=headers)
    return reply


async def events_of(reply):
    """Always ends with a terminal event."""
    error = {"code": "server_error", "message": "The provider's stream broke off."}
    try:
        async for line in reply.content:
            if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                event = json.loads(line[5:])
                if event["type"] == "error":
                    error = event["error"]
                    break
                for rewritten in to_client(event):
                    yield rewritten
                if event["type"] in ("response.completed", "response.failed", "response.incomplete"):
                    return
    except (aiohttp.ClientError, json.JSONDecodeError):
        pass
    yield {"type": "response.failed", "response": {"error": error}}


async def over_http(request):
    async with await ask(request, request.path.removeprefix("/v1"), await request.json()) as reply:
        kept = {
            name: value
            for name, value in reply.headers.items()
            if name.lower().startswith(("x-", "openai-", "retry-after"))
        }
        if reply.content_type == "application/json":
            return web.json_response(await reply.json(), status=reply.status, headers=kept)
        answer = web.StreamResponse(headers={**kept, "Content-Type": "text/event-stream"})
        await answer.prepare(request)
        async with aclosing(events_of(reply)) as events:
            async for event in events:
                await answer.write(f": tick\r\ndata:{json.dumps(event)}\r\n\r\n".encode())
        await answer.write(b"data: [DONE]\n\n")
        return answer


async def answer_frame(request, socket, body, chains):
    anchor = body.get("previous_response_id")
    if anchor and anchor not in chains:
        error = {"code": "previous_response_not_found", "message": "Unknown response."}
        return await socket.send_json({"type": "error", "status": 400, "error": error})
    items = chains.get(anchor, []) + body["input"]
    if body.get("generate") is False:
        chains[warm := f"resp_{uuid.uuid4().hex}"] = items
        return await socket.send_json({"type": "response.completed", "response": {"id": warm}})
    async with await ask(request, "/responses", {**body, "input": items}) as reply:
        if reply.status != 200:
            waits = {name: value for name, value in reply.headers.items() if name.lower() == "retry-after"}
            frame = {"type": "error", "status": reply.status, "headers": waits, **await reply.json()}
            return await socket.send_json(frame)
        async with aclosing(events_of(reply)) as events:
            async for event in events:
                # An interrupted response is continued with the items that it had finished.
                if event["type"] == "response.created":
                    chains[event["response"]["id"]] = items
                if event["type"] == "response.output_item.done":
                    items.append(event["item"])
                await socket.send_json(event)
    return None


async def over_socket(request):
    socket, chains, answering = web.WebSocketResponse(max_msg_size=0), {}, []
    await socket.prepare(request)
    try:
        async for frame in socket:
            body = frame.json()
            if body["type"] == "response.create":
                answering.append(asyncio.create_task(answer_frame(request, socket, body, chains)))
            elif answering and answering[-1].cancel():
                response = {"id": body["response_id"], "incomplete_details": {"reason": "interrupted"}}
                await socket.send_json({"type": "response.incomplete", "response": response})
    finally:
        for task in answering:
            task.cancel()
    return socket


async def application():
    app = web.Application(client_max_size=2**26)
    app[SESSION] = aiohttp.ClientSession(read_bufsize=2**24)
    app.router.add_post("/v1/{route:.*}", over_http)
    app.router.add_get("/v1/responses", over_socket)
    return app


web.run_app(application(), host="127.0.0.1", port=PORT, handler_cancellation=True, shutdown_timeout=0.1)
