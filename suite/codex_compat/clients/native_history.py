"""The history that real Codex wrote for a thread: to compare byte for byte, or to damage for a moment."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import orjson

from codex_compat.clients.base import Stage
from codex_compat.errors import HarnessError
from codex_compat_upstream.replies import Json


class NativeHistory:
    """Every change is undone when its block ends, since later scenarios share the Codex home."""

    def __init__(self, stage: Stage, thread_id: str) -> None:
        self._stage = stage
        self.home = stage.codex_home
        self.thread_id = thread_id

    @property
    def path(self) -> Path:
        """The rollout file that Codex's index gives for the thread."""
        rows = self._sql("SELECT rollout_path FROM threads WHERE id = ?", self.thread_id)
        if not rows:
            raise HarnessError("Codex's index has no row for the thread that Codex has just written.")
        return Path(str(rows[0][0]))

    def lines(self) -> list[Json]:
        return [orjson.loads(line) for line in self.path.read_bytes().splitlines()]

    def position(self, wanted: Callable[[Json], object]) -> int:
        """The number of the first line that fits."""
        for number, line in enumerate(self.lines()):
            if wanted(line):
                return number
        raise HarnessError("Codex's rollout lacks a line that this contract relies on.")

    def files(self) -> dict[str, bytes]:
        """What a gateway must not change: the thread's rollouts, its row in the index, and the login."""
        paths = [*self.home.glob(f"*sessions/**/*{self.thread_id}*"), *self.home.glob("auth.json")]
        row = self._sql("SELECT * FROM threads WHERE id = ?", self.thread_id)
        named = {str(path.relative_to(self.home)): path.read_bytes() for path in paths}
        return {**named, "the thread's row in the index": repr(row).encode()}

    @contextmanager
    def holding(self, content: bytes | None, path: Path | None = None) -> Iterator[Path]:
        """Give a file, by default the rollout, other content. None removes it."""
        path, self._stage.history_edited = path or self.path, True
        original = path.read_bytes() if path.exists() else None
        try:
            _put(path, content)
            yield path
        finally:
            _put(path, original)

    @contextmanager
    def replacing(self, old: bytes, new: bytes) -> Iterator[None]:
        """Swap text of equal length where it lies, which is safe while Codex appends to the file."""
        self._stage.history_edited = True
        offsets = [found.start() for found in re.finditer(re.escape(old), self.path.read_bytes())]
        with self.path.open("r+b") as file:
            try:
                for offset in offsets:
                    os.pwrite(file.fileno(), new, offset)
                yield
            finally:
                for offset in offsets:
                    os.pwrite(file.fileno(), old, offset)

    @contextmanager
    def indexed_at(self, path: Path) -> Iterator[None]:
        with self._column("rollout_path", str(self.path), str(path)):
            yield

    @contextmanager
    def unindexed(self) -> Iterator[None]:
        with self._column("id", self.thread_id, f"gone-{self.thread_id}"):
            yield

    @contextmanager
    def index_moved(self) -> Iterator[Path]:
        """Yields the index's new folder. Codex must not be running."""
        files = list(self.home.glob("state_*.sqlite*"))
        (folder := self.home / "moved index").mkdir(exist_ok=True)
        try:
            for file in files:
                file.replace(folder / file.name)
            yield folder
        finally:
            for file in folder.iterdir():
                file.replace(self.home / file.name)

    @contextmanager
    def _column(self, name: str, original: str, value: str) -> Iterator[None]:
        [(row,)] = self._sql("SELECT rowid FROM threads WHERE id = ?", self.thread_id)
        update = f"UPDATE threads SET {name} = ? WHERE rowid = ?"
        self._sql(update, value, row)
        try:
            yield
        finally:
            self._sql(update, original, row)

    def _sql(self, statement: str, *values: object) -> list[tuple[object, ...]]:
        indexes = list(self.home.glob("state_*.sqlite"))
        if len(indexes) != 1:
            raise HarnessError(f"Expected one thread index in the Codex home, and found {len(indexes)}.")
        with closing(sqlite3.connect(indexes[0])) as index, index:
            index.execute("PRAGMA synchronous = OFF")
            return index.execute(statement, values).fetchall()


def as_rollout(lines: Iterable[Json], *, renumbered: bool = False) -> bytes:
    if renumbered:
        lines = ({**line, "ordinal": number} for number, line in enumerate(lines))
    return b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)


def _put(path: Path, content: bytes | None) -> None:
    if content is None or path.is_symlink():
        path.unlink(missing_ok=True)
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
