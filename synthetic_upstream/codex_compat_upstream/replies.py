"""What a provider is scripted to answer, and how the answer is to go wrong."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

if TYPE_CHECKING:
    from codex_compat_upstream.journal import Exchange

Json = dict[str, Any]
Ending = Literal["completed", "failed", "error-event", "incomplete", "cut", "reset"]
# Places in a stream of any protocol: its first event, a piece of text, of reasoning or of a call's input,
# the end of an item, and the event that completes the answer.
Point = Literal["start", "text", "reasoning", "arguments", "item done", "end"]
# The ways in which vendors vary a stream. Each protocol names its own, and ignores the others.
Form = Literal[
    "interleaved",
    "whole-calls",
    "empty-ids",
    "repeated-name",
    "empty-fields",
    "usage-on-finish",
    "usage-in-choice",
    "no-index",
    "no-id",
    "no-done",
    "reasoning-field",
    "pings",
    "unknown-events",
    "empty-fragments",
    "repeated-usage",
    "status-code",
    "detail",
    "error-first",
    "events-first",
    "page",
    "plain-text",
    "no-body",
    "error-string",
    "half-event",
]

_POINT_OF_EVENT: dict[str, Point] = {
    "response.created": "start",
    "response.output_text.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "arguments",
    "response.output_item.done": "item done",
    "response.completed": "end",
}
FIRST_TEXT: Point = "text"
TOOL_RUNS_FILE = "tool-runs.txt"
OUTPUT_TOKENS = 10
DRIP_SECONDS = 0.05


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Think:
    """Reasoning whose text only the issuer can read."""

    text: str
    summary: tuple[str, ...]
    redacted: bool = False


@dataclass(frozen=True)
class RunTool:
    command: str


@dataclass(frozen=True)
class CallTool:
    name: str
    # Text is the input of a custom tool.
    arguments: Mapping[str, Any] | str
    namespace: str = ""
    marker: str = ""


@dataclass(frozen=True)
class Summarise:
    """Say the markers that are in the context."""


@dataclass(frozen=True)
class Compact:
    """Seal the markers that are in the context."""


@dataclass(frozen=True)
class Decide:
    """Choose a call when the request is there, as a model does from its tools and their results."""

    call: Callable[["Exchange"], CallTool]


Part = Say | Think | RunTool | CallTool | Decide | Summarise | Compact | Json


@dataclass(eq=False)
class Rejection(Exception):
    """An error answer. A `detail` rejection has the ChatGPT backend's form, which is a message alone."""

    status: int
    message: str
    code: str | None = None
    param: str | None = None
    type: str = "invalid_request_error"
    extra: Mapping[str, Any] = field(default_factory=dict)
    detail: bool = False
    # A stable name for the cause, also where the wire has no code. It is "scripted" for a script's errors.
    rule: str = ""

    def __post_init__(self) -> None:
        self.rule = self.rule or self.code or f"status_{self.status}"

    @property
    def error(self) -> Json:
        return {
            "message": self.message,
            "type": self.type,
            "param": self.param,
            "code": self.code,
            **self.extra,
        }


def _point(name: str) -> str:
    """The type of a Responses event also names a place: its point if it has one, or else that event."""
    if name not in (*get_args(Point), "error") and "." not in name:
        raise ValueError(f"'{name}' is no point of a stream. Use one of: {', '.join(get_args(Point))}.")
    return _POINT_OF_EVENT.get(name, name)


class Gate:
    """Holds a reply after the `count`th event at the point `after`, or before its first byte if that is None.

    With `inside`, an SSE stream runs on until just after the first byte of that text.
    With `dripping`, that event is repeated meanwhile, like a model that is still writing.
    """

    def __init__(
        self, after: str | None = FIRST_TEXT, *, count: int = 1, inside: str = "", dripping: bool = False
    ) -> None:
        self.after = after
        self.point = after and _point(after)
        self.count = count
        self.inside = inside
        self.dripping = dripping
        self.reached = asyncio.Event()
        self.abandoned = asyncio.Event()
        self.interrupted = asyncio.Event()
        self._released = asyncio.Event()

    def release(self) -> None:
        self._released.set()

    async def hold(self, drip: Callable[[], Awaitable[None]] | None = None) -> None:
        self.reached.set()
        try:
            while drip and self.dripping and not self._released.is_set():
                await drip()
                await asyncio.sleep(DRIP_SECONDS)
            await self._released.wait()
        except (asyncio.CancelledError, ConnectionError):
            if not self.interrupted.is_set():
                self.abandoned.set()
            raise


@dataclass(frozen=True)
class Framing:
    """One of the legal ways to write a stream as SSE."""

    newline: bytes = b"\n"
    event_lines: bool = True
    space: bool = True
    comments: bool = False
    done: bool = False
    chunk_bytes: int = 0
    # Without chunked encoding, closing the connection is what ends the body.
    chunked: bool = True
    # The ChatGPT backend sends no Content-Type. Such a stream is never chunked, since aiohttp would add one.
    labelled: bool = True


@dataclass(frozen=True)
class Reply:
    parts: tuple[Part, ...] = ()
    # Used only for a request whose last marked user message holds this marker.
    to: str | None = None
    # Used only in the thread with this id, or only in a child thread of this kind.
    thread: str | None = None
    child: str | None = None
    # Used only for a request of which this is true.
    when: Callable[["Exchange"], bool] | None = None
    times: float = 1
    # All the input tokens, and those of them that were read from the cache or written to it.
    tokens: int = 100
    cached: int = 0
    cache_written: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    # Overrides for the final response object, such as its usage.
    response: Mapping[str, Any] = field(default_factory=dict)
    # Further events, sent right after those that open the stream.
    events: tuple[Json, ...] = ()
    rejection: Rejection | None = None
    ending: Ending = "completed"
    ends_after: str | None = FIRST_TEXT
    # The code and reason of the close frame with which a cut socket ends.
    close: tuple[int, str] | None = None
    gate: Gate | None = None
    framing: Framing = Framing()
    forms: tuple[Form, ...] = ()

    def __add__(self, other: "Reply") -> Self:
        """Both replies' output in one response."""
        return replace(self, parts=self.parts + other.parts)

    def always(self) -> Self:
        """Answer every further turn like this, a subject's own retries included."""
        return replace(self, times=math.inf)

    def in_thread(self, thread_id: str) -> Self:
        return replace(self, thread=thread_id)

    def in_child(self, kind: Literal["sub-agent", "review", "guardian"]) -> Self:
        return replace(self, child=kind)

    def using(self, tokens: int, *, cached: int = 0, cache_written: int = 0) -> Self:
        """Report this many input tokens; a large number makes Codex compact by itself."""
        return replace(self, tokens=tokens, cached=cached, cache_written=cache_written)

    def held(self, gate: Gate) -> Self:
        return replace(self, gate=gate)

    def framed(self, framing: Framing) -> Self:
        return replace(self, framing=framing)

    def in_form(self, *forms: Form) -> Self:
        if unknown := set(forms).difference(get_args(Form)):
            raise ValueError(
                f"'{unknown.pop()}' is no form of a stream. Use one of: {', '.join(get_args(Form))}."
            )
        return replace(self, forms=forms)

    def with_headers(self, headers: Mapping[str, str]) -> Self:
        return replace(self, headers=headers)

    def with_response(self, **fields: Any) -> Self:
        return replace(self, response=fields)

    def with_events(self, *events: Json) -> Self:
        return replace(self, events=events)

    def ended(
        self, ending: Ending, *, after: str | None = FIRST_TEXT, code: str = "", message: str = ""
    ) -> Self:
        """Stop after the first event at that point, or before any. `code` is the error's, or why it is incomplete."""
        status = 500 if code == "server_error" else 400
        error = Rejection(status, message or f"Scripted {code or ending}.", code, rule="scripted")
        return replace(self, ending=ending, ends_after=after and _point(after), rejection=error)

    def closed(self, code: int, reason: str = "", *, after: str = FIRST_TEXT) -> Self:
        """Close the WebSocket with this code in mid-answer. An HTTP stream is cut there."""
        return replace(self.ended("cut", after=after), close=(code, reason))


def say(text: str, *, to: str | None = None) -> Reply:
    return Reply((Say(text),), to=to)


def think(text: str, *, summary: Sequence[str] = ("Thinking it over.",), redacted: bool = False) -> Reply:
    """Encrypted reasoning, as in `think("THOUGHT-1") + say("ANSWER-1")`."""
    return Reply((Think(text, tuple(summary), redacted),))


def run_tool(*, printing: str, to: str | None = None) -> Reply:
    """Have the client run a shell command that prints this text and leaves a count of its runs."""
    # Escapes keep the marker out of the call, or a dropped result would go unseen.
    escaped = "".join(f"\\{byte:03o}" for byte in printing.encode())
    return Reply((RunTool(f"printf '{escaped}\\n'; echo run >> {TOOL_RUNS_FILE}"),), to=to)


def call_tool(
    name: str,
    arguments: Mapping[str, Any] | str,
    *,
    namespace: str = "",
    marker: str = "",
    to: str | None = None,
) -> Reply:
    """Call a tool in the form in which it is offered. `marker`, in its description, finds a renamed one."""
    return Reply((CallTool(name, arguments, namespace, marker),), to=to)


def recall() -> Reply:
    """Answer with the markers that are in the context."""
    return Reply((Summarise(),))


def compaction() -> Reply:
    """The usual answer to a compaction request, to be held or broken with `will_compact`."""
    return Reply((Compact(),))


def emit(*items: Json) -> Reply:
    """Output items exactly as given."""
    return Reply(items)


def refuse(
    status: int,
    code: str | None = None,
    message: str = "Scripted refusal.",
    *,
    type: str = "invalid_request_error",
    **extra: Any,
) -> Reply:
    return Reply(rejection=Rejection(status, message, code, type=type, extra=extra, rule="scripted"))
