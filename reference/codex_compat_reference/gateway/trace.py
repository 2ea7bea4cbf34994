"""Trace: the latest exchanges, as the client sent them and as they went upstream. Held in memory only."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

import msgspec

from codex_compat_reference.gateway.config import Limits
from codex_compat_reference.gateway.headers import bearer, redacted
from codex_compat_reference.gateway.redaction import without_secrets
from codex_compat_reference.gateway.wire import Json, parse_reply

FORMAT = 1


@dataclass(eq=False)
class Record:
    transport: str
    thread: str
    headers: Mapping[str, str]
    request: bytes
    provider: str | None = None
    upstream_request: bytes | None = None
    status: int | None = None
    output: list[bytes] = field(default_factory=list)
    ending: bytes | None = None
    refusal: Json | None = None
    at: float = field(default_factory=time.time)
    id: str = ""
    size: int = 0

    def summary(self) -> Json:
        names = ("id", "at", "transport", "thread", "provider", "status", "refusal")
        return {name: getattr(self, name) for name in names}

    def detail(self) -> Json:
        upstream = self.upstream_request and {"body": parse_reply(self.upstream_request, dict)}
        return {
            **self.summary(),
            "request": {"headers": redacted(self.headers), "body": parse_reply(self.request, dict)},
            "upstream": upstream,
            "output": [parse_reply(item, dict) for item in self.output],
            "ending": self.ending and parse_reply(self.ending, dict),
        }


class Trace:
    def __init__(self, enabled: bool, limits: Limits, secrets: Iterable[str]) -> None:
        self.enabled = enabled
        self._limits = limits
        self._secrets = set(secrets)
        self._records: dict[str, Record] = {}
        self._ids = count(1)
        self._bytes = 0

    def add(self, record: Record) -> None:
        if self.enabled:
            record.id = str(next(self._ids))
            self._records[record.id] = record
            self.grew(record, len(record.request))

    def sent(self, record: Record, body: bytes) -> None:
        """What went upstream, in place of any earlier attempt."""
        before, after = (
            0 if it is record.request else len(it or b"") for it in (record.upstream_request, body)
        )
        record.upstream_request = body
        self.grew(record, after - before)

    def grew(self, record: Record, size: int) -> None:
        if record.id not in self._records:
            return
        record.size += size
        self._bytes += size
        while len(self._records) > self._limits.trace_records or self._bytes > self._limits.trace_bytes:
            self._bytes -= self._records.pop(next(iter(self._records))).size

    def listing(self) -> Json:
        records = [record.summary() for record in self._records.values()]
        return {"format": FORMAT, "enabled": self.enabled, "records": records}

    def record(self, record_id: str) -> Record | None:
        return self._records.get(record_id)

    def redacted_json(self, record: Record) -> bytes:
        return without_secrets(msgspec.json.encode(record.detail()), [*self._secrets, bearer(record.headers)])
