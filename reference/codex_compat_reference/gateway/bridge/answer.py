"""Writing one answer as the events of the Responses API."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from secrets import token_hex

from codex_compat_reference.gateway.bridge.prompt import Prompt, Step
from codex_compat_reference.gateway.bridge.refusals import OVERFLOW, OVERLOAD
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.wire import Json

# Both protocols' reasons to stop. Any other is a failure.
_FINISHED = ("stop", "tool_calls", "function_call", "end_turn", "tool_use", "stop_sequence")
_INCOMPLETE = {
    **dict.fromkeys(("length", "max_tokens"), "max_output_tokens"),
    **dict.fromkeys(("content_filter", "sensitive", "refusal"), "content_filter"),
}
_FAILED = {"model_context_window_exceeded": OVERFLOW, "insufficient_system_resource": OVERLOAD}
_ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "tool_search_call": "tsc",
    "compaction": "cmp",
}
_LONGEST_CALL_ID = 64


@dataclass
class _Open:
    """The item whose text is being streamed."""

    item: Json
    pieces: list[str] = field(default_factory=list)


def is_finished(reason: str | None) -> bool:
    return reason in _FINISHED


class Answer:
    """Its methods add to `events`, which the caller empties. Items come one after another, never interleaved."""

    def __init__(self, prompt: Prompt, seal: Callable[[Json], str]) -> None:
        self.events: list[Json] = []
        self.ended = False
        self._output: list[Json] = []
        self.response: Json = {
            "id": f"resp_{token_hex(24)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": prompt.model,
            "status": "in_progress",
            "output": [],
        }
        self._prompt = prompt
        self._seal = seal
        self._open: _Open | None = None
        self._summary: list[str] = []
        self._count = 0
        steps = (turn for turn in prompt.turns if isinstance(turn, Step))
        self._call_ids = {result.call_id for step in steps for result in step.results}
        self._emit("created", response=self.response)

    def still_working(self) -> None:
        self._emit("in_progress", response=self.response)

    def text(self, piece: str) -> None:
        if self._prompt.compacts:
            self._summary.append(piece)
        elif piece:
            if not self._open:
                self._begin({"type": "message", "role": "assistant", "status": "in_progress", "content": []})
                self._emit_in_item("content_part.added", content_index=0, part=_output_text(""))
            self._stream("output_text.delta", piece, content_index=0)

    def end_text(self, status: str = "completed") -> None:
        if self._open and self._open.item["type"] == "message":
            part = _output_text("".join(self._open.pieces))
            self._emit_in_item("output_text.done", content_index=0, text=part["text"])
            self._emit_in_item("content_part.done", content_index=0, part=part)
            self._done(status=status, content=[part])

    def thinking(self, piece: str) -> None:
        """For display. What the provider must get back is given to `end_thinking`."""
        if piece and not self._prompt.compacts:
            self.end_text()
            if not self._open:
                self._begin({"type": "reasoning", "summary": []})
                self._emit_in_item("reasoning_summary_part.added", summary_index=0, part=_summary_text(""))
            self._stream("reasoning_summary_text.delta", piece, summary_index=0)

    def end_thinking(self, state: Json) -> None:
        if self._prompt.compacts:
            return
        self.end_text()
        summary = [_summary_text("".join(self._open.pieces))] if self._open else []
        for part in summary:
            self._emit_in_item("reasoning_summary_text.done", summary_index=0, text=part["text"])
            self._emit_in_item("reasoning_summary_part.done", summary_index=0, part=part)
        if not summary:
            self._begin({"type": "reasoning", "summary": []})
        self._done(summary=summary, encrypted_content=self._seal({**state, "answer": self.response["id"]}))

    def call_id(self, given: str | None) -> str:
        """Some servers send none, and some the same in every answer."""
        if not given or given in self._call_ids or len(given) > _LONGEST_CALL_ID:
            given = f"call_{token_hex(12)}"
        self._call_ids.add(given)
        return given

    def call(self, call_id: str, name: str, arguments: str) -> None:
        """Only for a call that is known to be whole: Codex runs and keeps even one that is marked incomplete."""
        if self._prompt.compacts:
            return
        self.end_text()
        item = {**self._prompt.tools.item(name, arguments), "call_id": call_id, "status": "in_progress"}
        holder = "input" if "input" in item else "arguments"
        if item["type"] == "tool_search_call":
            self._begin(item)
        else:
            self._begin({**item, holder: ""})
            self._stream(f"{item['type']}_{holder}.delta", item[holder])
            self._emit_in_item(f"{item['type']}_{holder}.done", **{holder: item[holder]})
        self._done(status="completed", **{holder: item[holder]})

    def used(self, *, given: int, cached: int, written: int, reasoning: int) -> None:
        """`given` includes `cached`, or Codex would compact too late."""
        usage = {
            "input_tokens": given,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": reasoning},
            "total_tokens": given + written,
        }
        self.response = {**self.response, "usage": usage}

    def stop(self, reason: str | None) -> None:
        """None if the stream ended without a reason."""
        if reason in _INCOMPLETE:
            self.end_text("incomplete")
            self._end("incomplete", incomplete_details={"reason": _INCOMPLETE[reason]})
        elif not is_finished(reason):
            cause = f"its reason to stop was {reason!r}" if reason else "its stream ended early"
            code = _FAILED.get(reason or "", "server_error")
            self.fail(Refusal(code, f"The provider did not finish its answer: {cause}.", 502))
        elif not self._prompt.compacts:
            self.end_text()
            self._end("completed")
        elif summary := "".join(self._summary).strip():
            self._begin({"type": "compaction", "encrypted_content": self._seal({"summary": summary})})
            self._done()
            self._end("completed")
        else:
            self.fail(Refusal("server_error", "The model wrote no summary, so nothing was compacted.", 502))

    def fail(self, refusal: Refusal) -> None:
        self._end("failed", error={"code": refusal.code, "message": str(refusal)})

    def _end(self, status: str, **fields: object) -> None:
        self.ended = True
        self.response = {**self.response, "status": status, "output": self._output, **fields}
        self._emit(status, response=self.response)

    def _begin(self, item: Json) -> None:
        self._open = _Open({"id": f"{_ID_PREFIXES[item['type']]}_{token_hex(24)}", **item})
        self._emit("output_item.added", output_index=len(self._output), item=self._open.item)

    def _stream(self, kind: str, piece: str, **fields: object) -> None:
        assert self._open
        self._open.pieces.append(piece)
        self._emit_in_item(kind, delta=piece, **fields)

    def _done(self, **fields: object) -> None:
        assert self._open
        item, self._open = {**self._open.item, **fields}, None
        self._emit("output_item.done", output_index=len(self._output), item=item)
        self._output.append(item)

    def _emit_in_item(self, kind: str, **fields: object) -> None:
        assert self._open
        self._emit(kind, item_id=self._open.item["id"], output_index=len(self._output), **fields)

    def _emit(self, kind: str, **fields: object) -> None:
        self.events.append({"type": f"response.{kind}", "sequence_number": self._count, **fields})
        self._count += 1


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _summary_text(text: str) -> Json:
    return {"type": "summary_text", "text": text}
