"""What is noted of each request to a real provider."""

import time
from dataclasses import dataclass, field
from typing import Any

from codex_compat.clients.wire import object_in
from codex_compat.recording.sse import Json
from codex_compat.results.model import Transport
from codex_compat_upstream.responses.items import COMPACTIONS

# Statuses that speak of the account or the service, not of what the gateway made of a request.
OUTAGES = frozenset({401, 402, 403, 404, 408, 429, *range(500, 600)})
OUTAGE_CODES = frozenset(
    {"rate_limit_exceeded", "insufficient_quota", "server_error", "server_is_overloaded"}
)


def holds_seal(body: Json) -> bool:
    given = body.get("input")
    items = given if isinstance(given, list) else []
    return any(isinstance(item, dict) and str(item.get("type")) in COMPACTIONS for item in items)


@dataclass(eq=False)
class ForwardedRequest:
    """An HTTP request, an upgrade or a WebSocket frame, with its answer."""

    provider: str
    transport: Transport
    path: str
    request: str = ""
    sealed: bool = False
    status: int = 0
    completed: bool = False
    error: str = ""
    error_code: str = ""
    at: float = field(default_factory=time.monotonic)
    ended_at: float = 0

    @property
    def outage(self) -> bool:
        return self.status in OUTAGES or self.error_code in OUTAGE_CODES

    @property
    def outcome(self) -> str:
        return "completed" if self.completed else f"{self.status or 'no answer'} {self.error}".strip()

    def note(self, event: Json) -> None:
        self.ended_at = time.monotonic()
        self.completed |= event["type"] == "response.completed"
        if error := object_in(event, "error") or object_in(object_in(event, "response"), "error"):
            self.error, self.error_code = str(error.get("message"))[:600], str(error.get("code"))
            self.status = event["status"] if isinstance(event.get("status"), int) else self.status

    def as_json(self) -> dict[str, Any]:
        """No header and no answer is kept, since a real provider's name the account."""
        names = ("provider", "transport", "path", "sealed", "outcome", "request")
        return {name: getattr(self, name) for name in names}
