"""Finding the files of a build, and their SHA-256."""

import glob
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path

from codex_compat.reporting.documents import is_foreign, sha256_of
from codex_compat.reporting.ledger import LEDGER
from codex_compat.reporting.run_folder import EVIDENCE, REPORT, SIGNATURES

_BY_PRODUCTS = ("__pycache__", ".git", ".pytest_cache")
_SCRATCH = re.compile(r"(codex-compat|kept-.+)-\w{8}")


def digest_of_files(files: Mapping[str, Path]) -> str:
    """One SHA-256 over the files and the names that they go by."""
    return digest_of_text("".join(f"{file_digest(files[name])}  {name}\n" for name in sorted(files)))


def digest_of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def file_digest(file: Path) -> str:
    state = file.stat()
    return _digest_at(file, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@cache
def _digest_at(file: Path, *state: int) -> str:
    return sha256_of(file)


def files_under(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in walk(folder)}


def walk(
    folder: Path,
    skipped: Collection[str] = (),
    passing: Callable[[Path], object] = bool,
    above: tuple[Path, ...] = (),
) -> Iterator[Path]:
    """Hidden files count, and links are followed unless they lead in a circle. The suite's output does not.

    `passing` is shown each entry that is no file.
    """
    if (real := folder.resolve()) in above or not os.access(folder, os.R_OK | os.X_OK):
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if entry.name in _BY_PRODUCTS or entry.name in skipped:
            continue
        if path.is_file():
            yield path
            continue
        passing(path)
        if path.is_dir() and not _is_our_output(path):
            yield from walk(path, skipped, passing, (*above, real))


def files_matching(pattern: str, root: Path) -> dict[str, Path]:
    """A file, all under a folder, or all that a glob matches, by their paths from where the glob begins."""
    exact = root / pattern
    if exact.exists():
        return files_under(exact) if exact.is_dir() else {exact.name: exact}
    # Brackets in a folder that exists, as in /work/[v2]/dist/*.js, are part of its name.
    base = next(folder for folder in exact.parents if folder.is_dir())
    rest = str(exact.relative_to(base))
    files: dict[str, Path] = {}
    for match in glob.glob(rest, root_dir=base, recursive=True, include_hidden=True):  # noqa: PTH207
        path, parts = base / match, Path(match).parts
        holders = (base.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))
        if not (set(parts) & set(_BY_PRODUCTS) or any(map(_is_our_output, holders))):
            found = walk(path) if path.is_dir() else filter(Path.is_file, [path])
            files |= {file.relative_to(base).as_posix(): file for file in found}
    return files


def _is_our_output(folder: Path) -> bool:
    if _SCRATCH.fullmatch(folder.name) and folder.parent == Path(tempfile.gettempdir()).resolve():
        return True
    documents = (folder / name for name in (REPORT, "record.json"))
    return (folder / EVIDENCE / LEDGER).is_file() or any(
        file.is_file() and not is_foreign(file, SIGNATURES[REPORT]) for file in documents
    )
