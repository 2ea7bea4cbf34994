"""Replacing a file so that a reader, or a crash, finds either the old one or the new one."""

import os
import stat
import tempfile
from pathlib import Path

from codex_compat_reference.gateway.errors import Refusal


def write_atomically(path: Path, data: bytes) -> None:
    """A symlink stays a symlink, an existing file keeps its mode, and a new one is private."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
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
