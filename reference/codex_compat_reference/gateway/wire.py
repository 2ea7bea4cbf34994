"""The little of the Responses API that the gateway reads on every request. The rest stays bytes."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from codex_compat_reference.gateway.errors import Refusal

Json = dict[str, Any]
T = TypeVar("T")

COMPACTIONS = ("compaction", "compaction_summary", "context_compaction")
ENDINGS = ("response.completed", "response.incomplete", "response.failed", "error")
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class ItemHead(Struct, frozen=True, gc=False):
    type: str = "message"
    id: str | None = None
    encrypted_content: str | None = None

    @property
    def seal(self) -> str | None:
        return seal_of(self.type, self.id, self.encrypted_content)


def seal_of(kind: object, item_id: str | None, encrypted_content: str | None) -> str | None:
    """What only the item's issuer can resolve. Reasoning with no ciphertext is looked up by its id."""
    if kind == "reasoning":
        return encrypted_content or item_id
    return encrypted_content if kind in COMPACTIONS else None


class Frame(Struct, frozen=True):
    type: Any = None
    response_id: Any = None


class _Metadata(Struct, frozen=True):
    thread_id: str = ""
    turn: Any = field(default=None, name="x-codex-turn-metadata")
    parent: Any = field(default=None, name="x-codex-parent-thread-id")


class Request(Struct, frozen=True):
    model: Any = None
    input: list[ItemHead] | str | None = None
    stream: bool | None = None
    previous_response_id: str | None = None
    stream_id: str | None = None
    client_metadata: _Metadata | None = None

    @property
    def seals(self) -> list[str]:
        return [seal for item in self.input if (seal := item.seal)] if isinstance(self.input, list) else []

    def thread_id(self, headers: Mapping[str, str]) -> str:
        """The body comes first: a socket's headers are as old as its handshake."""
        stated = self.client_metadata and self.client_metadata.thread_id
        return stated or headers.get("thread-id") or headers.get("session-id", "")

    def ancestors(self, headers: Mapping[str, str]) -> list[str]:
        """The threads from which Codex says that this one descends, nearest first."""
        stated = self.client_metadata or _Metadata()
        turn: Json = parse_reply(
            str(stated.turn or headers.get("x-codex-turn-metadata")).encode(errors="replace"), dict
        )
        parent = turn.get("parent_thread_id") or stated.parent or headers.get("x-codex-parent-thread-id")
        named = (turn.get("forked_from_thread_id"), parent, turn.get("session_id"))
        return [thread for thread in named if isinstance(thread, str)]


class _Error(Struct, frozen=True):
    code: Any = None


class Response(Struct, frozen=True):
    id: str | None = None
    output: list[Raw] | None = None
    error: _Error | None = None


class Event(Struct, frozen=True):
    type: str = ""
    stream_id: str | None = None
    item: Raw = Raw()
    delta: Any = None
    response: Response | None = None
    error: _Error | None = None


def parse_request(raw: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(raw, type=shape)
    except RecursionError:
        raise Refusal("request_too_deep", "The request's JSON is nested too deeply.") from None
    except UNREADABLE as error:
        raise Refusal("invalid_json", f"The request is not the JSON that was expected: {error}.") from None


def parse_reply(raw: bytes | Raw, shape: type[T]) -> T:
    """What the gateway cannot read in a reply is the client's to judge, so it counts as empty here."""
    try:
        return msgspec.json.decode(raw, type=shape)
    except UNREADABLE:
        return shape()


def object_at(parent: Json, name: str) -> Json:
    found = parent.get(name)
    return found if isinstance(found, dict) else {}


def input_items(body: Json) -> list[Json]:
    given = body.get("input") or []
    return [{"type": "message", "role": "user", "content": given}] if isinstance(given, str) else given
