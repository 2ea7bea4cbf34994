"""A gateway's request recorder, read as its profile says."""

import asyncio
import contextlib
import glob
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from codex_compat.deadlines import deadline
from codex_compat.subjects.control import at_pointer
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.conversation import markers_in

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class TraceRecord:
    """The parts are text, since recorders keep a body as JSON or as a string."""

    client_request: str
    upstream_request: str
    # The providers that the record names. There should be one.
    providers: tuple[str, ...]
    whole: str


class Trace:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._keys = subject.profile.trace
        self._earlier: set[str] = set()

    async def turn_on(self) -> None:
        """Records from before this call are left out from now on."""
        await self._subject.perform(self._keys.on)
        self._earlier = set(map(_text, await self._entries()))

    async def records(self) -> list[TraceRecord]:
        keys = self._keys
        records: list[TraceRecord] = []
        for entry in await self._entries():
            if _text(entry) not in self._earlier:
                if keys.detail:
                    entry = await self._subject.perform(keys.detail, record=_text_at(entry, keys.id))
                records += map(self._record, _all_at(entry, keys.records))
        return records

    async def record_of(self, marker: str) -> TraceRecord:
        """The record of the first request that held this marker. A recorder may write a little later."""
        missing = f"Trace has no record of the request with {marker}"
        async with deadline(
            self._subject.profile.deadline_seconds, missing, code="trace-wrong", place="no record"
        ):
            while True:
                holding = [record for record in await self.records() if marker in record.client_request]
                if holding:
                    # A recorder may list the newest first, and later requests repeat the earlier turns.
                    return min(holding, key=lambda record: len(set(markers_in(record.client_request))))
                await asyncio.sleep(POLL_SECONDS)

    async def _entries(self) -> list[Any]:
        subject, keys = self._subject, self._keys
        documents = self._files(keys.files) if keys.files else [await subject.perform(keys.index)]
        return [entry for document in documents for entry in _all_at(document, keys.entries)]

    def _files(self, pattern: str) -> Iterator[Any]:
        state = self._subject.state
        for name in sorted(glob.glob(self._subject.fill(pattern), root_dir=state, recursive=True)):  # noqa: PTH207
            data = (state / name).read_bytes()
            for document in data.splitlines() if name.endswith((".jsonl", ".ndjson")) else [data]:
                # The recorder may be in the middle of writing it.
                with contextlib.suppress(orjson.JSONDecodeError):
                    yield orjson.loads(document)

    def _record(self, record: Any) -> TraceRecord:
        subject, keys = self._subject, self._keys
        named = _text_at(record, keys.provider)
        providers = (
            p.name for p in subject.providers.values() if subject.fill(keys.provider_text, p) in named
        )
        client, upstream = _text_at(record, keys.client_request), _text_at(record, keys.upstream_request)
        return TraceRecord(client, upstream, tuple(providers), _text(record))


def _all_at(document: Any, pointer: str) -> Iterator[Any]:
    """What a pointer leads to, with a list counting as its members."""
    head, star, rest = pointer.partition("/*")
    try:
        found = at_pointer(document, head)
    except LookupError:
        return
    if star and isinstance(found, dict):
        found = list(found.values())
    for member in found if isinstance(found, list) else [found]:
        yield from _all_at(member, rest) if star else [member]


def _text_at(document: Any, pointer: str) -> str:
    return "\n".join(map(_text, _all_at(document, pointer)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
