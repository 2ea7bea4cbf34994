"""The interface through which contracts operate a host. docs/verify-a-host.md is the guide."""

import importlib
import inspect
import sys
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from codex_compat.errors import HarnessError
from codex_compat.profiles.model import Target
from codex_compat.profiles.placeholders import fill_json
from codex_compat_upstream.replies import Reply

if TYPE_CHECKING:
    from codex_compat.subjects.subject import Subject

Speed = Literal["standard", "fast", "ultrafast"]
Engine = Literal["default", "declining", "ineffective", "rotating", "bootstrap"]
Purpose = Literal["ordinary", "heartbeat", "incognito", "restricted", "own tools"]
SummaryKind = Literal["summary", "branch summary"]
EntryKind = Literal["user", "assistant", "thinking", "tool call", "tool result", "other"] | SummaryKind
Hook = Literal["prompt", "compaction"]
BindingField = Literal["generation", "tools", "connection", "supervisor"]

# What a driver's plugin appends to each result that `tool_result_persist` is given.
REWRITE_MARKER = "REWRITTEN-1"
# The reason that the declining engine gives.
DECLINE_MARKER = "DECLINED-1"


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The host-wide settings that a scenario asks for."""

    engine: Engine = "default"
    byte_guard: bool = False
    # Reach the app-server at ${app_server_url}, instead of starting ${app_server}.
    remote: bool = False
    # Codex's `model_auto_compact_token_limit`.
    native_token_limit: int | None = None
    # The scenario will wait these out, so they should be as short as the host allows.
    short_timeout: bool = False
    short_grace: bool = False


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The values that a set-up has led to."""

    compaction_seconds: float
    grace_seconds: float
    mirror_bytes: int
    # False where the driver's own engine hands the host no history for a fresh thread.
    projects: bool = True


@dataclass(frozen=True)
class Outcome:
    """How an operation ended, and all that the user was shown: the answer, notices or the error."""

    ok: bool
    text: str = ""


@dataclass(frozen=True)
class Entry:
    """One entry of the mirror. Commentary is "other". A tool call's text is its arguments, as a JSON object."""

    id: str
    kind: EntryKind
    text: str
    tool: str = ""
    call_id: str = ""


class Driver(ABC):
    """One instance serves all scenarios of a process. `chat` is whatever `new_conversation` returned.

    The abstract methods are enough for every contract that needs no capability.
    A host's refusal is an `Outcome`; raise `HarnessError` where the driver itself cannot go on.
    """

    # Regular expressions for what the host tells its user.
    resend_notice = r"(?i)re-?send|send .* again"
    incognito_notice = r"(?is)speed.*\bnew\b"

    def __init__(self, subject: "Subject") -> None:
        self.subject = subject
        self.options: dict[str, Any] = fill_json(subject.profile.driver_options, subject.look_up)

    @classmethod
    def install(cls, target: Target) -> Path | None:
        """For a host that the profile's [install] cannot install: the folder that ${install} stands for."""
        return None

    def before_start(self) -> None:  # noqa: B027
        """Write the files that the host starts from. Its folders may have been emptied since the last time."""

    def connected(self) -> AbstractAsyncContextManager[None]:
        """Hold a connection to the running host. It is entered anew after each start."""
        return nullcontext()

    @abstractmethod
    async def set_up(self, setup: Setup) -> Limits:
        """Apply the settings, which must outlast a restart."""

    @abstractmethod
    async def new_conversation(self, purpose: Purpose) -> str: ...

    @abstractmethod
    async def send(self, chat: str, text: str) -> Outcome:
        """Run a turn to its end."""

    @abstractmethod
    async def compact(self, chat: str, by: Literal["user", "plugin"]) -> Outcome: ...

    @abstractmethod
    async def cancel(self, chat: str) -> None:
        """Cancel the compaction that the user has asked for, and a running turn too if the host can."""

    @abstractmethod
    async def history(self, chat: str, *, reasoning: bool) -> list[Entry]:
        """The selected branch: all that is saved, or what a user who hides reasoning is shown."""

    @abstractmethod
    async def native_compactions(self, chat: str) -> list[str]:
        """What the host has recorded of them, in order: "started", "completed" or "failed"."""

    @abstractmethod
    async def rewind(self, chat: str, entry: str) -> Outcome:
        """Erase this user entry and all after it. The id "0" stands for one that does not exist."""

    @abstractmethod
    async def switch_branch(self, chat: str, leaf: str) -> Outcome:
        """Select the branch that ends in this entry. The id "0" stands for one that does not exist."""

    @abstractmethod
    async def save_summary(self, chat: str, kind: SummaryKind, text: str) -> None:
        """Save a summary as the first entry of a new conversation."""

    @abstractmethod
    async def instruct(self, chat: str, text: str) -> None:
        """Change the system instructions that the host gives to this conversation's turns."""

    async def set_speed(self, chat: str, speed: Speed) -> Outcome:
        raise self._lacks("set_speed")

    async def add_note(self, chat: str, text: str) -> None:
        """Add a message to the mirror without running a turn."""
        raise self._lacks("add_note")

    async def heartbeat(self, chat: str, text: str) -> Outcome:
        raise self._lacks("heartbeat")

    async def send_isolated(self, chat: str, text: str) -> Outcome:
        """Run a turn that may use only the host's own tools."""
        raise self._lacks("send_isolated")

    async def side_question(self, chat: str, text: str) -> Outcome:
        raise self._lacks("side_question")

    async def generation(self, chat: str) -> str:
        raise self._lacks("generation")

    async def change_epoch(self, chat: str) -> None:
        """Have the bootstrap engine ask for a new projection."""
        raise self._lacks("change_epoch")

    async def hook_calls(self, chat: str) -> list[Hook]:
        raise self._lacks("hook_calls")

    def plan_call(self, step: str) -> Reply:
        """The model's reply that makes this step the active plan."""
        raise self._lacks("plan_call")

    def own_tool_call(self, printing: str) -> Reply:
        """The model's reply that calls one of the host's own tools, which returns this text."""
        raise self._lacks("own_tool_call")

    async def ownership(self, chat: str) -> object:
        """The thread configuration that the host believes it has set up, or None."""
        raise self._lacks("ownership")

    async def spoil_binding(self, chat: str, field: BindingField) -> None:
        """Make the saved binding look as if it had been made with another value."""
        raise self._lacks("spoil_binding")

    def failing_cuts(self, chat: str) -> AbstractAsyncContextManager[None]:
        """Meanwhile, the write that moves this conversation to another entry fails."""
        raise self._lacks("failing_cuts")

    def frozen_binding(self, chat: str) -> AbstractAsyncContextManager[None]:
        """Meanwhile the saved binding cannot change, so that a rotation gets no further than its commit.

        Without this, the host is killed at its next word to Codex, when it may have moved the binding already.
        """
        return nullcontext()

    def _lacks(self, method: str) -> HarnessError:
        return HarnessError(
            f"The profile claims a capability that needs `{method}`, which {type(self).__name__} lacks."
        )


def driver_class(target: Target) -> type[Driver]:
    """The class that the profile names. Its module may lie beside the profile."""
    named = target.profile.driver or ""
    module, _, name = named.partition(":")
    if not target.built_in and str(target.file.parent) not in sys.path:
        sys.path.append(str(target.file.parent))
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise HarnessError(f"Cannot load the driver '{named}', given as module:Class: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Driver)):
        raise HarnessError(f"The driver '{named}' is no subclass of codex_compat.hosts.api.Driver.")
    if inspect.isabstract(found):
        raise HarnessError(f"The driver '{named}' lacks {', '.join(sorted(found.__abstractmethods__))}.")
    return found
