"""What a wire format must do for a provider. A dialect is one vendor's rules for a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

import orjson

from codex_compat_upstream.conversation import Context
from codex_compat_upstream.journal import Exchange, Purpose
from codex_compat_upstream.replies import Compact, Form, Framing, Json, Rejection, Reply, Say, Think
from codex_compat_upstream.settings import Settings
from codex_compat_upstream.tools import Call, Tool

Output = Say | Think | Call | Compact | Json
_DELTA_CHARACTERS = 16
_MOST_DELTAS = 64


class Protocol(ABC):
    name: ClassVar[str]
    # The first is the default.
    dialects: ClassVar[tuple[str, ...]]
    # What each method and path under `base_path` is for.
    routes: ClassVar[Mapping[tuple[str, str], Purpose]]
    # How many events open every stream.
    opening_events: ClassVar[int] = 1
    # The variations of a stream that the protocol allows, and those that some servers send all the same.
    forms: ClassVar[tuple[Form, ...]] = ()
    off_spec_forms: ClassVar[tuple[Form, ...]] = ()

    def __init__(self, dialect: str | None = None) -> None:
        self.dialect = dialect or self.dialects[0]
        if self.dialect not in self.dialects:
            known = ", ".join(self.dialects)
            raise ValueError(f"The protocol '{self.name}' has no dialect '{dialect}'. It has: {known}.")

    @property
    def base_path(self) -> str:
        return "/v1"

    # Reading a request. Each step may raise a `Rejection`.

    def key_in(self, headers: Mapping[str, str]) -> str:
        scheme, _, key = headers.get("Authorization", "").partition(" ")
        return key if scheme.lower() == "bearer" else ""

    def required_headers(self, exchange: Exchange) -> Mapping[str, Callable[[str], Rejection]]:
        """Each with what makes the refusal of a request that lacks it."""
        return {}

    def read_body(self, exchange: Exchange, raw: bytes) -> Json:
        return parse_json(raw)

    @abstractmethod
    def parse(self, exchange: Exchange) -> None:
        """From `body`, fill in `given`, and where they apply `purpose`, `anchor`, `thread` and `child`."""

    @abstractmethod
    def check_request(self, exchange: Exchange) -> None:
        """Judge the fields."""

    def oddities(self, body: Json) -> Iterable[Rejection]:
        """What is refused unless the client itself sent it, since a newer client may know more than we do."""
        return ()

    @abstractmethod
    def check_conversation(self, exchange: Exchange, settings: Settings) -> None:
        """Judge the items, once the response that they continue has been found."""

    @abstractmethod
    def context(self, exchange: Exchange) -> Context:
        """What a model would see. This must not fail on a request that was refused."""

    @abstractmethod
    def tools(self, exchange: Exchange) -> Sequence[Tool]:
        """Like the next, this is a part of the context that costs less than the whole."""

    @abstractmethod
    def asks_for_summary(self, exchange: Exchange) -> bool: ...

    @property
    def shows_thoughts(self) -> bool:
        """Whether any answer in this dialect holds reasoning that a later request can return."""
        return True

    @property
    def takes_effort(self) -> bool:
        return True

    @property
    def may_be_text_only(self) -> bool:
        """Whether some of this dialect's models cannot see images."""
        return False

    def thinks(self, exchange: Exchange) -> bool:
        """If not, a reply's thoughts are left out."""
        return True

    # Writing an answer.

    @abstractmethod
    def new_response_id(self) -> str: ...

    @abstractmethod
    def item(self, output: Output, exchange: Exchange, settings: Settings) -> Json:
        """The next entry of `exchange.output`."""

    @abstractmethod
    def whole(self, exchange: Exchange, reply: Reply) -> Json:
        """The answer to a request that asked for no stream."""

    @abstractmethod
    def stream(self, exchange: Exchange, reply: Reply) -> list[Json]:
        """All the events that are sent, up to a scripted break."""

    @abstractmethod
    def is_at(self, event: Json, point: str) -> bool:
        """Whether the event is one of those that a `Point` names."""

    def position_after(self, events: Sequence[Json], point: str | None, count: int = 1) -> int:
        """Just after the `count`th such event, or the last; without one, just after the opening events."""
        if point is None:
            return 0
        found = [index + 1 for index, event in enumerate(events) if self.is_at(event, point)][:count]
        return found[-1] if found else self.opening_events

    def framing(self, reply: Reply) -> Framing:
        """The scripted framing, as far as it is legal in this protocol."""
        return reply.framing

    @abstractmethod
    def error(self, rejection: Rejection) -> Json | list[Json]: ...

    def in_own_words(self, scripted: Rejection) -> Rejection:
        """Scripts name an error by OpenAI's code, whatever the protocol."""
        return scripted

    @abstractmethod
    def too_long(self, tokens: int, window: int) -> Rejection:
        """The error for an input that the model's window cannot hold."""

    def overflow(self, exchange: Exchange, tokens: int, window: int) -> Reply:
        return Reply(rejection=self.too_long(tokens, window))

    def models(self, exchange: Exchange, settings: Settings) -> Json:
        common = {"object": "model", "created": 0, "owned_by": exchange.provider}
        return {"object": "list", "data": [{**common, **model} for model in settings.models]}


def pieces(text: str) -> list[str]:
    """A text as the deltas that stream it."""
    step = max(_DELTA_CHARACTERS, len(text) // _MOST_DELTAS)
    return [text[start : start + step] for start in range(0, len(text), step)]


def parse_json(raw: bytes) -> Json:
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise Rejection(400, f"The request body is not valid JSON: {error}.", "invalid_json") from None
    if not isinstance(body, dict):
        raise Rejection(400, "The request body must be a JSON object.", "invalid_type")
    return body
