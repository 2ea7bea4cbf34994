"""What the mirror stores."""

from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Speed = Literal["standard", "fast", "ultrafast"]
SummaryKind = Literal["summary", "branch summary"]
Kind = (
    Literal["user", "assistant", "thinking", "tool call", "tool result", "plan", "native compaction"]
    | SummaryKind
)


class Entry(Struct, frozen=True):
    """A tool call's text is its arguments, as JSON. A native compaction's is its status."""

    kind: Kind
    text: str
    tool: str = ""
    call_id: str = ""
    id: int = 0


class OpenTurn(Struct, frozen=True, kw_only=True):
    """A turn that was about to be sent, and whose end has not been heard."""

    thread: str
    # The id that the host gave to the prompt.
    message: str
    request: str
    # The mirror's last entry before it.
    after: int


class Conversation(Struct, frozen=True, kw_only=True):
    key: str
    generation: str
    predecessor: str | None = None
    # The newest entry of the selected branch.
    leaf: int | None = None
    speed: Speed = "standard"
    incognito: bool = False
    # Its native threads get no shell and no files.
    restricted: bool = False
    open_turn: OpenTurn | None = None
    # The instructions that its thread was given last, and whether it may have lost them.
    instructions: str = ""
    reinstructed: bool = False


class Binding(Struct, frozen=True, kw_only=True):
    """The native thread that continues a conversation, and the terms on which it was started."""

    thread: str
    generation: str
    tools: str
    connection: str
    supervisor: str
    restricted: bool
    epoch: str | None


def in_context(history: list[Entry]) -> list[Entry]:
    """A summary stands for all that precedes it."""
    start = max((index for index, entry in enumerate(history) if entry.kind == "summary"), default=0)
    return history[start:]


def size_of(entries: list[Entry]) -> int:
    return sum(len(entry.text.encode()) for entry in entries)
