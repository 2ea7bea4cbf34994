"""Keeping the mirror under its size limit, through the context engine."""

import logging
import time
from typing import Literal

from codex_compat_reference.host.mirror import Mirror
from codex_compat_reference.host.plugins import AskModel, Engine
from codex_compat_reference.host.records import in_context, size_of
from codex_compat_reference.host.settings import Settings

log = logging.getLogger(__name__)

Size = Literal["fits", "compacted", "too large"]


class ByteGuard:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._retry_at = 0.0

    async def check(self, settings: Settings, engine: Engine, ask_model: AskModel) -> Size:
        limit, entries = settings.max_active_transcript_bytes, in_context(self._mirror.history())
        if not limit or size_of(entries) <= limit:
            return "fits"
        if time.monotonic() < self._retry_at:
            return "too large"
        try:
            summary = await engine.summarise(entries, ask_model)
        except Exception as refusal:
            return self._give_up(settings, str(refusal))
        if not 0 < len(summary.encode()) <= limit:
            return self._give_up(settings, f"the summary has {len(summary.encode())} bytes")
        self._mirror.commit_summary(summary, rotate=engine.rotates)
        return "compacted"

    def _give_up(self, settings: Settings, reason: str) -> Size:
        log.warning("Conversation %s was not compacted: %s", self._mirror.key, reason)
        self._retry_at = time.monotonic() + settings.engine_retry_seconds
        return "too large"
