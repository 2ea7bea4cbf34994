"""How the built-in drivers talk to the plugins that they load into their hosts: through a folder."""

import secrets
from collections import Counter
from typing import TYPE_CHECKING, Any, cast

import orjson

from codex_compat.hosts.driver import DECLINE_MARKER, REWRITE_MARKER, Driver, Hook, Setup
from codex_compat_upstream.replies import Json, Reply, emit

if TYPE_CHECKING:
    from codex_compat.subjects.subject import Subject

# The profile hands this folder of ${state} to the plugin, as COMPAT_PLUGIN_FOLDER.
FOLDER = "plugin"


class PluginDriver(Driver):
    """The plugin reads plugin.json whenever it is called, and lists its hook calls in CHAT.hooks."""

    def __init__(self, subject: "Subject") -> None:
        super().__init__(subject)
        self._epochs: Counter[str] = Counter()
        self._shared: Json = {"decline": DECLINE_MARKER, "rewrite": REWRITE_MARKER, "instructions": {}}
        self.setup = Setup()

    def before_start(self) -> None:
        self.tell_plugin(epochs=self._epochs)

    def tell_plugin(self, **values: Any) -> None:
        self._shared |= values
        self.subject.write(f"{FOLDER}/plugin.json", orjson.dumps(self._shared).decode())

    async def instruct(self, chat: str, text: str) -> None:
        self.tell_plugin(instructions={**self._shared["instructions"], chat: text})

    async def change_epoch(self, chat: str) -> None:
        self._epochs[chat] += 1
        self.tell_plugin(epochs=self._epochs)

    async def hook_calls(self, chat: str) -> list[Hook]:
        calls = self.subject.state / FOLDER / f"{chat}.hooks"
        return cast(list[Hook], calls.read_text().split()) if calls.exists() else []

    def own_tool_call(self, printing: str) -> Reply:
        return function_call("compat_echo", text=printing)


def function_call(name: str, **arguments: Any) -> Reply:
    serial = secrets.token_hex(8)
    call = {"type": "function_call", "id": f"fc_{serial}", "call_id": f"call_{serial}", "name": name}
    return emit({**call, "arguments": orjson.dumps(arguments).decode(), "status": "completed"})
