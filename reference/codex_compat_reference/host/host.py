"""The host's public methods. service.py exposes each under its name."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator
from pathlib import Path

from codex_compat_reference.host.byte_guard import ByteGuard
from codex_compat_reference.host.connection import SharedClient
from codex_compat_reference.host.errors import Failure
from codex_compat_reference.host.mirror import Mirror, open_database
from codex_compat_reference.host.operations import Operation
from codex_compat_reference.host.plugins import Plugins
from codex_compat_reference.host.records import Entry, Json, Speed, SummaryKind
from codex_compat_reference.host.recovery import end_open_compaction
from codex_compat_reference.host.settings import Settings, read_settings
from codex_compat_reference.host.thread_config import ThreadConfig


class _Session:
    """What the host remembers about a conversation while it runs."""

    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        self.guard = ByteGuard(mirror)
        # A conversation has one native thread at a time, so this is that thread's fence too.
        self.fence = asyncio.Lock()
        self.cancelled = asyncio.Event()


class Host:
    def __init__(self, state: Path, settings_file: Path | None) -> None:
        self._settings_file = settings_file
        self._settings, self._plugins = self._load()
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._durable = open_database(str(state / "mirror.sqlite"))
        self._incognito = open_database(":memory:")
        self._sessions: dict[str, _Session] = {}
        self.client = SharedClient()

    def _load(self) -> tuple[Settings, Plugins]:
        settings = read_settings(self._settings_file) if self._settings_file else Settings()
        plugins = Plugins(settings.plugins)
        if settings.engine not in plugins.engines:
            raise Failure(f"No plugin provides the context engine '{settings.engine}'.")
        return settings, plugins

    def _session(self, key: str) -> _Session:
        if key not in self._sessions:
            mirror = Mirror(self._durable, key)
            if not mirror.exists:
                raise Failure(f"There is no conversation '{key}'.")
            end_open_compaction(mirror)
            self._sessions[key] = _Session(mirror)
        return self._sessions[key]

    @contextlib.asynccontextmanager
    async def _fenced(self, key: str) -> AsyncIterator[Operation]:
        session = self._session(key)
        async with session.fence:
            session.cancelled = asyncio.Event()
            with self.client.holding(self._settings.app_server):
                yield Operation(
                    self.client,
                    self._settings,
                    self._plugins,
                    session.mirror,
                    session.guard,
                    session.cancelled,
                )

    async def _settled(self, operation: Operation) -> Mirror:
        """For what needs only the mirror, and so goes on without Codex if it must."""
        with contextlib.suppress(Failure):
            await operation.settle()
        return operation.mirror

    async def reload(self) -> None:
        self._settings, self._plugins = self._load()

    async def create(self, incognito: bool = False, restricted: bool = False) -> str:
        mirror = Mirror(self._incognito if incognito else self._durable, uuid.uuid4().hex)
        mirror.create(incognito=incognito, restricted=restricted)
        self._sessions[mirror.key] = _Session(mirror)
        return mirror.key

    async def send(self, key: str, text: str, isolated: bool = False) -> Json:
        if text.strip() == "/compact":
            return await self.compact(key)
        async with self._fenced(key) as operation:
            return await operation.turn(text, isolated=isolated)

    async def heartbeat(self, key: str, text: str) -> Json:
        async with self._fenced(key) as operation:
            return await operation.turn(text, heartbeat=True)

    async def side_question(self, key: str, text: str) -> Json:
        async with self._fenced(key) as operation:
            return {"answer": await operation.side_question(text), "notice": ""}

    async def compact(self, key: str) -> Json:
        async with self._fenced(key) as operation:
            await operation.compact()
        return {"answer": "", "notice": "Compacted."}

    async def cancel(self, key: str) -> None:
        self._session(key).cancelled.set()

    async def set_speed(self, key: str, speed: Speed) -> None:
        async with self._fenced(key) as operation:
            operation.mirror.update(speed=speed)

    async def note(self, key: str, text: str) -> None:
        """Add an assistant message to the mirror alone."""
        self._session(key).mirror.append(Entry("assistant", text))

    async def save_summary(self, key: str, kind: SummaryKind, text: str) -> None:
        self._session(key).mirror.append(Entry(kind, text))

    async def history(self, key: str, reasoning: bool = False) -> list[Entry]:
        session = self._session(key)
        if session.mirror.conversation.open_turn and not session.fence.locked():
            async with self._fenced(key) as operation:
                await self._settled(operation)
        entries = session.mirror.history()
        return [entry for entry in entries if reasoning or entry.kind != "thinking"]

    async def describe(self, key: str) -> Json:
        mirror = self._session(key).mirror
        binding, connection = mirror.binding, self.client.connections.get(str(self._settings.app_server))
        owned: ThreadConfig | None = connection.owned.get(binding.thread) if connection and binding else None
        return {
            "conversation": mirror.conversation,
            "binding": binding,
            "owned": owned,
            "branches": mirror.leaves(),
        }

    async def rewind(self, key: str, entry: int) -> None:
        """Erase a user message of the selected branch, and all that follows it."""
        async with self._fenced(key) as operation:
            history = (await self._settled(operation)).history()
            if not any(each.id == entry and each.kind == "user" for each in history):
                raise Failure(f"Entry {entry} is no user message of this branch.")
            earlier = [each.id for each in history if each.id < entry]
            await self._select(operation.mirror, max(earlier, default=None))

    async def switch_branch(self, key: str, leaf: int) -> None:
        async with self._fenced(key) as operation:
            if leaf not in (await self._settled(operation)).leaves():
                raise Failure(f"Entry {leaf} ends no branch of this conversation.")
            await self._select(operation.mirror, leaf)

    async def _select(self, mirror: Mirror, leaf: int | None) -> None:
        binding = mirror.binding
        mirror.select(leaf)
        if binding:
            await self.client.release(binding.thread)
