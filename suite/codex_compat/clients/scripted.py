"""A client for what Codex cannot be made to send. Its requests have the shape of Codex's own."""

import asyncio
import math
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from codex_compat.clients import wire
from codex_compat.clients.base import Client, Route, RunningTurn, Stage, Thread, Turn, TurnOptions, Via
from codex_compat.clients.wire import Answer, Socket, Watcher
from codex_compat.deadlines import deadline
from codex_compat_upstream.reading import object_in, text_of
from codex_compat_upstream.replies import Json

SHELL_TOOL = {
    "type": "function",
    "name": "exec_command",
    "description": "Runs a shell command.",
    "strict": False,
    "parameters": {
        "type": "object",
        "properties": {"cmd": {"type": "string"}, "login": {"type": "boolean"}},
        "required": ["cmd"],
        "additionalProperties": False,
    },
}
INSTRUCTIONS = "You are a coding agent in a test."
SUMMARY_REQUEST = "Write a summary from which another model can carry on."
MAX_TOOL_ROUNDS = 20


def message(role: str, text: str, *, images: Sequence[str] = ()) -> Json:
    kind = "output_text" if role == "assistant" else "input_text"
    content = [{"type": kind, "text": text}, *({"type": "input_image", "image_url": url} for url in images)]
    return {"type": "message", "role": role, "content": content}


def request_body(model: str, thread_id: str, items: Sequence[Json], instructions: str = INSTRUCTIONS) -> Json:
    metadata = {"thread_id": thread_id, "session_id": thread_id}
    return {
        "model": model,
        "stream": True,
        "instructions": instructions,
        "input": list(items),
        "tools": [SHELL_TOOL],
        "tool_choice": "auto",
        "parallel_tool_calls": False,
        "reasoning": {"effort": "low"},
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": thread_id,
        "client_metadata": {**metadata, "x-codex-turn-metadata": orjson.dumps(metadata).decode()},
    }


def headers_like_codex(route: Route, thread_id: str = "") -> dict[str, str]:
    """The ChatGPT backend refuses a client that does not name itself."""
    identity = dict.fromkeys(
        ("session-id", "thread-id", "x-client-request-id") if thread_id else (), thread_id
    )
    client = {"User-Agent": "codex_cli_rs/0.173.0 (codex-compat)", "originator": "codex_cli_rs"}
    return client | identity | {"Authorization": f"Bearer {route.key}"} | dict(route.headers)


class Scripted(Client):
    name = "scripted"

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._threads: list[ScriptedThread] = []
        self.session = stage.sandbox.http()

    async def start_thread(self, *, via: Via, thread_id: str | None = None) -> "ScriptedThread":
        """`thread_id` lets the client speak for a thread that real Codex made."""
        self._threads.append(ScriptedThread(self, via, thread_id or str(uuid.uuid4())))
        return self._threads[-1]

    async def get(self, path: str, *, via: Via) -> Answer:
        """A GET under the base URL, such as "/models"."""
        route = self.route(via)
        async with deadline(self.stage.seconds, f"GET {path.partition('?')[0]} was not answered"):
            return await wire.request(self.stage.sandbox, route.base_url + path, headers_like_codex(route))

    async def close(self) -> None:
        await super().close()
        await asyncio.gather(*(thread.disconnect() for thread in self._threads))
        await self.session.close()


class ScriptedThread(Thread):
    """`history` is the input that the next turn starts from; a contract may edit it."""

    def __init__(self, client: Scripted, via: Via, thread_id: str) -> None:
        super().__init__(client, via)
        self.id = thread_id
        client.stage.threads.add(thread_id)
        self.history: list[Json] = []
        self.instructions = INSTRUCTIONS
        # Laid over the fields and the headers of every request.
        self.fields: Json = {}
        self.headers: dict[str, str] = {}
        # Codex leaves WebSocket for good once it has fallen back.
        self.over_http = False
        self._scripted = client
        self._session = client.session
        # The history from which each turn started.
        self._before: dict[str, list[Json]] = {}
        self._socket: Socket | None = None
        self._socket_key = ""
        # The last response on the socket, and the history up to its end.
        self._anchor: tuple[str, list[Json]] | None = None
        self._chain_model = ""
        self._tool_runs = 0
        self._turn_options: TurnOptions | None = None
        # The request under way, what has come of its answer, and the messages that the user has added since.
        self._sending: asyncio.Task[Answer] | None = None
        self._heard = Answer()
        self._steering: list[Json] = []

    @property
    def tool_runs(self) -> int:
        return self._tool_runs

    def ask(self, text: str) -> Json:
        return message("user", self._tagged(text))

    def request(self, *items: Json, **fields: Any) -> Json:
        """A body with these input items. A field given as None is left out."""
        body = request_body(self._client.route(self.via).model, self.id, items, self.instructions)
        if schema := (self._turn_options or {}).get("schema"):
            wanted = {"type": "json_schema", "strict": True, "schema": schema, "name": "codex_output_schema"}
            body["text"] = {"format": wanted}
        body |= self.fields | fields
        return {name: value for name, value in body.items() if value is not None}

    async def send(
        self,
        body: Json,
        *,
        path: str = "/responses",
        headers: Mapping[str, str] | None = None,
        compress: bool = False,
        over_http: bool = False,
        watch: Watcher | None = None,
        extra_seconds: float = 0,
    ) -> Answer:
        """Send one request on the case's transport, with no retry and no change to `history`."""
        route = self._client.route(self.via)
        all_headers = headers_like_codex(route, self.id) | self.headers | dict(headers or {})
        url = route.base_url + path
        # Whoever waits for a turn has the deadline.
        seconds = self._client.stage.seconds + extra_seconds if self._turn_options is None else math.inf
        async with deadline(seconds, "The answer did not end"):
            if over_http or self.over_http or self._client.transport == "http" or path != "/responses":
                return await wire.request(
                    self._client.stage.sandbox, url, all_headers, body, compress=compress, watch=watch
                )
            if self._socket is None or not self._connected():
                await self.disconnect()
                opened = await wire.connect(self._session, url, all_headers)
                if isinstance(opened, Answer):
                    return opened
                self._socket, self._socket_key = opened, url + route.key
            return await wire.exchange_frames(self._socket, body, watch)

    async def warm_up(self) -> Answer:
        """Send `history` with `generate: false`; the next turn continues from it."""
        return await self._continue(Turn(), self.history, generate=False)

    async def ask_model(self, items: list[Json], *, extra_seconds: float = 0, **fields: Any) -> Answer:
        """One request with this input, chained where Codex would chain it. `history` does not change."""
        stage, self._turn_options = self._client.stage, {}
        stage.allow(seconds := stage.seconds + extra_seconds)
        try:
            async with deadline(seconds, "The answer did not end"):
                return await self._continue(Turn(), items, **fields)
        finally:
            self._turn_options = None

    def chain_after(self, items: list[Json]) -> None:
        """The last request and its answer are held as these items, so input that starts so continues them."""
        self._anchor = self._anchor and (self._anchor[0], items)

    async def disconnect(self) -> None:
        socket, self._socket, self._anchor = self._socket, None, None
        if socket:
            await socket.close()

    async def interrupt(self, running: RunningTurn) -> None:
        running.turn.status = "interrupted"
        await running.cancel()
        # Like Codex, keep the messages that were finished.
        finished = [
            item for item in self._heard.items if item.get("type") == "message" and item not in self.history
        ]
        self.history += finished
        running.turn.answers += (text_of(item.get("content")) for item in finished)
        await self.disconnect()

    async def fork(self) -> "ScriptedThread":
        fork = await self._scripted.start_thread(via=self.via)
        fork.history, fork.instructions, fork.fields = (
            list(self.history),
            self.instructions,
            dict(self.fields),
        )
        return fork

    async def revert(self, turn: Turn) -> None:
        self.history, self._anchor = self._before.pop(turn.id), None

    async def steer(self, running: RunningTurn, text: str) -> None:
        """Like Codex, interrupt a response whose id is known on a socket, and otherwise hang up."""
        self._steering.append(self.ask(text))
        created = (event for event in self._heard.events if event["type"] == "response.created")
        response_id = object_in(next(created, {}), "response").get("id")
        if self._socket and response_id:
            await wire.interrupt(self._socket, response_id)
        elif self._sending:
            self._sending.cancel()

    async def _reopen(self) -> None:
        await self.disconnect()

    async def _run_turn(self, turn: Turn, text: str, options: TurnOptions) -> None:
        turn.id = str(uuid.uuid4())
        self._before[turn.id] = list(self.history)
        self.history.append(message("user", text, images=options.get("images", ())))
        self._turn_options = options
        try:
            await self._converse(turn)
        finally:
            self._turn_options = None

    async def _converse(self, turn: Turn) -> None:
        for _ in range(MAX_TOOL_ROUNDS):
            answer = await self._continue(turn, self.history)
            self.history += map(_as_replayed, answer.items)
            messages = (item for item in answer.items if item.get("type") == "message")
            turn.answers += filter(None, (text_of(item.get("content")) for item in messages))
            calls = [item for item in answer.items if item.get("type") == "function_call"]
            self.history += map(self._run_tool, calls)
            added, self._steering = self._steering, []
            self.history += added
            if not added and not (calls and answer.completed):
                break
        _conclude(turn, answer)

    async def _run_compaction(self, turn: Turn) -> None:
        await (self._seal(turn) if self._client.route(self.via).asks_for_seals else self._summarise(turn))

    async def _summarise(self, turn: Turn) -> None:
        """Like Codex, offer no tools but keep their options, and keep the user's messages."""
        answer = await self._continue(turn, [*self.history, message("user", SUMMARY_REQUEST)], tools=[])
        if answer.completed:
            summary = "".join(text_of(item.get("content")) for item in answer.items if "role" in item)
            self.history = [item for item in self.history if item.get("role") == "user"]
            self.history.append(message("user", f"What happened so far: {summary}"))
            self._anchor, turn.compactions = None, 1
        _conclude(turn, answer)

    async def _seal(self, turn: Turn) -> None:
        answer = await self._continue(turn, [*self.history, {"type": "compaction_trigger"}])
        seals = [item for item in answer.items if item.get("type") == "compaction"]
        turn.compactions = len(seals)
        if answer.completed and len(seals) == 1:
            self.history = [item for item in self.history if item.get("role") == "user"] + seals
            self._anchor = None
        _conclude(turn, answer)

    async def _continue(self, turn: Turn, items: list[Json], **fields: Any) -> Answer:
        """Like Codex, send only what is new on an open socket, and everything if that link is lost."""
        if not (reused := self._connected()):
            await self.disconnect()
        body = self.request(*items, **fields)
        anchor, known = self._anchor or ("", [])
        # Codex takes an empty response id to mean that it cannot chain.
        if anchor and items[: len(known)] == known and self._chain_model == body["model"]:
            body = self.request(*items[len(known) :], previous_response_id=anchor, **fields)
        answer = await self._attempt(turn, body)
        lost = not answer.events or answer.error.get("code") == "previous_response_not_found"
        if reused and lost and not self._steering:
            turn.retries += 1
            await self.disconnect()
            answer = await self._attempt(turn, self.request(*items, **fields))
        interrupted = object_in(answer.response, "incomplete_details").get("reason") == "interrupted"
        if (answer.completed or interrupted) and self._socket:
            self._anchor = (answer.response.get("id", ""), [*items, *map(_as_replayed, answer.items)])
            self._chain_model = body["model"]
        else:
            await self.disconnect()
        return answer

    def _connected(self) -> bool:
        """The socket is open, and the route has not changed. A new socket knows no earlier response."""
        route = self._client.route(self.via)
        key = f"{route.base_url}/responses{route.key}"
        return self._socket is not None and not self._socket.closed and self._socket_key == key

    async def _attempt(self, turn: Turn, body: Json) -> Answer:
        """The answer, or as much of it as came before the user steered."""
        heard = self._heard = Answer()

        def watch(event: Json) -> None:
            if event["type"] == "response.output_text.delta":
                turn.streamed += str(event.get("delta"))
            heard.events.append(event)
            turn.notifications.append(event)
            turn.changed.set()

        async def send() -> Answer:
            return await self.send(body, watch=watch)

        sending = self._sending = asyncio.create_task(send())
        try:
            await asyncio.wait([sending])
        finally:
            sending.cancel()
            await asyncio.wait([sending])
        return heard if sending.cancelled() else sending.result()

    def _run_tool(self, call: Json) -> Json:
        """Only `run_tool`'s printf is understood. Nothing that a subject sends is really run."""
        self._tool_runs += 1
        printed = bytes(int(code, 8) for code in re.findall(r"\\([0-3][0-7]{2})", str(call.get("arguments"))))
        output = printed.decode(errors="replace")
        return {"type": "function_call_output", "call_id": call.get("call_id"), "output": output}


def _as_replayed(item: Json) -> Json:
    """Codex's reasoning item has no `status`, which the service would refuse."""
    return {key: value for key, value in item.items() if key != "status" or item.get("type") != "reasoning"}


def _conclude(turn: Turn, answer: Answer) -> None:
    turn.status = "completed" if answer.completed else "failed"
    turn.error = "" if answer.completed else f"{answer} {answer.error.get('code') or ''}".strip()
