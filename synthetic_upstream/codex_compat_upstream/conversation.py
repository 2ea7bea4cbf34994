"""What a model sees, apart from any wire format."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from codex_compat_upstream.tools import Tool

Kind = Literal["instructions", "user", "assistant", "tool call", "tool result", "reasoning", "compaction"]

# The exceptions look like markers and occur in the prompts of Codex and of bridges.
# A pattern that begins with a character class is searched for many times faster than one that looks behind first.
_MARKER = re.compile(
    r"[A-Z](?<![A-Z-].)[A-Z]{2}(?!(?<=GPT|GLM|ISO|RFC|PEP|CVE|SHA|AES|UTF|TLS)-|.(?<=HTTP|JSON|KIMI|QWEN)-)"
    r"[A-Z]*(?:-[A-Z]+)*-\d+"
)
_SUMMARY_WORDS = re.compile(
    r"summar|compact|condens|checkpoint|hand-?off|recap|总结|摘要|压缩", re.IGNORECASE
)
_LONGEST_SUMMARY_PROMPT = 4096
_UNPAIRED = {
    "repeated call": "Duplicate tool call found",
    "result without call": "No tool call found for the output",
    "call without result": "No tool output found for the call",
}


def markers_in(text: str) -> tuple[str, ...]:
    """Tokens such as ANSWER-1, by which contracts follow a piece of conversation."""
    return tuple(_MARKER.findall(text))


@dataclass(frozen=True)
class ContextItem:
    """One item of a context. The text of a sealed item is what its seal holds."""

    kind: Kind
    text: str
    call_id: str = ""
    tool: str = ""
    images: int = 0
    # The provider ran this tool itself, so the client owes no result.
    hosted: bool = False
    # A call's tool as the wire names it, where `tool` is for a transcript.
    name: str = field(default="", compare=False)

    @cached_property
    def markers(self) -> tuple[str, ...]:
        return markers_in(self.text)


class Unpaired(NamedTuple):
    fault: Literal["repeated call", "result without call", "call without result"]
    call_id: str

    def __str__(self) -> str:
        return _UNPAIRED[self.fault]


class Pairing:
    """Follows the calls and results of one conversation, in order."""

    def __init__(self) -> None:
        self._called: set[str] = set()
        self._waiting: dict[str, None] = {}

    def call(self, call_id: str) -> list[Unpaired]:
        repeated = call_id in self._called
        self._called.add(call_id)
        self._waiting[call_id] = None
        return [Unpaired("repeated call", call_id)] if repeated else []

    def result(self, call_id: str) -> list[Unpaired]:
        self._waiting.pop(call_id, None)
        return [] if call_id in self._called else [Unpaired("result without call", call_id)]

    def unanswered(self) -> list[Unpaired]:
        return [Unpaired("call without result", call_id) for call_id in self._waiting]


@dataclass(frozen=True)
class Context:
    """Everything that a model would see for one request, with chains followed and seals opened."""

    entries: tuple[ContextItem, ...]
    tools: tuple[Tool, ...] = ()

    @classmethod
    def of(cls, entries: Iterable[ContextItem], tools: Iterable[Tool] = ()) -> "Context":
        return cls(tuple(entries), tuple(tools))

    @property
    def markers(self) -> tuple[str, ...]:
        """In order, repeats included."""
        return tuple(marker for entry in self.entries for marker in entry.markers)

    @property
    def instructions(self) -> str:
        return "\n".join(entry.text for entry in self.entries if entry.kind == "instructions")

    def of_kind(self, kind: Kind) -> list[ContextItem]:
        return [entry for entry in self.entries if entry.kind == kind]

    def unpaired(self) -> list[Unpaired]:
        """Each tool call or result that has no partner. Codex has outputs that answer no call, with no id."""
        pairing, faults = Pairing(), []
        for entry in self.entries:
            if entry.call_id and not entry.hosted:
                faults += (pairing.call if entry.kind == "tool call" else pairing.result)(entry.call_id)
        return faults + pairing.unanswered()

    @property
    def asks_for_summary(self) -> bool:
        # A bridge may move instructions behind the question, or add a tool because the history has calls.
        said = [entry for entry in self.entries if entry.kind != "instructions"]
        if not said or said[-1].kind != "user":
            return False
        # Codex's own long prompt speaks of summaries, and a faulty bridge sends it without tools.
        brief = self.instructions if len(self.instructions) < _LONGEST_SUMMARY_PROMPT else ""
        return asks_for_summary(said[-1].text, brief, tools_offered=bool(self.tools))

    def summary(self) -> str:
        """An honest summary keeps every marker of the conversation, and invents none."""
        said = (entry for entry in self.entries if entry.kind not in ("instructions", "reasoning"))
        return " ".join(dict.fromkeys(marker for entry in said for marker in entry.markers))

    def transcript(self) -> list[str]:
        """The marked items and the tool calls, one a line, without ids or a client's boilerplate."""
        return Transcript().extended(self.entries)

    def __str__(self) -> str:
        return "\n".join(self.transcript())


class Transcript:
    """It grows with a chain, so that each request costs only its new entries."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._calls: dict[str, int] = {}

    def extended(self, entries: Iterable[ContextItem]) -> list[str]:
        for entry in entries:
            words = [*entry.markers, *["(image)"] * entry.images]
            if entry.kind in ("tool call", "tool result"):
                number = self._calls.setdefault(entry.call_id, len(self._calls) + 1)
                words = [f"#{number}", entry.tool, *words]
            if words or entry.kind == "compaction":
                line = f"{len(self._lines) + 1} {entry.kind:<11} {' '.join(filter(None, words))}"
                self._lines.append(line.rstrip())
        return self._lines.copy()


def asks_for_summary(last_message: str, instructions: str, *, tools_offered: bool) -> bool:
    """Tell a request for a summary from a turn that only quotes one."""
    if not tools_offered:
        return any(_SUMMARY_WORDS.search(text) for text in (last_message, instructions))
    # In a turn, the user's marked question comes after any quoted summary.
    return bool(_SUMMARY_WORDS.search(_MARKER.split(last_message[-4096:])[-1]))
