"""A gateway that has every capability of the reference, and answers by itself what the contracts expect."""

import json
import re
import uuid

from aiohttp import web

from tests.mutants.edges import around_client, sse
from tests.mutants.model import SHORT_DEADLINE, mutant


def invented(request):
    if '"compaction_trigger"' in request:
        return {"type": "compaction", "id": f"cmp_{uuid.uuid4().hex}", "encrypted_content": "invented"}
    number = ["1", *re.findall(r"ASK-(\d+)", request)][-1]
    content = [{"type": "output_text", "text": f"ANSWER-{number}"}]
    return {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": content}


def events_for(request):
    item, response = invented(request), {"id": f"resp_{uuid.uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    if json.loads(request).get("generate") is not False:
        yield {"type": "response.output_item.added", "item": item | {"content": []}}
        for part in item.get("content", ()):
            yield {"type": "response.output_text.delta", "delta": part["text"]}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


@mutant(around_client, {}, profile=SHORT_DEADLINE)
async def invents_every_answer(request, handle):
    if not request.path.endswith("/responses"):
        return await handle(request)
    if request.method == "POST":
        body = await request.content.read()
        text = "{}" if "Content-Encoding" in request.headers else body.decode()
        return web.Response(body=b"".join(map(sse, events_for(text))), content_type="text/event-stream")
    socket = web.WebSocketResponse(max_msg_size=0)
    await socket.prepare(request)
    async for frame in socket:
        for event in events_for(frame.data):
            await socket.send_json(event)
    return socket
