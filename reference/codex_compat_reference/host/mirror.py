"""The transcript mirror in SQLite: conversations, their trees of entries, and their thread bindings."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace

from codex_compat_reference.host.errors import Failure
from codex_compat_reference.host.records import Binding, Conversation, Entry

FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE conversations (key TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE bindings (key TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL, parent INTEGER,
    kind TEXT NOT NULL, text TEXT NOT NULL, tool TEXT NOT NULL, call_id TEXT NOT NULL
);
CREATE INDEX entries_by_conversation ON entries (key, parent);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_BRANCH = """
WITH RECURSIVE branch AS (
    SELECT * FROM entries WHERE id = ?
    UNION ALL SELECT entries.* FROM entries JOIN branch ON entries.id = branch.parent
)
SELECT kind, text, tool, call_id, id FROM branch ORDER BY id
"""
_LEAVES = """
SELECT id FROM entries AS entry WHERE key = ?1
AND NOT EXISTS (SELECT 1 FROM entries WHERE key = ?1 AND parent = entry.id) ORDER BY id
"""


def open_database(location: str) -> sqlite3.Connection:
    database = sqlite3.connect(location, isolation_level=None)
    found = database.execute("PRAGMA user_version").fetchone()[0]
    if found not in (0, FORMAT):
        raise Failure(f"The mirror in {location} has format {found}; this host reads format {FORMAT}.")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    if not found:
        database.executescript(_SCHEMA)
    return database


class Mirror:
    """One conversation's part of the database. Whatever a method changes is on disk when it returns."""

    def __init__(self, database: sqlite3.Connection, key: str) -> None:
        self._database = database
        self.key = key

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._database.in_transaction:
            yield
            return
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def _read(self, table: str) -> str | None:
        row = self._database.execute(f"SELECT record FROM {table} WHERE key = ?", (self.key,)).fetchone()
        return str(row[0]) if row else None

    def _write(self, table: str, record: Conversation | Binding) -> None:
        encoded = msgspec.json.encode(record).decode()
        self._database.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", (self.key, encoded))

    @property
    def exists(self) -> bool:
        return self._read("conversations") is not None

    def create(self, *, incognito: bool, restricted: bool) -> None:
        first = Conversation(
            key=self.key, generation=uuid.uuid4().hex, incognito=incognito, restricted=restricted
        )
        self._write("conversations", first)

    @property
    def conversation(self) -> Conversation:
        return msgspec.json.decode(self._read("conversations") or "", type=Conversation)

    def update(self, **changes: Any) -> None:
        self._write("conversations", replace(self.conversation, **changes))

    def history(self) -> list[Entry]:
        """The selected branch, oldest first."""
        return [Entry(*row) for row in self._database.execute(_BRANCH, (self.conversation.leaf,))]

    def leaves(self) -> list[int]:
        return [row[0] for row in self._database.execute(_LEAVES, (self.key,))]

    def append(self, entry: Entry) -> None:
        with self.transaction():
            row = (self.key, self.conversation.leaf, entry.kind, entry.text, entry.tool, entry.call_id)
            added = self._database.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            self.update(leaf=added.lastrowid)

    def commit_summary(self, text: str, *, rotate: bool) -> None:
        with self.transaction():
            self.append(Entry("summary", text))
            if rotate:
                self.update(generation=uuid.uuid4().hex, predecessor=self.conversation.generation)

    def select(self, leaf: int | None) -> None:
        """Move to another point of the tree. The native thread knows the old one, so it goes with it."""
        with self.transaction():
            self.unbind()
            self.update(leaf=leaf, open_turn=None)

    @property
    def binding(self) -> Binding | None:
        record = self._read("bindings")
        return msgspec.json.decode(record, type=Binding) if record else None

    def bind(self, binding: Binding) -> None:
        self._write("bindings", binding)

    def unbind(self) -> None:
        self._database.execute("DELETE FROM bindings WHERE key = ?", (self.key,))
