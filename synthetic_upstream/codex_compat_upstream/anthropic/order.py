"""What the service refuses of the order of turns. Each rule is given messages that have passed rules.py."""

from codex_compat_upstream.anthropic.rules import refusal
from codex_compat_upstream.replies import Json, Rejection


def check_pairing(messages: list[Json]) -> None:
    """Messages of one role that follow each other count as one turn."""
    called: set[str] = set()
    waiting: dict[str, int] = {}
    answering = False
    for index, message in enumerate(messages):
        role, content = message["role"], message["content"]
        if waiting and role != "user" and (answering or role == "system"):
            break
        answering = role == "user"
        if type(content) is str:
            if waiting and answering:
                break
            continue
        for number, block in enumerate(content):
            if block["type"] == "tool_use":
                if block["id"] in called:
                    path = f"messages.{index}.content.{number}"
                    raise refusal(path, "`tool_use` ids must be unique", "repeated_call")
                called.add(block["id"])
                waiting[block["id"]] = index
            elif block["type"] == "tool_result":
                if waiting.pop(block["tool_use_id"], None) is None:
                    text = f"unexpected `tool_use_id` found in `tool_result` blocks: {block['tool_use_id']}."
                    raise refusal(f"messages.{index}.content.{number}", text, "result_without_call")
            elif waiting and answering:
                raise _unanswered(waiting)
    if waiting:
        raise _unanswered(waiting)


def check_system_turns(messages: list[Json], *, allowed: bool) -> None:
    roles = [message["role"] for message in messages]
    for index, role in enumerate(roles if "system" in roles else ()):
        if role != "system":
            continue
        if not allowed:
            text = 'Unexpected role "system". The Messages API accepts a top-level `system` parameter.'
            raise refusal("messages", text, "system_role")
        if index == 0 or roles[index - 1] == "assistant" or roles[index + 1 : index + 2] == ["user"]:
            text = "a `system` message must follow a user turn, and be last or precede an assistant turn"
            raise refusal(f"messages.{index}", text, "system_role")


def check_no_prefill(messages: list[Json]) -> None:
    if messages[-1]["role"] == "assistant":
        text = "This model does not support assistant message prefill. The conversation must end with a user message."
        raise Rejection(400, text, rule="prefill")


def _unanswered(waiting: dict[str, int]) -> Rejection:
    text = f"`tool_use` ids were found without `tool_result` blocks immediately after: {', '.join(waiting)}."
    return refusal(f"messages.{min(waiting.values())}", text, "call_without_result")
