"""What a provider's refusal means, whether it came as an HTTP error, an error frame or a failed response."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from codex_compat_reference.gateway.wire import Json, object_at, parse_reply

_SPENT = re.compile(
    r"usage_limit_reached|usage_not_included|insufficient_quota|credit_balance_exhausted|spend_limit_exceeded"
)
_LONGEST_REST_SECONDS = 366 * 86_400


@dataclass(frozen=True)
class Failure:
    status: int | None
    error: Json
    retry_after: str = ""

    @property
    def spent(self) -> bool:
        """A mere rate limit is not: it passes in seconds, and a move would cost the thread its cache."""
        return self.status == 402 or bool(_SPENT.search(f"{self.error.get('type')} {self.error.get('code')}"))

    @property
    def resets_at(self) -> float | None:
        now = time.time()
        stated = ((self.error.get("resets_at"), 0), (self.error.get("resets_in_seconds"), now))
        for value, start in (*stated, (self.retry_after, now)):
            if re.fullmatch(r"\d{1,12}(\.\d+)?", str(value)):
                moment = start + float(str(value))
                if now < moment < now + _LONGEST_REST_SECONDS:
                    return moment
        return None

    def lacks(self, model: str) -> bool:
        named = model in str(self.error.get("message")) and self.status in (None, 400, 403, 422, 500, 503)
        return named or self.status == 404 or self.error.get("code") == "model_not_found"


def read_failure(raw: bytes, status: int | None = None, headers: Mapping[str, str] | None = None) -> Failure:
    body: Json = parse_reply(raw, dict)
    error = object_at(body, "error") or object_at(object_at(body, "response"), "error")
    if status is None and isinstance(framed := body.get("status", body.get("status_code")), int):
        status = framed
    stated = {name.lower(): value for name, value in (headers or object_at(body, "headers")).items()}
    message = body.get("detail") or body.get("message") or raw[:2000].decode(errors="replace")
    return Failure(status, error or {"message": str(message)}, str(stated.get("retry-after", "")))
