"""What a scenario may change about a provider."""

from dataclasses import dataclass, field

from codex_compat_upstream import DEFAULT_MODEL
from codex_compat_upstream.replies import Json, Reply, say

MAX_REQUEST_BYTES = 64 * 2**20


@dataclass
class Settings:
    # The entries of `/models` in the public API's form, and in the ChatGPT backend's (Codex's records).
    models: list[Json] = field(default_factory=lambda: [{"id": DEFAULT_MODEL}])
    catalog: list[Json] = field(default_factory=list)
    # The ETag of `/models`. Without one, it follows the list's content.
    models_etag: str | None = None
    # Refuse a request for a model that is in neither list.
    only_listed_models: bool = False
    # Input tokens beyond which a request overflows.
    window: int | None = None
    # Compress HTTP answers in a coding that the request offers to accept.
    compress: bool = True
    # Answer WebSocket upgrades with this status.
    upgrade_status: int | None = None
    handshake_headers: dict[str, str] = field(default_factory=dict)
    # Ping each new socket at this interval, and close it if no pong comes within another.
    ping_seconds: float | None = 20
    # A larger frame closes the socket with code 1009. The ChatGPT backend has its own limit.
    max_frame_bytes: int = MAX_REQUEST_BYTES
    # A lost anchor is sometimes reported with neither code nor param.
    bare_lost_anchor: bool = False
    # Tell a request for a summary from a turn, by its words.
    hears_summaries: bool = True
    reasoning_pairs: bool = False
    # Seals are padded to at least this size; real ones can be large.
    seal_bytes: int = 0
    default_reply: Reply = field(default_factory=lambda: say("Nothing more to say."))
