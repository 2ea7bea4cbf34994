"""A thread's rollout as one run of lines, across the files that forks and reverts leave."""

import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Raw, Struct

from codex_compat_reference.gateway.codex_home import base_rollout, thread_rollout
from codex_compat_reference.gateway.errors import Refusal, cannot_restore
from codex_compat_reference.gateway.shared_files import file_version

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGED_ARCHIVE = (zstd.ZstdError, EOFError)


class Line(Struct, frozen=True, gc=False):
    type: str
    payload: Raw = Raw()
    # Only paginated history counts its lines.
    ordinal: int | None = None


class _Base(Struct, frozen=True):
    thread_id: str
    end_ordinal_exclusive: int
    end_byte_offset: int


class _SessionMeta(Struct, frozen=True):
    id: str
    history_base: _Base | None = None


_decode_line = msgspec.json.Decoder(Line).decode


def prefix_missing() -> Refusal:
    return cannot_restore(
        "history_prefix_missing", "some of its earlier turns are missing from Codex's files"
    )


def incomplete() -> Refusal:
    return cannot_restore("history_incomplete", "Codex's history file is cut short or damaged")


class RolloutReader:
    """One attempt to read a thread, within a budget of bytes."""

    def __init__(self, home: Path, thread: str, limit: int) -> None:
        self._home = home
        self._thread = thread
        self._limit = limit
        self._unread = limit
        self._versions: dict[Path, tuple[int, ...]] = {}

    def changed(self) -> bool:
        return any(file_version(path) != version for path, version in self._versions.items())

    def lines(self) -> Generator[Line, None, None]:
        expected = 0
        for path, end in self._files():
            for line in self._lines_of(path, end.end_byte_offset if end else None):
                if line.ordinal not in (None, expected):
                    raise prefix_missing()
                expected += 1
                yield line
            if end and expected != end.end_ordinal_exclusive:
                raise prefix_missing()

    def _files(self) -> list[tuple[Path, _Base | None]]:
        """Oldest first, each with the point at which the next one takes over."""
        path = thread_rollout(self._home, self._thread)
        meta = self._meta(path)
        if meta.id != self._thread:
            raise cannot_restore("history_conflict", "Codex's index points to another thread's file")
        if path.suffix != ".zst" and not _ends_with_newline(path):
            raise incomplete()
        files: list[tuple[Path, _Base | None]] = [(path, None)]
        while base := meta.history_base:
            path = base_rollout(self._home, base.thread_id)
            if path in self._versions:
                raise cannot_restore("history_conflict", "its history files continue each other in a circle")
            meta = self._meta(path)
            if meta.id not in path.name:
                raise cannot_restore(
                    "history_conflict", "the file with its earlier turns is another thread's"
                )
            files.append((path, base))
        return files[::-1]

    def _meta(self, path: Path) -> _SessionMeta:
        self._versions[path] = file_version(path)
        first = next(self._lines_of(path, 1), None)
        if first is None or first.type != "session_meta":
            raise prefix_missing()
        return msgspec.json.decode(first.payload, type=_SessionMeta)

    def _lines_of(self, path: Path, end: int | None) -> Iterator[Line]:
        offset = 0
        with _open(path) as file:
            while (end is None or offset < end) and (raw := file.readline(self._unread + 1)):
                offset += len(raw)
                self._unread -= len(raw)
                if self._unread < 0:
                    cause = f"its files are over the limit of {self._limit} bytes that may be read"
                    raise cannot_restore("history_too_large", cause)
                if not raw.isspace():
                    yield _decode_line(raw)


def _open(path: Path) -> IO[bytes] | zstd.ZstdFile:
    return zstd.ZstdFile(path) if path.suffix == ".zst" else path.open("rb", buffering=2**18)


def _ends_with_newline(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
