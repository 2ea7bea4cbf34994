"""Reading an Anthropic Messages stream. Pings, and events and blocks that it does not know, are skipped."""

from collections import defaultdict

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.bridge.answer import Answer, is_finished
from codex_compat_reference.gateway.bridge.refusals import translate_refusal
from codex_compat_reference.gateway.wire import Frame, Json


class _Usage(Struct, frozen=True, omit_defaults=True):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None


class _Block(Struct, frozen=True):
    """A block as it starts, or a delta of one."""

    type: str = ""
    id: str | None = None
    name: str = ""
    input: Json | None = None
    data: str = ""
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    partial_json: str = ""
    stop_reason: str | None = None


class _Message(Struct, frozen=True):
    usage: _Usage | None = None


class _Event(Struct, frozen=True):
    message: _Message = _Message()
    content_block: _Block = _Block()
    delta: _Block = _Block()
    usage: _Usage | None = None


_decode = msgspec.json.Decoder(_Event).decode


class AnthropicStream:
    """A call waits for the next block or the stop reason: its block also stops when the tokens run out."""

    def __init__(self, answer: Answer, prefix: int) -> None:
        self._answer = answer
        self._prefix = prefix
        self._block = _Block()
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._usage: defaultdict[str, int] = defaultdict(int)
        self._reason: str | None = None

    def read(self, data: bytes) -> None:
        match msgspec.json.decode(data, type=Frame).type:
            case "message_start":
                self._used(_decode(data).message.usage)
            case "content_block_start":
                self._end_block()
                self._block = _decode(data).content_block
                self._grow(self._block)
            case "content_block_delta":
                self._grow(_decode(data).delta)
            case "content_block_stop" if self._block.type in ("thinking", "redacted_thinking"):
                self._end_block()
            case "message_delta":
                event = _decode(data)
                self._reason = event.delta.stop_reason or self._reason
                self._used(event.usage)
            case "message_stop":
                if is_finished(self._reason):
                    self._end_block()
                self._answer.stop(self._reason)
            case "error":
                raise translate_refusal(data)

    def end(self) -> None:
        self._answer.stop(None)

    def _grow(self, piece: _Block) -> None:
        if self._block.type == "text":
            self._answer.text(piece.text)
        elif self._block.type == "thinking":
            self._answer.thinking(piece.thinking)
            self._pieces["thinking"].append(piece.thinking)
            self._pieces["signature"].append(piece.signature or "")
        else:
            self._pieces["input"].append(piece.partial_json)

    def _end_block(self) -> None:
        block, answer = self._block, self._answer
        whole = {name: "".join(pieces) for name, pieces in self._pieces.items()}
        self._block = _Block()
        self._pieces.clear()
        if block.type == "tool_use":
            arguments = whole["input"] or msgspec.json.encode(block.input or {}).decode()
            answer.call(answer.call_id(block.id), block.name, arguments)
        elif block.type in ("thinking", "redacted_thinking"):
            fields = whole if block.type == "thinking" else {"data": block.data}
            answer.end_thinking({"block": {"type": block.type, **fields}, "prefix": self._prefix})

    def _used(self, usage: _Usage | None) -> None:
        """The counts are cumulative, and `input_tokens` leaves out whatever touched the cache."""
        counts = self._usage
        counts.update({name: count for name, count in msgspec.to_builtins(usage or {}).items() if count})
        cached = counts["cache_read_input_tokens"]
        given = counts["input_tokens"] + cached + counts["cache_creation_input_tokens"]
        self._answer.used(given=given, cached=cached, written=counts["output_tokens"], reasoning=0)
