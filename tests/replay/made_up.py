"""Rollouts that hold what real Codex cannot quickly be made to write."""

import base64
import json

from codex_compat.clients.payloads import AWKWARD_TEXT
from codex_compat.clients.scripted import message


def line(kind, **payload):
    return {"timestamp": "2027-01-02T06:47:56.567Z", "type": kind, "payload": payload}


def item(kind, **fields):
    return line("response_item", type=kind, **fields)


def said(role, text, **options):
    return line("response_item", **message(role, text, **options))


def event(kind, **fields):
    return line("event_msg", type=kind, **fields)


def meta(**fields):
    return line("session_meta", **{"id": "0", "cli_version": "0.173.0", **fields})


def encoded(lines):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in lines).encode()


def saved(folder, lines, name="rollout.jsonl"):
    (folder / name).write_bytes(encoded(lines))
    return folder / name


def turn(number, size=20):
    return [
        event("task_started"),
        said("user", f"Question {number}"),
        item("reasoning", id=f"rs_{number}", summary=[], content=None, encrypted_content="gAAAA" + "b" * 600),
        item("function_call", call_id=f"call_{number}", name="exec_command", arguments='{"cmd":"ls -l"}'),
        item(
            "function_call_output",
            call_id=f"call_{number}",
            output=f"{number} " + "a line, 12\n" * (size // 12),
        ),
        said("assistant", f"Answer {number}"),
        event("task_complete"),
    ]


def compacted(*questions, seal="cmp_1"):
    kept = [
        *(message("user", it) for it in questions),
        {"type": "compaction", "id": seal, "encrypted_content": "gAAAAb"},
    ]
    return line("compacted", message="", replacement_history=kept)


def long_rollout(turns, size, compacting_every=100):
    lines = [meta()]
    for number in range(1, turns + 1):
        lines += turn(number, size)
        lines += [compacted(f"Question {number}", seal=f"cmp_{number}")] * (number % compacting_every == 0)
    return lines


def of_every_kind(secret, other_script="秘密の計画"):
    """With `secret` wherever a user's word can be, also encoded."""
    escaped = "".join(f"\\u{ord(each):04x}" for each in secret + other_script)
    hidden = "".join(chr(0xE0000 + ord(each)) for each in secret)
    packed = base64.b64encode((secret * 12).encode()).decode()
    text = f"{secret} /home/{secret}/a.py {other_script} {packed} {hidden} {secret.encode().hex()} 4111111111111111"
    picture = f"data:image/png;base64,{packed}"
    arguments = f'{{"cmd":"cat {secret}","{secret}":["{escaped}",4111111111111111,1.5e300,true,null]}}'
    schema = {
        "type": "object",
        "properties": {
            secret: {"type": "string", "enum": [secret], "description": text},
            "n": {"$ref": f"#/$defs/{secret}"},
        },
        "$defs": {secret: {"type": "integer", "maximum": 4111111111111111}},
        "required": [secret, "n"],
        "additionalProperties": False,
    }
    found = {"type": "function", "name": f"find_{secret}", "description": text, "parameters": schema}
    space = {"type": "namespace", "name": f"mcp__{secret}", "description": text, "tools": [found]}
    parts = [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": picture}]
    sealed = {"type": "encrypted_content", "encrypted_content": secret}
    passthrough = {
        "internal_chat_message_metadata_passthrough": {"turn_id": secret, secret: 4111111111111111}
    }
    return [
        meta(
            id=secret,
            cwd=f"/home/{secret}",
            cli_version=f"0.173.0-{secret}",
            base_instructions={"text": text},
        ),
        line(
            "turn_context",
            model=secret,
            cwd=secret,
            effort="high",
            summary="auto",
            final_output_json_schema=schema,
        ),
        said("developer", f"Rules: {text}"),
        said("user", f"<environment_context><cwd>/home/{secret}</cwd></environment_context>"),
        item("message", id=f"msg_{secret}", role="user", content=parts, **passthrough),
        item(
            "reasoning",
            id=f"rs_{secret}",
            summary=[{"type": "summary_text", "text": text}],
            encrypted_content=packed,
        ),
        item("function_call", id=f"fc_{secret}", call_id=secret, name="exec_command", arguments=arguments),
        item(
            "custom_tool_call",
            call_id=f"call_{secret}",
            name="apply_patch",
            input=f"*** Begin Patch\n+{text}\n",
        ),
        item("function_call_output", call_id=secret, output=parts),
        item("custom_tool_call_output", call_id=f"call_{secret}", output=text),
        item("tool_search_call", call_id="call_s", execution="client", arguments={"query": text}),
        item("tool_search_output", call_id="call_s", status="completed", execution="client", tools=[space]),
        item(
            "function_call",
            call_id="call_m",
            namespace=space["name"],
            name=found["name"],
            arguments=arguments,
        ),
        item("function_call_output", call_id="call_m", output=arguments),
        item("web_search_call", id="ws_1", status="completed", action={"type": "search", "query": text}),
        item(
            "local_shell_call",
            call_id="call_l",
            status="completed",
            action={"type": "exec", "command": [secret], "env": {secret: secret}},
        ),
        item("function_call_output", call_id="call_l", output=text),
        item("image_generation_call", id="ig_1", status="completed", revised_prompt=text, result=packed),
        said("assistant", f"{text} {AWKWARD_TEXT}"),
        event("task_complete", last_agent_message=text),
        item(secret, text=text),
        line(secret, text=text),
        item("agent_message", author=f"/root/{secret}", recipient="/root", content=[parts[0], sealed]),
        item("function_call", call_id="call_cut", name=secret, arguments="{}"),
        event("turn_aborted", reason=secret),
        said("user", f"Please summarize the conversation. {text}", images=[f"http://{secret}.invalid/a.png"]),
        said("assistant", f"So far: {text}"),
        compacted(text, seal=f"cmp_{secret}"),
        said("user", f"Stop. {text}"),
        event("turn_aborted"),
        said("user", f"Taken back. {text}"),
        said("assistant", secret),
        event("thread_rolled_back", num_turns=1),
        line("compacted", message=f"Summary: {text}"),
        said("user", f"And now? {text}"),
    ]
