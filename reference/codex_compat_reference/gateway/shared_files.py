"""Files that other programs use at the same time."""

import os
import stat
import tempfile
from pathlib import Path

from codex_compat_reference.gateway.errors import Refusal


def file_version(path: Path) -> tuple[int, ...]:
    """Differs after the file has been written to, replaced or removed."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def write_atomically(path: Path, data: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one.

    A symlink stays a symlink, an existing file keeps its mode, and a new one is private.
    """
    target = path.resolve()
    try:
        if target.exists() and target.read_bytes() == data:
            return
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.chmod(stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600)
            draft.replace(target)
    except OSError as error:
        raise Refusal("file_unwritable", f"Cannot write {path}: {error.strerror}.", 507) from None
