"""Operating the reference host through the JSON lines on its standard streams."""

import contextlib
import sqlite3
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Literal, get_args

import orjson

from codex_compat.errors import Broken
from codex_compat.hosts.driver import (
    BindingField,
    Entry,
    Limits,
    Outcome,
    Purpose,
    Setup,
    Speed,
    SummaryKind,
)
from codex_compat.hosts.plugin_link import PluginDriver, function_call
from codex_compat_upstream.replies import Reply

MIRROR_BYTES = 20_000
SHORT_SECONDS = 0.5
LONG_GRACE_SECONDS = 8
LONG_TIMEOUT_SECONDS = 180
_KINDS = ("user", "assistant", "thinking", "tool call", "tool result", *get_args(SummaryKind))


class ReferenceDriver(PluginDriver):
    def before_start(self) -> None:
        super().before_start()
        self._write_settings()

    def _write_settings(self) -> Limits:
        subject, setup = self.subject, self.setup
        limits = Limits(
            compaction_seconds=SHORT_SECONDS if setup.short_timeout else LONG_TIMEOUT_SECONDS,
            grace_seconds=SHORT_SECONDS if setup.short_grace else LONG_GRACE_SECONDS,
            mirror_bytes=MIRROR_BYTES,
        )
        # The plan tool is off by default.
        local = [subject.look_up("app_server"), "-c", "tools.update_plan.enabled=true"]
        if setup.native_token_limit:
            local += ["-c", f"model_auto_compact_token_limit={setup.native_token_limit}"]
        settings = {
            "app_server": subject.look_up("app_server_url") if setup.remote else [*local, "app-server"],
            "model": subject.look_up("model"),
            "compaction_seconds": limits.compaction_seconds,
            "interrupt_grace_seconds": limits.grace_seconds,
            "max_active_transcript_bytes": MIRROR_BYTES if setup.byte_guard else 0,
            "plugins": [str(Path(__file__).with_name("plugin.py"))],
            "engine": setup.engine,
        }
        subject.write("settings.json", orjson.dumps(settings).decode())
        return limits

    async def _call(self, method: str, **params: Any) -> Any:
        return await self.subject.call(method, params)

    async def _attempt(self, method: str, **params: Any) -> Outcome:
        try:
            shown = await self._call(method, **params) or {}
        except Broken as refusal:
            return Outcome(False, str(refusal))
        return Outcome(True, "\n".join(shown.values()))

    async def set_up(self, setup: Setup) -> Limits:
        self.setup = setup
        limits = self._write_settings()
        await self._call("reload")
        return limits

    async def new_conversation(self, purpose: Purpose) -> str:
        flags = {"incognito": purpose == "incognito", "restricted": purpose == "restricted"}
        return str(await self._call("create", **flags))

    async def send(self, chat: str, text: str) -> Outcome:
        return await self._attempt("send", key=chat, text=text)

    async def send_isolated(self, chat: str, text: str) -> Outcome:
        return await self._attempt("send", key=chat, text=text, isolated=True)

    async def heartbeat(self, chat: str, text: str) -> Outcome:
        return await self._attempt("heartbeat", key=chat, text=text)

    async def side_question(self, chat: str, text: str) -> Outcome:
        return await self._attempt("side_question", key=chat, text=text)

    async def compact(self, chat: str, by: Literal["user", "plugin"]) -> Outcome:
        return await (self.send(chat, "/compact") if by == "user" else self._attempt("compact", key=chat))

    async def cancel(self, chat: str) -> None:
        await self._call("cancel", key=chat)

    async def history(self, chat: str, *, reasoning: bool) -> list[Entry]:
        saved = await self._call("history", key=chat, reasoning=reasoning)
        kinds = (each["kind"] if each["kind"] in _KINDS else "other" for each in saved)
        return [
            Entry(**{**each, "id": str(each["id"]), "kind": kind})
            for each, kind in zip(saved, kinds, strict=True)
        ]

    async def native_compactions(self, chat: str) -> list[str]:
        saved = await self._call("history", key=chat)
        return [each["text"].split()[0] for each in saved if each["kind"] == "native compaction"]

    async def rewind(self, chat: str, entry: str) -> Outcome:
        return await self._attempt("rewind", key=chat, entry=int(entry))

    async def switch_branch(self, chat: str, leaf: str) -> Outcome:
        return await self._attempt("switch_branch", key=chat, leaf=int(leaf))

    async def save_summary(self, chat: str, kind: SummaryKind, text: str) -> None:
        await self._call("save_summary", key=chat, kind=kind, text=text)

    async def set_speed(self, chat: str, speed: Speed) -> Outcome:
        return await self._attempt("set_speed", key=chat, speed=speed)

    async def add_note(self, chat: str, text: str) -> None:
        await self._call("note", key=chat, text=text)

    async def generation(self, chat: str) -> str:
        return str((await self._call("describe", key=chat))["conversation"]["generation"])

    def plan_call(self, step: str) -> Reply:
        return function_call("update_plan", plan=[{"step": step, "status": "in_progress"}])

    async def ownership(self, chat: str) -> object:
        return (await self._call("describe", key=chat))["owned"]

    async def spoil_binding(self, chat: str, field: BindingField) -> None:
        self._edit_mirror(
            f"UPDATE bindings SET record = json_set(record, '$.{field}', 'other') WHERE key = ?", chat
        )

    def failing_cuts(self, chat: str) -> contextlib.AbstractAsyncContextManager[None]:
        return self._failing_writes("conversations")

    def frozen_binding(self, chat: str) -> contextlib.AbstractAsyncContextManager[None]:
        return self._failing_writes("bindings")

    @contextlib.asynccontextmanager
    async def _failing_writes(self, table: str) -> AsyncIterator[None]:
        self._edit_mirror(
            f"CREATE TRIGGER fault BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'fault'); END"
        )
        try:
            yield
        finally:
            self._edit_mirror("DROP TRIGGER fault")

    def _edit_mirror(self, statement: str, *values: str) -> None:
        file = self.subject.state / "host" / "mirror.sqlite"
        with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as mirror:
            mirror.execute(statement, values)
