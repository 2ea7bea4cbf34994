"""The real Codex CLI as a client."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from codex_compat.clients.app_server import AppServer
from codex_compat.clients.base import Client, Route, RunningTurn, Stage, Thread, Turn, TurnOptions, Via
from codex_compat.clients.codex_setup import (
    KEY_VARIABLE,
    CodexOptions,
    app_server_command,
    key_as_login,
    key_file,
)
from codex_compat.clients.native_history import NativeHistory
from codex_compat.errors import HarnessError
from codex_compat.sandbox.variables import scrubbed_environment
from codex_compat_upstream.replies import TOOL_RUNS_FILE, Json

QUIT_SECONDS = 10

_bundled_dumps: dict[Path, str] = {}


class Codex(Client):
    """Threads that go the same way with the same options share one process."""

    name = "codex"

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._open: dict[tuple[str, ...], AppServer] = {}
        self._started: list[AppServer] = []
        # What a subscriber last signed in with: "" for the ChatGPT login, or else a key.
        self._signed_in: str | None = None

    @property
    def home(self) -> Path:
        return self.stage.codex_home

    async def start_thread(
        self,
        *,
        via: Via,
        config: Mapping[str, Any] | None = None,
        login: bool = False,
        own_provider: bool = False,
        retries: int | None = None,
        subscription: bool = False,
        mcp: Mapping[str, str] | None = None,
        workspace: Path | None = None,
        **params: Any,
    ) -> "CodexThread":
        """The named options are those of `CodexOptions`; `params` go to `thread/start` as they are."""
        options = CodexOptions(config or {}, login, own_provider, retries, subscription, mcp or {})
        workspace = workspace or Path(tempfile.mkdtemp(prefix="work-", dir=self.stage.folder))
        thread = CodexThread(self, via, options, workspace)
        await thread.open("thread/start", {"cwd": str(thread.workspace), **params})
        return thread

    async def list_models(
        self,
        *,
        via: Via,
        config: Mapping[str, Any] | None = None,
        login: bool = False,
        own_provider: bool = False,
    ) -> list[Json]:
        """The picker's entries, hidden ones included. A catalog that does not parse raises CodexRefused."""
        server = await self.server(self.route(via), CodexOptions(config or {}, login, own_provider))
        models: list[Json] = (await server.request("model/list", {"includeHidden": True, "limit": 1000}))[
            "data"
        ]
        return models

    async def bundled_records(self) -> dict[str, Json]:
        """The model records that are built into this Codex, by slug."""
        stage = self.stage
        if stage.codex not in _bundled_dumps:
            environment = scrubbed_environment(stage.folder, stage.folder)
            command = [str(stage.codex), "debug", "models", "--bundled"]
            status, dump, log = await stage.sandbox.run(command, env=environment, cwd=stage.folder)
            if status:
                raise HarnessError(f"Codex did not list its bundled models: {log[-600:]}")
            _bundled_dumps[stage.codex] = dump
        return {record["slug"]: record for record in orjson.loads(_bundled_dumps[stage.codex])["models"]}

    async def server(self, route: Route, options: CodexOptions) -> AppServer:
        stage = self.stage
        command = app_server_command(stage, route, options)
        identity = (route.key, *command)
        async with stage.codex_starting:
            if identity not in self._open:
                self._sign_in(route, options)
                if options.subscription and stage.transport == "http":
                    stage.refuse_upgrades()
                temporary = stage.folder / "tmp"
                temporary.mkdir(exist_ok=True)
                environment = scrubbed_environment(stage.folder, temporary)
                environment |= {"CODEX_HOME": str(self.home), KEY_VARIABLE: route.key}
                environment["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = stage.login.refresh_url
                process = await stage.sandbox.spawn(command, env=environment, cwd=stage.folder, capture=True)
                self._started.append(server := AppServer(process))
                await server.initialize()
                self._open[identity] = server
            return self._open[identity]

    def _sign_in(self, route: Route, options: CodexOptions) -> None:
        """A subscriber stays signed in from one process to the next, with whatever auth.json holds by then."""
        file, key = self.home / "auth.json", "" if route.takes_login else route.key
        if options.login:
            file.write_bytes(key_as_login(route.key))
        elif options.subscription and self._signed_in != key:
            file.write_bytes(key_file(key) if key else self.stage.login.auth_json())
            self._signed_in = key

    async def quit(self, only: AppServer | None = None) -> None:
        """Close Codex as a user would. A thread that is used again resumes in a new process."""
        for identity, server in list(self._open.items()):
            if only in (None, server):
                del self._open[identity]
                await server.stop(QUIT_SECONDS)

    def log(self) -> str:
        return "\n".join(server.process.log.text() for server in self._started).strip()

    async def close(self) -> None:
        await super().close()
        for server in self._started:
            await server.stop(0)


class CodexThread(Thread):
    def __init__(self, codex: Codex, via: Via, options: CodexOptions, workspace: Path) -> None:
        super().__init__(codex, via)
        self._codex = codex
        self._server: AppServer | None = None
        self._route: Route | None = None
        self.options = options
        self.workspace = workspace

    @property
    def tool_runs(self) -> int:
        runs = self.workspace / TOOL_RUNS_FILE
        return len(runs.read_bytes().splitlines()) if runs.exists() else 0

    @property
    def native(self) -> NativeHistory:
        return NativeHistory(self._codex.stage, self.id)

    async def open(self, method: str, params: Json) -> None:
        self._route = self._codex.route(self.via)
        self._server = await self._codex.server(self._route, self.options)
        self.id = (await self._server.request(method, {**self._model(), **params}))["thread"]["id"]
        self._codex.stage.threads.add(self.id)

    async def request(self, method: str, **params: Any) -> Any:
        """Any app-server method that takes this thread's id, such as `thread/revert`."""
        return await (await self._loaded()).request(method, {"threadId": self.id, **params})

    async def fork(self, **params: Any) -> "CodexThread":
        fork = CodexThread(self._codex, self.via, self.options, self.workspace)
        await fork.open("thread/fork", {"threadId": self.id, **params})
        return fork

    async def revert(self, turn: Turn) -> None:
        await self.request("thread/revert", beforeTurnId=turn.id)

    async def interrupt(self, running: RunningTurn) -> None:
        await self.request("turn/interrupt", turnId=running.turn.id)

    async def steer(self, running: RunningTurn, text: str) -> None:
        added = [{"type": "text", "text": self._tagged(text)}]
        await self.request("turn/steer", expectedTurnId=running.turn.id, input=added)

    async def review(self, instructions: str) -> Turn:
        """Run `/review`, which must complete. It asks the model in a child thread."""
        turn, target = Turn(), {"type": "custom", "instructions": self._tagged(instructions)}
        running = self._watch(turn, self._follow(turn, "review/start", {"target": target}))
        return self._require(await running.finish(), "The review")

    def _model(self) -> Json:
        return {} if self.options.own_provider else {"model": self._codex.route(self.via).model}

    async def _loaded(self) -> AppServer:
        """A switch that changes the client's key or URL takes a reopen, as it would for a user."""
        route = self._codex.route(self.via)
        unchanged = self._route and replace(self._route, model=route.model) == route
        if not (self._server and self._server.process.running and unchanged):
            await self._reopen()
        assert self._server
        return self._server

    async def _reopen(self) -> None:
        await self._codex.quit(self._server)
        await self.open("thread/resume", {"threadId": self.id, "excludeTurns": True})

    async def _run_turn(self, turn: Turn, text: str, options: TurnOptions) -> None:
        images = ({"type": "image", "url": url} for url in options.get("images", ()))
        params = {"input": [{"type": "text", "text": text}, *images], "outputSchema": options.get("schema")}
        await self._follow(turn, "turn/start", params | self._model())

    async def _run_compaction(self, turn: Turn) -> None:
        await self._follow(turn, "thread/compact/start", {})

    async def _follow(self, turn: Turn, method: str, params: Json) -> None:
        def follow(notification: Json) -> bool:
            if notification.get("params", {}).get("threadId", self.id) == self.id:
                _note(turn, notification)
            return turn.status != "running"

        await (await self._loaded()).request_and_follow(method, {"threadId": self.id, **params}, follow)


def _note(turn: Turn, notification: Json) -> None:
    params = notification.get("params", {})
    if len(turn.notifications) < 10_000:
        turn.notifications.append(notification)
    match notification["method"]:
        # A review's `turn/started` is that of its child thread.
        case "item/completed" if params["item"]["type"] == "enteredReviewMode":
            turn.id = params["turnId"]
        case "turn/started" if not turn.items("enteredReviewMode"):
            turn.id = params["turn"]["id"]
        case "item/agentMessage/delta":
            turn.streamed += params["delta"]
        case "item/completed" if params["item"]["type"] == "agentMessage" and params["item"]["text"]:
            turn.answers.append(params["item"]["text"])
        case "item/completed" if params["item"]["type"] == "contextCompaction":
            turn.compactions += 1
        case "thread/tokenUsage/updated":
            turn.usage, turn.window = params["tokenUsage"]["last"], params["tokenUsage"]["modelContextWindow"]
        case "error":
            turn.retries += params["willRetry"]
        case "turn/completed" if params["turn"]["id"] == turn.id:
            turn.status = params["turn"]["status"]
            if error := params["turn"]["error"]:
                kind = error.get("codexErrorInfo") or ""
                turn.error = error["message"]
                turn.error_kind = kind if isinstance(kind, str) else next(iter(kind))
    turn.changed.set()
