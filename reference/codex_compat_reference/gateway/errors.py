"""The ways in which the gateway says no."""

from typing import Any


class ConfigError(Exception):
    """The gateway cannot start as it is set up."""


class NotRunning(ConfigError):
    """No gateway answers on the port."""


class Refusal(Exception):
    """An answer of the gateway's own. The default is 400, since Codex retries most other statuses."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.headers: dict[str, str] = {}

    @property
    def error(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"message": str(self), "type": kind, "param": None, "code": self.code}


def cannot_restore(code: str, cause: str) -> Refusal:
    return Refusal(
        code,
        f"The compacted history of this thread cannot be restored for this provider: {cause}. Nothing was "
        "sent. Switch back to the provider that compacted the thread, or start a new thread.",
    )


def context_too_large(limit: int) -> Refusal:
    return cannot_restore("restored_context_too_large", f"it is over the limit of {limit} bytes of context")
