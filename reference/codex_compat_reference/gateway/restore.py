"""Making a request readable for the provider that is about to get it."""

from collections.abc import Iterable

import msgspec

from codex_compat_reference.gateway.bridge.seals import is_bridged
from codex_compat_reference.gateway.config import Config, Provider
from codex_compat_reference.gateway.errors import Refusal, cannot_restore, context_too_large
from codex_compat_reference.gateway.history import (
    compaction_seal,
    paired,
    splice,
    without_id,
    without_reasoning,
)
from codex_compat_reference.gateway.rollout import native_source
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.wire import Json, input_items, parse_request

_SOMEONE_ELSE = "unknown"


class Restorer:
    """Serves one request. Every method blocks.

    Only a bridge's seal shows its kind, and none its issuer. The gateway knows those that it saw issued, and
    presumes that any other is of the native provider's first account, until that refuses it.
    """

    def __init__(self, config: Config, store: Store, provider: Provider, threads: list[str]) -> None:
        """`threads` are the request's own and then its ancestors."""
        self._config = config
        self._store = store
        self._provider = provider
        self._threads = threads
        self._presumed: set[str] = set()

    def outgoing(self, raw: bytes, seals: list[str]) -> bytes:
        """The same bytes, unless they hold a seal that the provider cannot read."""
        foreign = self._foreign(seals)
        if not foreign:
            return raw
        body = parse_request(raw, Json)
        items = without_reasoning(input_items(body), foreign.__contains__)
        return msgspec.json.encode({**body, "input": self._restored(items)})

    def presumption_failed(self) -> None:
        """The provider refused a seal, so the next attempt restores those that were only presumed its own."""
        self._store.add_seals(self._presumed, _SOMEONE_ELSE)

    def _foreign(self, seals: Iterable[str]) -> set[str]:
        asked = set(seals)
        issuers = self._store.issuers(asked)
        foreign = {seal for seal, issuer in issuers.items() if issuer != self._provider.issuer}
        unseen = asked - issuers.keys()
        bridged = set(filter(is_bridged, asked))
        if self._provider.protocol != "responses":
            return foreign | (asked - bridged)
        foreign |= bridged
        native = self._config.providers[self._config.native_provider]
        if (self._provider.name, self._provider.key) == (native.name, native.key):
            self._presumed |= unseen
            return foreign
        return foreign | unseen

    def _restored(self, items: list[Json]) -> list[Json]:
        """A source may hold the seal of an earlier compaction, which is then replaced in its turn."""
        limit = self._config.limits.context_bytes
        own = {id(item): item for item in items}
        replaced: set[str] = set()
        while found := self._last_foreign_compaction(items):
            at, seal = found
            if seal in replaced:
                raise cannot_restore("history_conflict", "the same compaction occurs twice in it")
            replaced.add(seal)
            items = splice(items, at, paired(self._source(seal)))
            carried = [item for item in items if id(item) not in own]
            if len(msgspec.json.encode(carried)) > limit:
                raise context_too_large(limit)
        return [item if id(item) in own else without_id(item) for item in items]

    def _last_foreign_compaction(self, items: list[Json]) -> tuple[int, str] | None:
        seals = [(at, seal) for at, item in enumerate(items) if (seal := compaction_seal(item))]
        foreign = self._foreign(seal for _, seal in seals)
        return next((found for found in reversed(seals) if found[1] in foreign), None)

    def _source(self, seal: str) -> list[Json]:
        """A sub-agent or a side conversation inherits a seal, but not the history before it."""
        refusals = []
        for thread in dict.fromkeys(self._threads):
            try:
                recorded = self._store.source(seal, thread)
                return recorded or native_source(self._config.codex_home, thread, seal, self._config.limits)
            except Refusal as refusal:
                if refusal.code not in ("compaction_unmatched", "history_prefix_missing"):
                    raise
                refusals.append(refusal)
        raise refusals[0]
