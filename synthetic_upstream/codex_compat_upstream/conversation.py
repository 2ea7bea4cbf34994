"""What a model sees, apart from any wire format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Kind = Literal["instructions", "user", "assistant", "tool call", "tool result", "reasoning", "compaction"]

# The exceptions look like markers and occur in Codex's own prompts.
_MARKER = re.compile(r"(?<![A-Z-])(?!(?:GPT|ISO|RFC|SHA|UTF)-)[A-Z]{3,}(?:-[A-Z]+)*-\d+")
_SUMMARY_WORDS = re.compile(
    r"summar|compact|condens|checkpoint|hand-?off|recap|总结|摘要|压缩", re.IGNORECASE
)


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

    @cached_property
    def markers(self) -> tuple[str, ...]:
        return markers_in(self.text)


@dataclass(frozen=True)
class Context:
    """Everything that a model would see for one request, with chains followed and seals opened."""

    entries: tuple[ContextItem, ...]

    @classmethod
    def of(cls, entries: Iterable[ContextItem]) -> "Context":
        return cls(tuple(entries))

    @property
    def markers(self) -> tuple[str, ...]:
        """In order, repeats included."""
        return tuple(marker for entry in self.entries for marker in entry.markers)

    @property
    def instructions(self) -> str:
        return "\n".join(entry.text for entry in self.entries if entry.kind == "instructions")

    def of_kind(self, kind: Kind) -> list[ContextItem]:
        return [entry for entry in self.entries if entry.kind == kind]

    def summary(self) -> str:
        """An honest summary keeps every marker of the conversation, and invents none."""
        said = (entry for entry in self.entries if entry.kind not in ("instructions", "reasoning"))
        return " ".join(dict.fromkeys(marker for entry in said for marker in entry.markers))

    def transcript(self) -> list[str]:
        """The marked items and the tool calls, one a line, without ids or a client's boilerplate."""
        return [f"{number} {line}" for number, line in enumerate(self._lines(), 1)]

    def _lines(self) -> Iterator[str]:
        calls: dict[str, int] = {}
        for entry in self.entries:
            words = [*entry.markers, *["(image)"] * entry.images]
            if entry.kind in ("tool call", "tool result"):
                number = calls.setdefault(entry.call_id, len(calls) + 1)
                words = [f"#{number}", entry.tool, *words]
            if words or entry.kind == "compaction":
                yield f"{entry.kind:<11} {' '.join(filter(None, words))}".rstrip()

    def __str__(self) -> str:
        return "\n".join(self.transcript())


def asks_for_summary(last_message: str, instructions: str, *, tools_offered: bool) -> bool:
    """Tell a request for a summary from a turn that only quotes one."""
    if not tools_offered:
        return any(_SUMMARY_WORDS.search(text) for text in (last_message, instructions))
    # In a turn, the user's marked question comes after any quoted summary.
    return bool(_SUMMARY_WORDS.search(_MARKER.split(last_message[-4096:])[-1]))
