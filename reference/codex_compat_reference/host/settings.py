"""The host's settings file."""

from pathlib import Path
from typing import Annotated

import msgspec

from codex_compat_reference.host.errors import Failure

Seconds = Annotated[float, msgspec.Meta(gt=0)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # A command to start, or the ws:// URL of a remote app-server.
    app_server: Annotated[list[str], msgspec.Meta(min_length=1)] | str = msgspec.field(
        default_factory=lambda: ["codex", "app-server"]
    )
    model: str | None = None
    instructions: str = ""
    # Who answers for the host's threads. A thread that was bound under another supervisor is not used.
    supervisor: str = ""
    compaction_seconds: Seconds = 180
    interrupt_grace_seconds: Seconds = 30
    # 0 turns the byte guard off.
    max_active_transcript_bytes: Annotated[int, msgspec.Meta(ge=0)] = 0
    # How long the engine is left alone after it has failed.
    engine_retry_seconds: Seconds = 300
    max_projection_characters: Annotated[int, msgspec.Meta(ge=1000)] = 200_000
    # Python files with a `register(plugins)` function, and the name of the context engine to use.
    plugins: list[str] = []
    engine: str = "default"


def read_settings(file: Path) -> Settings:
    try:
        return msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=Settings)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise Failure(f"Cannot read the settings in {file}: {error}") from None
