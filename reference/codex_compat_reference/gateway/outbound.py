"""The two changes that a provider's events undergo: secrets go, and the catalog's tag becomes the gateway's."""

from collections.abc import Awaitable, Callable

import msgspec

from codex_compat_reference.gateway.redaction import REDACTED, Secrets
from codex_compat_reference.gateway.wire import Event, Json, parse_reply

MODELS_TAG = "x-models-etag"
# Text that ends in fewer of a secret's first characters is too common to wait on.
_TELLING_START = 4
_FAILURES = ("error", "response.failed")


class Outbound:
    """Serves one stream. It holds deltas back only while their text ends in the start of a secret."""

    def __init__(self, secrets: Secrets, own_tag: Callable[[str], Awaitable[str]]) -> None:
        self._secrets = secrets
        self._own_tag = own_tag
        self._held: list[tuple[bytes, str]] = []
        self._sent_tail = ""

    async def feed(self, event: Event, raw: bytes) -> list[bytes]:
        """The events that the client is to get now."""
        raw = self._secrets.hide_in_error(raw) if event.type in _FAILURES else self._secrets.hide(raw)
        if isinstance(event.delta, str):
            return self._delta(raw, self._secrets.hide_in_text(event.delta, error=False))
        if event.type.endswith(".metadata") and MODELS_TAG.encode() in raw.lower():
            raw = await self._with_own_tag(raw)
        return [*self.release(), raw]

    def release(self) -> list[bytes]:
        held, self._held = self._held, []
        return [raw for raw, _ in held]

    def _delta(self, raw: bytes, delta: str) -> list[bytes]:
        self._held.append((raw, delta))
        waiting = "".join(delta for _, delta in self._held)
        text = self._sent_tail + waiting
        forms = [form for form in self._secrets.forms if form[:_TELLING_START] in text]
        for form in forms:
            if (at := text.find(form)) >= 0:
                before, after = text[len(self._sent_tail) : at], text[at + len(form) :]
                hidden = before + REDACTED.decode() + after
                merged = msgspec.json.encode({**parse_reply(raw, dict), "delta": hidden})
                self._held, self._sent_tail = [], ""
                return self._delta(merged, hidden)
        starts = (form[:length] for form in forms for length in range(_TELLING_START, len(form)))
        if any(map(text.endswith, starts)):
            return []
        self._sent_tail = text[1 - _TELLING_START :]
        return self.release()

    async def _with_own_tag(self, raw: bytes) -> bytes:
        event: Json = parse_reply(raw, dict)
        headers = event.get("headers")
        if not isinstance(headers, dict):
            return raw
        for name, value in headers.items():
            if name.lower() == MODELS_TAG:
                headers[name] = await self._own_tag(str(value))
        return msgspec.json.encode(event)
