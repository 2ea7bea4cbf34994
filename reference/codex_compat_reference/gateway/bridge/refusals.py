"""A vendor's error under the status and code by which Codex knows its meaning. Wording alone does nothing."""

import re

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.failures import read_failure

OVERFLOW, OVERLOAD = "context_length_exceeded", "server_is_overloaded"
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceeded model token limit|range of input length"
    r"|prompt is too long|exceeds the maximum number of tokens|exceeds? (the )?(available )?context|^1261 ",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient.(quota|balance)|exceeded_current_quota|credit balance|billing_error|^1113 "
    # Gemini says this of a rate limit too, and then names the wait.
    r"|exceeded your current quota(?![\s\S]*retry in)",
    re.IGNORECASE,
)
_QUOTA_AS_403 = re.compile(r"quota|usage limit", re.IGNORECASE)
_OVERLOAD = re.compile(r"overload", re.IGNORECASE)
_RATE_LIMIT = re.compile(r"rate.?limit", re.IGNORECASE)


class ProviderRefusal(Refusal):
    @property
    def error(self) -> dict[str, object]:
        # Codex looks for a spent quota in `type`.
        return super().error | ({"type": self.code} if self.status == 429 else {})


def translate_refusal(raw: bytes, status: int | None = None) -> Refusal:
    """Without `status`, for an error in mid-stream."""
    # Gemini wraps its error in an array.
    error = read_failure(raw.strip().removeprefix(b"[").removesuffix(b"]")).error
    message, code = str(error.get("message") or error), error.get("code")
    words = f"{code} {error.get('type')} {message}"
    if _QUOTA.search(words) or status == 402 or (status == 403 and _QUOTA_AS_403.search(words)):
        return ProviderRefusal("insufficient_quota", message, 429)
    if status == 529 or (status in (None, 429, 503) and _OVERLOAD.search(words)):
        return ProviderRefusal(OVERLOAD, message, 503)
    if status == 429 or (status is None and (code == 429 or _RATE_LIMIT.search(words))):
        return ProviderRefusal("rate_limit_exceeded", message, 429)
    if _OVERFLOW.search(words):
        return ProviderRefusal(OVERFLOW, message)
    named = code if isinstance(code, str) else error.get("type")
    return ProviderRefusal(str(named or "provider_error"), message, status or 502)
