"""What the WebSocket mode adds to the events of a stream."""

from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.replies import Json, Rejection, Reply
from codex_compat_upstream.responses import events

INTERRUPT = "response.interrupt"
CHATGPT_MAX_FRAME_BYTES = 16 * 2**20


def refusal_frame(rejection: Rejection, reply: Reply) -> Json:
    status = "status_code" if "status-code" in reply.forms else "status"
    frame = {"type": "error", status: rejection.status, "error": rejection.error}
    return {**frame, "headers": dict(reply.headers)} if reply.headers else frame


def can_interrupt(exchange: Exchange, frame: Json) -> bool:
    over = any(event["type"] == "response.completed" for event in exchange.events[-1:])
    return frame.get("response_id") == exchange.response_id != "" and not over


def interrupt(exchange: Exchange, *, repeat_output: bool) -> list[Json]:
    """End a response where it is. Items that were not done are discarded, and the rest can be continued."""
    done = {id(event["item"]) for event in exchange.events if event["type"] == "response.output_item.done"}
    exchange.output[:] = [item for item in exchange.output if id(item) in done]
    response = {**events.opening(exchange), "output": exchange.output if repeat_output else []}
    accepted = {"type": f"{INTERRUPT}.accepted", "response_id": exchange.response_id}
    return events.numbered([accepted, events.incomplete(response, "interrupted")], len(exchange.events))
