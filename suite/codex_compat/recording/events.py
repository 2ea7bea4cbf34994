"""What came back for one Responses request, read as Codex reads it."""

import contextlib

import orjson

from codex_compat.recording.sse import Json
from codex_compat_upstream.reading import object_in

ENDINGS = ("response.completed", "response.failed", "response.incomplete")


class Answered:
    """The readings that a client's own answer and a recorded call share."""

    status: int
    events: list[Json]
    # The body where it is no stream, or how the connection broke.
    text: str

    @property
    def json(self) -> Json:
        return json_object(self.text)

    @property
    def ending(self) -> Json:
        return next((event for event in self.events if event["type"] in ENDINGS), {})

    @property
    def completed(self) -> bool:
        return self.ending.get("type") == "response.completed" and isinstance(self.response.get("id"), str)

    @property
    def response(self) -> Json:
        return object_in(self.ending, "response")

    @property
    def items(self) -> list[Json]:
        """Codex takes items from these events alone."""
        return [
            object_in(event, "item") for event in self.events if event["type"] == "response.output_item.done"
        ]

    @property
    def error(self) -> Json:
        frames = (object_in(event, "error") for event in self.events if event["type"] == "error")
        return object_in(self.response, "error") or next(frames, {}) or object_in(self.json, "error")

    def __str__(self) -> str:
        last = f"last event {self.events[-1]['type']}" if self.events else ""
        cause = str(self.error.get("message") or self.text)
        cause = cause if len(cause) <= 400 else f"{cause[:400]}… ({len(cause)} characters in all)"
        return ", ".join(filter(None, (f"status {self.status}" if self.status else "no answer", last, cause)))


def json_object(raw: bytes | str) -> Json:
    with contextlib.suppress(orjson.JSONDecodeError):
        return object_in(orjson.loads(raw))
    return {}
