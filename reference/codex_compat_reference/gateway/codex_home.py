"""Finding a thread's files in Codex's home. Nothing here writes."""

import os
import re
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

from codex_compat_reference.gateway.errors import cannot_restore

_MANAGED_FOLDERS = ("sessions", "archived_sessions")
_ROLLOUT_ID = re.compile(r"[0-9a-f-]{36}")


def thread_rollout(home: Path, thread: str) -> Path:
    """The file that Codex's index gives for exactly this thread."""
    index = _sqlite_home(home) / "state_5.sqlite"
    rows = []
    if index.exists():
        try:
            with closing(sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)) as db:
                rows = db.execute("SELECT rollout_path FROM threads WHERE id = ?", [thread]).fetchall()
        except sqlite3.Error as error:
            raise cannot_restore("history_unreadable", f"Codex's index is unreadable ({error})") from None
    if not rows:
        raise cannot_restore("compaction_unmatched", "neither the gateway nor Codex's index has its source")
    if len(set(rows)) > 1:
        raise cannot_restore("history_conflict", "Codex's index gives several files for the thread")
    return _managed_file(home, Path(str(rows[0][0])))


def base_rollout(home: Path, rollout_id: str) -> Path:
    """The file that a fork or a revert continues. Only its name has the id; the index may have moved on."""
    found: set[Path] = set()
    if _ROLLOUT_ID.fullmatch(rollout_id):
        for folder in ("sessions/*/*/*", "archived_sessions"):
            for path in home.glob(f"{folder}/rollout-*[-_]{rollout_id}.jsonl*"):
                if path.name.endswith((".jsonl", ".jsonl.zst")):
                    found.add(path.with_name(path.name.removesuffix(".zst")))
    if not found:
        raise cannot_restore("history_prefix_missing", "the file with its earlier turns is missing")
    if len(found) > 1:
        raise cannot_restore("history_conflict", "several files claim to hold its earlier turns")
    return _managed_file(home, found.pop())


def _managed_file(home: Path, path: Path) -> Path:
    # Codex compresses old files without telling its index.
    real = Path(os.path.realpath(path if path.exists() else f"{path}.zst"))
    if not any(real.is_relative_to((home / folder).resolve()) for folder in _MANAGED_FOLDERS):
        raise cannot_restore("history_path_outside", "its file lies outside Codex's history folders")
    if not real.is_file():
        raise cannot_restore("history_prefix_missing", "its history file is missing")
    return real


def _sqlite_home(home: Path) -> Path:
    try:
        moved = tomllib.loads((home / "config.toml").read_text("utf-8-sig")).get("sqlite_home")
    except FileNotFoundError:
        moved = None
    except ValueError as error:
        raise cannot_restore("history_unreadable", f"Codex's config.toml is not valid ({error})") from None
    return home / Path(str(moved or os.environ.get("CODEX_SQLITE_HOME", ""))).expanduser()
