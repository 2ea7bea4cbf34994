"""What the gateway must remember: who issued each seal, and the conversation behind each compaction."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from codex_compat_reference.gateway.config import Limits
from codex_compat_reference.gateway.errors import ConfigError, Refusal
from codex_compat_reference.gateway.wire import UNREADABLE, Json

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE seals (digest BLOB UNIQUE NOT NULL, issuer TEXT NOT NULL);
CREATE TABLE sources (digest BLOB UNIQUE NOT NULL, thread TEXT NOT NULL, items BLOB NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# Added to a store of any age. A gateway that does not know the table ignores it, so the format stays.
_THREADS = """
CREATE TABLE IF NOT EXISTS threads (thread TEXT, provider TEXT, issuer TEXT NOT NULL, UNIQUE (thread, provider))
"""
_DROP_OLDEST_SOURCES = """
DELETE FROM sources WHERE rowid IN (
    SELECT id FROM (SELECT rowid AS id, sum(length(items)) OVER (ORDER BY rowid DESC) AS total FROM sources)
    WHERE total > ?)
"""


class Store:
    """Every method blocks, and a write is on disk when it returns. Seals are kept only as digests."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._path = folder / "gateway.sqlite"
        self._limits = limits
        self._lock = threading.Lock()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            self._db = sqlite3.connect(self._path, check_same_thread=False)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;")
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            if found == 0:
                self._db.executescript(_SCHEMA)
            if found in (0, FORMAT):
                self._db.execute(_THREADS)
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"Cannot open the gateway's state at {self._path}: {error}.") from None
        if found not in (0, FORMAT):
            raise ConfigError(f"{self._path} has format {found}, and this gateway reads format {FORMAT}.")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def issuers(self, seals: Iterable[str]) -> dict[str, str]:
        """The issuer of each of these seals that is on record."""
        query = "SELECT issuer FROM seals WHERE digest = ?"
        with self._transaction() as db:
            return {seal: row[0] for seal in seals if (row := db.execute(query, [_digest(seal)]).fetchone())}

    def add_seals(self, seals: Iterable[str], issuer: str) -> None:
        with self._transaction() as db:
            db.executemany("REPLACE INTO seals VALUES (?, ?)", [(_digest(seal), issuer) for seal in seals])
            oldest = "(SELECT max(rowid) FROM seals) - ?"
            db.execute(f"DELETE FROM seals WHERE rowid <= {oldest}", [self._limits.store_seals])

    def add_source(self, seal: str, thread: str, items: list[Json]) -> None:
        row = (_digest(seal), thread, msgspec.json.encode(items))
        if len(row[2]) <= self._limits.store_bytes:
            with self._transaction() as db:
                db.execute("REPLACE INTO sources VALUES (?, ?, ?)", row)
                db.execute(_DROP_OLDEST_SOURCES, [self._limits.store_bytes])

    def source(self, seal: str, thread: str) -> list[Json] | None:
        query = "SELECT items FROM sources WHERE digest = ? AND thread = ?"
        with self._transaction() as db:
            row = db.execute(query, (_digest(seal), thread)).fetchone()
        try:
            return msgspec.json.decode(row[0], type=list[Json]) if row else None
        except UNREADABLE:
            return None

    def thread_account(self, thread: str, provider: str) -> str | None:
        query = "SELECT issuer FROM threads WHERE thread = ? AND provider = ?"
        with self._transaction() as db:
            row = db.execute(query, (thread, provider)).fetchone()
        return row[0] if row else None

    def save_thread_account(self, thread: str, provider: str, issuer: str) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO threads VALUES (?, ?, ?)", (thread, provider, issuer))
            oldest = "(SELECT max(rowid) FROM threads) - ?"
            db.execute(f"DELETE FROM threads WHERE rowid <= {oldest}", [self._limits.store_seals])

    def setting(self, name: str) -> bytes | None:
        with self._transaction() as db:
            row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def save_setting(self, name: str, value: bytes) -> None:
        if self.setting(name) != value:
            with self._transaction() as db:
                db.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            message = (
                f"The gateway cannot use its state at {self._path}: {error}. Check the free space there."
            )
            raise Refusal("gateway_state_unavailable", message, 507) from None


def _digest(seal: str) -> bytes:
    return hashlib.sha256(seal.encode()).digest()
