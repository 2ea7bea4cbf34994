"""Operating OpenClaw through its gateway, its config file and a small plugin."""

import asyncio
import contextlib
import copy
import re
import secrets
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Literal

import orjson

from codex_compat.errors import HarnessError
from codex_compat.hosts.driver import Entry, Limits, Outcome, Purpose, Setup, Speed, SummaryKind
from codex_compat.hosts.openclaw import gateway, transcript
from codex_compat.hosts.openclaw.install import TEMPLATE, find_node, install_openclaw
from codex_compat.hosts.plugin_link import PluginDriver, function_call
from codex_compat.profiles.model import Target
from codex_compat_upstream.replies import Json, Reply

CONFIG = "openclaw/openclaw.json"
PLUGIN = "codex-compat"
# The limit also caps Codex's own file of the thread, which a few ordinary turns must not reach.
MIRROR_BYTES = 400_000
SHORT_TIMEOUT_SECONDS = 3
LONG_TIMEOUT_SECONDS = 180
# OpenClaw has no setting for this.
GRACE_SECONDS = 30
# The profile's config defines these agents.
_AGENTS: dict[Purpose, str] = {"restricted": "restricted", "own tools": "embedded"}
# The command ends as an ordinary reply whatever happened, so only its wording tells.
_COMPACTED = re.compile(r"^\W*(Compacted|Compaction finished|Server-side compaction)")
_TURN_ENDS = ("final", "error", "aborted")


class OpenClawDriver(PluginDriver):
    _gateway: gateway.GatewayClient

    @classmethod
    def install(cls, target: Target) -> Path:
        if target.profile.version is None:
            raise HarnessError("The profile needs a `version`, to say which OpenClaw to install.")
        return install_openclaw(target.profile.version)

    def before_start(self) -> None:
        super().before_start()
        state = self.subject.state
        if not (state / "openclaw").exists():
            # The plugin's packages stay where they were installed.
            template = Path(self.subject.look_up("install"), TEMPLATE)
            shutil.copytree(template, state / "openclaw", ignore=shutil.ignore_patterns("npm"))
            (state / "bin").mkdir()
            (state / "bin" / "node").symlink_to(find_node())
        self.subject.write(CONFIG, self._config())

    def _config(self) -> str:
        config, setup = copy.deepcopy(self.options["config"]), self.setup
        compaction, plugins = config["agents"]["defaults"]["compaction"], config["plugins"]
        compaction["timeoutSeconds"] = self._limits().compaction_seconds
        compaction["maxActiveTranscriptBytes"] = MIRROR_BYTES if setup.byte_guard else 0
        plugins["load"] = {"paths": [str(Path(__file__).with_name("plugin"))]}
        plugins["slots"]["contextEngine"] = "legacy" if self._built_in_engine else PLUGIN
        limit = setup.native_token_limit
        arguments = ["-c", f"model_auto_compact_token_limit={limit}"] if limit else []
        plugins["entries"]["codex"]["config"]["appServer"] = (
            {"transport": "websocket", "url": self.subject.look_up("app_server_url")}
            if setup.remote
            else {"command": self.subject.look_up("app_server"), "args": [*arguments, "app-server"]}
        )
        return orjson.dumps(config).decode()

    @property
    def _built_in_engine(self) -> bool:
        """The built-in summariser can reach only OpenAI's real address, so the byte guard gets the plugin's."""
        return self.setup.engine == "default" and not self.setup.byte_guard

    def _limits(self) -> Limits:
        timeout = SHORT_TIMEOUT_SECONDS if self.setup.short_timeout else LONG_TIMEOUT_SECONDS
        return Limits(
            compaction_seconds=timeout,
            grace_seconds=GRACE_SECONDS,
            mirror_bytes=MIRROR_BYTES,
            projects=self._built_in_engine or self.setup.engine == "bootstrap",
        )

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        subject = self.subject
        async with (
            subject.sandbox.http() as session,
            gateway.connect(session, subject.port, subject.look_up("token")) as self._gateway,
        ):
            yield

    async def set_up(self, setup: Setup) -> Limits:
        running, self.setup = self._config(), setup
        self._gateway.forget()
        self.tell_plugin(engine=setup.engine)
        if (wanted := self._config()) != running:
            assert self.subject.process
            log, since = self.subject.process.log, self.subject.process.log.size
            self.subject.write(CONFIG, wanted)
            # Only its log tells when it is done, which can take as long as a start.
            while "config hot reload applied" not in log.text(since):
                await asyncio.sleep(gateway.RETRY_SECONDS)
        return self._limits()

    async def new_conversation(self, purpose: Purpose) -> str:
        agent = _AGENTS.get(purpose, "main")
        if purpose == "incognito":
            return str((await self._gateway.call("sessions.create", agentId=agent, incognito=True))["key"])
        # With a label, OpenClaw asks no model for a title.
        name = "main" if purpose == "heartbeat" else f"chat-{secrets.token_hex(6)}"
        await self._gateway.call("sessions.patch", key=(key := f"agent:{agent}:{name}"), label=name)
        return key

    async def _attempt(self, method: str, **params: Any) -> Outcome:
        try:
            await self._gateway.call(method, **params)
        except gateway.GatewayRefused as refusal:
            return Outcome(False, str(refusal))
        return Outcome(True)

    async def _run(self, chat: str, text: str, event: str = "chat") -> Json:
        run, start = secrets.token_hex(8), len(self._gateway.frames)
        await self._gateway.call("chat.send", sessionKey=chat, message=text, idempotencyKey=run)

        def ends_run(payload: Json) -> bool:
            return payload.get("runId") == run and (event != "chat" or payload["state"] in _TURN_ENDS)

        return await self._gateway.event(event, ends_run, start=start)

    async def send(self, chat: str, text: str) -> Outcome:
        end = await self._run(chat, text)
        shown = end.get("errorMessage") or transcript.text_of((end.get("message") or {}).get("content"))
        return Outcome(end["state"] == "final", shown)

    async def heartbeat(self, chat: str, text: str) -> Outcome:
        start = len(self._gateway.frames)
        await self._gateway.call("wake", mode="now", text=text, sessionKey=chat)
        end = await self._gateway.event("heartbeat", lambda _: True, start=start)
        return Outcome(end["status"] != "failed", orjson.dumps(end).decode())

    async def side_question(self, chat: str, text: str) -> Outcome:
        end = await self._run(chat, f"/btw {text}", event="chat.side_result")
        return Outcome(not end.get("isError"), end.get("text", ""))

    async def compact(self, chat: str, by: Literal["user", "plugin"]) -> Outcome:
        if by == "user":
            reply = await self.send(chat, "/compact")
            return Outcome(reply.ok and bool(_COMPACTED.search(reply.text)), reply.text)
        try:
            result = await self._gateway.call("sessions.compact", key=chat)
        except gateway.GatewayRefused as refusal:
            return Outcome(False, str(refusal))
        return Outcome(bool(result["ok"] and result["compacted"]), result.get("reason", ""))

    async def cancel(self, chat: str) -> None:
        await self._gateway.call("chat.abort", sessionKey=chat)

    async def history(self, chat: str, *, reasoning: bool) -> list[Entry]:
        if reasoning:
            saved = await self._gateway.call("compat.branch", sessionKey=chat)
            return [entry for each in saved["entries"] for entry in transcript.saved_entries(each)]
        shown = (await self._gateway.call("chat.history", sessionKey=chat, limit=200))["messages"]
        return [
            entry for each in shown for entry in transcript.message_entries(each["__openclaw"]["id"], each)
        ]

    async def native_compactions(self, chat: str) -> list[str]:
        """OpenClaw records both ends as agent events; its transcript gets only a completed one."""
        events = self._gateway.events("agent")
        phases = [e["data"] for e in events if e.get("sessionKey") == chat and e["stream"] == "compaction"]
        return [
            "started" if data["phase"] == "start" else "completed" if data.get("completed") else "failed"
            for data in phases
        ]

    async def rewind(self, chat: str, entry: str) -> Outcome:
        return await self._attempt("sessions.rewind", sessionKey=chat, entryId=entry)

    async def switch_branch(self, chat: str, leaf: str) -> Outcome:
        return await self._attempt("sessions.branches.switch", sessionKey=chat, leafEntryId=leaf)

    async def save_summary(self, chat: str, kind: SummaryKind, text: str) -> None:
        await self._gateway.call("compat.summarise", sessionKey=chat, kind=kind, text=text)

    async def set_speed(self, chat: str, speed: Speed) -> Outcome:
        mode = {"standard": False, "fast": True}.get(speed, speed)
        return await self._attempt("sessions.patch", key=chat, fastMode=mode)

    async def add_note(self, chat: str, text: str) -> None:
        await self._gateway.call("chat.inject", sessionKey=chat, message=text)

    async def generation(self, chat: str) -> str:
        return str((await self._gateway.call("compat.branch", sessionKey=chat))["sessionId"])

    def plan_call(self, step: str) -> Reply:
        return function_call("progress_card", plan=[{"step": step, "status": "in_progress"}])
