"""Which native thread continues a conversation, and getting it ready."""

import contextlib
import hashlib
from collections.abc import AsyncIterator

import msgspec
from msgspec.structs import replace

from codex_compat_reference.host.connection import Connection
from codex_compat_reference.host.errors import Failure, Refused
from codex_compat_reference.host.mirror import Mirror
from codex_compat_reference.host.plugins import Plugins
from codex_compat_reference.host.records import Binding, Json
from codex_compat_reference.host.settings import Settings
from codex_compat_reference.host.thread_config import LIMIT_KEY, ThreadConfig, token_limit

SPEED_IS_FIXED = (
    "This incognito conversation cannot change to that speed. "
    "Go back to the previous speed, or start a new incognito conversation."
)
# Codex cuts a longer piece of additional context.
PIECE_CHARACTERS = 900


class Threads:
    """The view that one operation has of one conversation's native thread."""

    def __init__(self, connection: Connection, mirror: Mirror, settings: Settings, plugins: Plugins) -> None:
        self.connection = connection
        self._mirror = mirror
        self._settings = settings
        self._plugins = plugins
        self._tools = [tool.spec for tool in plugins.tools.values()]

    def terms(self, thread: str) -> Binding:
        """The binding that a thread would get if it were started now."""
        conversation = self._mirror.conversation
        return Binding(
            thread=thread,
            generation=conversation.generation,
            tools=_digest(self._tools),
            connection=_digest(self._settings.app_server),
            supervisor=self._settings.supervisor,
            restricted=conversation.restricted,
            epoch=self._plugins.engines[self._settings.engine].epoch(conversation.key),
        )

    def bound(self) -> Binding | None:
        """The binding if it may be used, adopted from the previous generation if need be."""
        conversation, binding = self._mirror.conversation, self._mirror.binding
        if binding is None or binding.generation not in (conversation.generation, conversation.predecessor):
            return None
        adopted = replace(binding, generation=conversation.generation)
        if adopted != self.terms(binding.thread):
            return None
        if conversation.incognito and binding.thread not in self.connection.owned:
            return None
        if adopted != binding:
            self._mirror.bind(adopted)
        return adopted

    async def turn_config(self) -> ThreadConfig:
        conversation = self._mirror.conversation
        additions = [hook(conversation.key) for hook in self._plugins.before_prompt]
        instructions = "\n".join(filter(None, (self._settings.instructions, *additions)))
        configured = None
        if conversation.speed == "ultrafast":
            configured = (await self.connection.request("config/read"))["config"].get(LIMIT_KEY)
        return ThreadConfig(self._settings.model, instructions, token_limit(conversation.speed, configured))

    def check_speed(self, config: ThreadConfig) -> None:
        """An incognito thread has no file to be resumed from, so its limit can never change."""
        binding = self.bound() if self._mirror.conversation.incognito else None
        if binding and self.connection.owned[binding.thread].token_limit != config.token_limit:
            raise Failure(SPEED_IS_FIXED)

    async def resume(self, config: ThreadConfig) -> str | None:
        """The bound thread, set up with this config; None if a fresh one is needed."""
        connection, binding = self.connection, self.bound()
        if binding is None:
            return None
        thread, conversation = binding.thread, self._mirror.conversation
        if connection.owned.get(thread) == config:
            return thread
        # Nothing takes instructions out of a thread.
        if conversation.instructions and not config.instructions:
            return None
        if conversation.instructions != config.instructions:
            self._mirror.update(instructions=config.instructions, reinstructed=True)
        if not conversation.incognito:
            # Codex ignores the config of a resume while the thread has a subscriber.
            await connection.release(thread)
            if thread in connection.subscribed:
                raise Failure("Codex did not release the thread, so its settings cannot change.")
            try:
                await self._load(thread, config)
            except Refused:
                return None
        connection.owned[thread] = config
        return thread

    async def _load(self, thread: str, config: ThreadConfig) -> None:
        """After a failed turn Codex keeps the thread loaded with its old config. Archiving is what unloads it."""
        connection, params = self.connection, {"threadId": thread, "excludeTurns": True, **config.as_params()}
        loaded = await connection.request("thread/read", threadId=thread)
        if loaded["thread"]["status"]["type"] == "systemError":
            await connection.request("thread/archive", threadId=thread)
            await connection.request("thread/unarchive", threadId=thread)
        await connection.subscribe("thread/resume", **params)

    def standing_context(self, config: ThreadConfig) -> Json:
        """What Codex is to tell the model again after each compaction, even in the middle of a turn.

        A compaction drops the call that held the plan and any injected item, and the instructions of a resume
        do not always take the place of the first ones.
        """
        history = self._mirror.history()
        plans = [entry.text for entry in history if entry.kind == "plan"]
        active = plans and not all(step.startswith("completed:") for step in plans[-1].splitlines())
        texts = {
            "instructions": config.instructions if self._mirror.conversation.reinstructed else "",
            "plan": plans[-1] if active else "",
        }
        # Codex repeats only the pieces that have changed, so each name depends on the whole text.
        # Before 0.173 a compaction drops them too, and a new name brings them back with the next turn.
        compactions = sum(entry.kind == "native compaction" for entry in history)
        return {
            f"{name}_{_digest([text, compactions])[:6]}_{start:07}": {
                "kind": "application",
                "value": text[start : start + PIECE_CHARACTERS],
            }
            for name, text in texts.items()
            for start in range(0, len(text), PIECE_CHARACTERS)
        }

    async def start(self, config: ThreadConfig) -> str:
        """A fresh thread in place of the bound one. It is bound once it has been told the history."""
        conversation, previous = self._mirror.conversation, self._mirror.binding
        self._mirror.unbind()
        self._mirror.update(instructions=config.instructions, reinstructed=False)
        if previous:
            await self.connection.release(previous.thread)
        thread = await self.connection.subscribe(
            "thread/start",
            ephemeral=conversation.incognito,
            dynamicTools=self._tools,
            environments=[] if conversation.restricted else None,
            **config.as_params(),
        )
        self.connection.owned[thread] = config
        return thread

    @contextlib.asynccontextmanager
    async def borrowed(self, thread: str) -> AsyncIterator[None]:
        """A subscription for an operation that is no ordinary turn, and so sets up nothing."""
        connection = self.connection
        taken = connection.owned.pop(thread, None)
        if taken is None:
            # A compaction under no config leaves the thread without instructions, whatever a later resume says.
            self._mirror.update(reinstructed=True)
            await connection.subscribe("thread/resume", threadId=thread, excludeTurns=True)
        try:
            yield
        finally:
            if taken is None:
                await connection.release(thread)
            elif not connection.closed:
                connection.owned[thread] = taken


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()
