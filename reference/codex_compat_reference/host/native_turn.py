"""One turn on a native thread."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from codex_compat_reference.host.connection import Connection
from codex_compat_reference.host.errors import Failure
from codex_compat_reference.host.plugins import Tool
from codex_compat_reference.host.records import Json
from codex_compat_reference.host.tool_items import tool_use


async def run_turn(
    connection: Connection,
    thread: str,
    prompt: str,
    cancelled: asyncio.Event,
    *,
    tools: Mapping[str, Tool] | None = None,
    observe: Callable[[Json], Awaitable[None]] | None = None,
    **options: Any,
) -> str:
    """The final answer, or all of them where the model gave several."""
    with connection.watch(thread) as events:
        message = [{"type": "text", "text": prompt}]
        turn = (await connection.request("turn/start", threadId=thread, input=message, **options))["turn"]
        interrupter = asyncio.create_task(_interrupt(connection, thread, turn["id"], after=cancelled))
        answers: list[Json] = []
        try:
            async for event in events:
                method, params = event["method"], event["params"]
                # A compaction that was interrupted may report its end only now.
                if params.get("turnId", params.get("turn", turn)["id"]) != turn["id"]:
                    continue
                if observe:
                    await observe(event)
                if method == "item/tool/call":
                    await connection.send({"id": event["id"], "result": _call(tools or {}, params)})
                elif method == "item/completed":
                    answers = _with_item(answers, params["item"])
                elif method == "turn/completed":
                    turn = params["turn"]
                    break
        except Exception:
            # Codex must not work on unobserved, as it would when the mirror's disk is full.
            cancelled.set()
            await interrupter
            raise
        finally:
            interrupter.cancel()
    require_completed(turn)
    return "\n\n".join(answer["text"] for answer in answers)


def _with_item(answers: list[Json], item: Json) -> list[Json]:
    """A model that names no phase is not done while it goes on to use a tool."""
    if tool_use(item):
        return [answer for answer in answers if answer.get("phase")]
    final = item["type"] == "agentMessage" and item.get("phase") != "commentary"
    return [*answers, item] if final else answers


def require_completed(turn: Json) -> None:
    if turn["status"] != "completed":
        cause = (turn.get("error") or {}).get("message", "")
        raise Failure(f"Codex's turn ended as {turn['status']}. {cause}".strip())


async def _interrupt(connection: Connection, thread: str, turn: str, *, after: asyncio.Event) -> None:
    await after.wait()
    with contextlib.suppress(Failure):
        await connection.request("turn/interrupt", threadId=thread, turnId=turn)


def _call(tools: Mapping[str, Tool], params: Json) -> Json:
    try:
        text, success = tools[params["tool"]].run(params["arguments"]), True
    except Exception as error:
        text, success = repr(error), False
    return {"success": success, "contentItems": [{"type": "inputText", "text": text}]}
