"""Which of a provider's accounts serves a thread, and which are spent."""

import math
import threading
import time
from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.config import Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.failures import Failure
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.wire import Json, parse_reply

# How long an account rests when its provider names no time.
REST_SECONDS = 300


class _Spent(Struct, frozen=True):
    until: float = 0
    error: Json = {}


class AllSpent(Refusal):
    """The provider's own error for the account that comes back first, so that Codex knows its meaning."""

    def __init__(self, spent: _Spent) -> None:
        super().__init__("usage_limit_reached", "Every account of this provider is spent.", 429)
        seconds = max(math.ceil(spent.until - time.time()), 0)
        reset = {"resets_at": math.ceil(spent.until), "resets_in_seconds": seconds}
        self._error = {"type": self.code, "message": str(self), **spent.error, **reset}
        self.headers = {"Retry-After": str(seconds)}

    @property
    def error(self) -> Json:
        return self._error


class Pool:
    """Every method blocks. All that it knows outlasts a restart."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()

    def account(
        self, provider: Provider, threads: Sequence[str], seals: Sequence[str], tried: Collection[str]
    ) -> Provider:
        """For the first of `threads`; the others are its ancestors, whose seals and cache it shares."""
        with self._lock:
            accounts = {account.issuer: account for account in provider.accounts}
            spent = {issuer: self._spent(issuer) for issuer in accounts}
            usable = [
                issuer for issuer in accounts if issuer not in tried and spent[issuer].until <= time.time()
            ]
            if not usable:
                raise AllSpent(min(spent.values(), key=lambda each: each.until))
            wanted = [self._store.thread_account(thread, provider.name) for thread in threads]
            wanted += self._store.issuers(seals).values()
            chosen = next((issuer for issuer in wanted if issuer in usable), usable[0])
            if threads and threads[0] and wanted[0] != chosen:
                self._store.save_thread_account(threads[0], provider.name, chosen)
            return accounts[chosen]

    def rest(self, account: Provider, failure: Failure) -> None:
        spent = _Spent(failure.resets_at or time.time() + REST_SECONDS, failure.error)
        self._store.save_setting(f"spent {account.issuer}", msgspec.json.encode(spent))

    def _spent(self, issuer: str) -> _Spent:
        return parse_reply(self._store.setting(f"spent {issuer}") or b"", _Spent)
