"""The proof of which files in a folder a run wrote, so that the next run deletes no others."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

from codex_compat.reporting.documents import sha256_of, write_atomically

LEDGER = ".codex-compat"


class Ledger:
    """One line for each file, with its SHA-256. The line comes first, so a kill leaves no file unlisted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / LEDGER

    def write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        entry = json.dumps([hashlib.sha256(content).hexdigest(), str(path.relative_to(self.folder))])
        # One appending write, so that workers need no lock.
        with self.file.open("ab", buffering=0) as ledger:
            ledger.write(f"\n{entry}".encode())
        write_atomically(path, content)

    def own_files(self) -> set[Path]:
        """Those that are still as a run wrote them."""
        if not self.file.is_file():
            return set()
        heading, *lines = os.fsdecode(self.file.read_bytes()).split("\n")
        heading = "" if lines and lines[-1].startswith('["') else heading
        own = set()
        for line in lines:
            with contextlib.suppress(ValueError, TypeError, OSError):
                digest, name = json.loads(line) if line.startswith('["') else (None, line)
                path = self.folder / name
                inside = path.is_relative_to(self.folder) and path.resolve() == self.folder.resolve() / name
                if inside and path.is_file() and self._is_unchanged(path, digest, heading):
                    own.add(path)
        return own

    def _is_unchanged(self, path: Path, digest: str | None, heading: str) -> bool:
        if digest:
            return sha256_of(path) == digest
        # Release 0.1.0 listed bare names under "only" once its run had ended, the user's new files among them.
        ours = path.name in ("client.json", "providers.json", "subject.log", "codex.log", "tap.log")
        return heading == "only" and ours and path.stat().st_mtime_ns <= self.file.stat().st_mtime_ns

    def clear(self) -> None:
        """Delete the run's files and the folders that they leave empty, and begin a new list."""
        for path in self.own_files():
            path.unlink()
            for parent in path.relative_to(self.folder).parents[:-1]:
                with contextlib.suppress(OSError):
                    (self.folder / parent).rmdir()
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.file, b"written by codex-compat")
