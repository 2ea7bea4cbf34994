"""What the host sets on a native thread before an ordinary turn."""

from dataclasses import dataclass

from codex_compat_reference.host.records import Json, Speed

LIMIT_KEY = "model_auto_compact_token_limit"
ULTRAFAST_TOKENS = 260_000
SERVICE_TIERS: dict[Speed, str | None] = {"standard": None, "fast": "priority", "ultrafast": "ultrafast"}


@dataclass(frozen=True)
class ThreadConfig:
    model: str | None
    instructions: str
    # None leaves automatic compaction to Codex's own configuration.
    token_limit: int | None

    def as_params(self) -> Json:
        config = {} if self.token_limit is None else {LIMIT_KEY: self.token_limit}
        return {"model": self.model, "developerInstructions": self.instructions, "config": config}


def token_limit(speed: Speed, configured: int | None) -> int | None:
    if speed != "ultrafast":
        return None
    if configured is not None and configured <= ULTRAFAST_TOKENS:
        return None
    return ULTRAFAST_TOKENS
