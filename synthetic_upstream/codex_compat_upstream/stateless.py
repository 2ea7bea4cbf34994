"""What Chat Completions and Anthropic Messages share: each request holds the whole list of messages."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from codex_compat_upstream.conversation import Context, ContextItem
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.protocol import Protocol
from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.replies import TOOL_RUNS_FILE, Json, Rejection
from codex_compat_upstream.tools import transcript_name

# The window that a scripted overflow speaks of.
_SCRIPTED_WINDOW = 200_000
_INSTRUCTING = ("system", "developer")


def call_entry(name: str, given: str, call_id: str) -> ContextItem:
    """A bridge may give the shell tool any name, so a command of `run_tool` is known by its text."""
    return ContextItem(
        "tool call", given, call_id, "exec" if TOOL_RUNS_FILE in given else transcript_name(name), name=name
    )


class Stateless(Protocol):
    @abstractmethod
    def entries(self, exchange: Exchange, given: list[Json]) -> Iterator[ContextItem]: ...

    @abstractmethod
    def trouble(self, code: str | None) -> Rejection | None:
        """The vendor's own form of the error that has this code at OpenAI, if it differs."""

    def parse(self, exchange: Exchange) -> None:
        exchange.given = objects_in(exchange.body.get("messages"))

    def context(self, exchange: Exchange) -> Context:
        return Context.of(self.entries(exchange, exchange.given), self.tools(exchange))

    def asks_for_summary(self, exchange: Exchange) -> bool:
        said = (message for message in reversed(exchange.given) if message["role"] not in _INSTRUCTING)
        last = next(said, None)
        if last is None or last["role"] != "user":
            return False
        first = [message for message in exchange.given[:1] if message["role"] in _INSTRUCTING]
        return Context.of(self.entries(exchange, [*first, last]), self.tools(exchange)).asks_for_summary

    def in_own_words(self, scripted: Rejection) -> Rejection:
        if scripted.code == "context_length_exceeded":
            return replace(self.too_long(_SCRIPTED_WINDOW + 1, _SCRIPTED_WINDOW), rule=scripted.rule)
        if own := self.trouble(scripted.code):
            return replace(scripted, status=own.status, code=own.code, type=own.type, message=own.message)
        return scripted
