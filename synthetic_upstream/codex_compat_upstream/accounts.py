"""One customer of a provider: a key, seals that only it can open, and a quota."""

import math
import time

from codex_compat_upstream.replies import Rejection, Reply
from codex_compat_upstream.seals import Sealer


class Account:
    def __init__(self, provider: str, key: str) -> None:
        self.key = key
        self.sealer = Sealer(provider, key)
        self.resets_at = 0

    def spend(self, seconds: float = 3600) -> None:
        """Use up the quota, which returns after this long. `spend(0)` returns it now."""
        self.resets_at = math.ceil(time.time() + seconds) if seconds else 0

    @property
    def spent(self) -> bool:
        return time.time() < self.resets_at

    def limit_reached(self) -> Reply:
        """As in https://github.com/router-for-me/CLIProxyAPI/issues/1666."""
        reset = {"resets_at": self.resets_at, "resets_in_seconds": math.ceil(self.resets_at - time.time())}
        kind = "usage_limit_reached"
        return Reply(
            rejection=Rejection(429, "The usage limit has been reached", type=kind, extra=reset, rule=kind),
            headers={
                "x-codex-primary-used-percent": "100",
                "x-codex-primary-window-minutes": "300",
                "x-codex-primary-reset-at": str(self.resets_at),
            },
        )
