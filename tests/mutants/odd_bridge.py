"""A bridge that takes every freedom that a bridge has, and breaks nothing."""

import hashlib
import json
from dataclasses import replace

from tests.mutants.edges import on_event, on_request
from tests.mutants.insides import after, replacing, wrapping
from tests.mutants.model import mutant

BRIDGE = "gateway.bridge"


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def hashes_every_name(original, toolbox, namespace, name):
    origin = ("" if namespace in (None, "functions") else namespace, name)
    toolbox._origins[flat := f"f{digest(origin)}"] = origin
    return flat


def names_the_text_parameter(schema):
    return {"type": "object", "properties": {"payload": {"type": "string"}}, "required": ["payload"]}


def reads_the_text_parameter(original, toolbox, flat, arguments):
    if toolbox._kinds.get(flat) == "custom" and arguments.endswith("}"):
        arguments = json.dumps({"input": json.loads(arguments)["payload"]})
    return original(toolbox, flat, arguments)


def renames_every_call(original, history, call_id, name, arguments):
    """An id that seems taken is replaced."""
    history._ids.add(call_id)
    original(history, call_id, name, json.dumps(json.loads(arguments), indent=1, sort_keys=True))


def merges_messages_and_sorts_tools(request):
    merged = []
    for each in request.body["messages"]:
        texts = [isinstance(it["content"], str) and it["role"] == "user" for it in (*merged[-1:], each)]
        if texts == [True, True]:
            merged[-1]["content"] += f"\n\n{each['content']}"
        else:
            merged.append(each)
    request.body["messages"] = merged
    request.body.get("tools", []).sort(key=lambda tool: tool.get("function", tool)["name"])


def adds_an_empty_message(event):
    if event.kind != "response.completed":
        return None
    item = {"type": "message", "id": f"msg_{digest(event)}", "role": "assistant", "content": []}
    return [*({"type": f"response.output_item.{step}", "item": item} for step in ("added", "done")), event]


@mutant(
    after(f"{BRIDGE}.request.read_prompt"),
    {},
    also=[
        wrapping(f"{BRIDGE}.tools.Toolbox.name_of")(hashes_every_name),
        replacing(f"{BRIDGE}.tools._TEXT_INPUT")(names_the_text_parameter),
        wrapping(f"{BRIDGE}.tools.Toolbox.item")(reads_the_text_parameter),
        wrapping(f"{BRIDGE}.history.History._call")(renames_every_call),
        on_request(merges_messages_and_sorts_tools),
        on_event(adds_an_empty_message),
    ],
    profile={"capabilities": []},
)
def takes_every_freedom(prompt):
    first, *rest = prompt.turns
    opening = replace(first, content=[f"<rules>{prompt.instructions}</rules>", *first.content])
    for name, tool in prompt.tools.functions.items():
        prompt.tools.functions[name] = replace(tool, description=f"A tool of the user's.\n{tool.description}")
    return replace(prompt, instructions="You work through an HTTP-2 bridge.", turns=[opening, *rest])
