"""Reading and writing the files that users keep: reports, baselines and records."""

import gzip
import hashlib
import json
import os
import secrets
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from codex_compat.errors import HarnessError

MAX_JSON_MB = 128
MAX_TOML_MB = 4
FORMAT = 1

Model = TypeVar("Model")


class Versioned(msgspec.Struct):
    format: int | None = None


def read_json(path: Path, model: type[Model]) -> Model:
    return _read(path, model, msgspec.json.decode, MAX_JSON_MB, (FORMAT,))


def read_toml(path: Path, model: type[Model], formats: Sequence[int] = (FORMAT,)) -> Model:
    return _read(path, model, msgspec.toml.decode, MAX_TOML_MB, formats)


def _read(
    path: Path, model: type[Model], decode: Callable[..., Any], max_mb: int, formats: Sequence[int]
) -> Model:
    if not path.is_file():
        raise HarnessError(f"{path}: there is no such file.")
    too_large = HarnessError(f"{path} is larger than the limit of {max_mb} MB.")
    if path.stat().st_size > max_mb * 2**20:
        raise too_large
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(max_mb * 2**20 + 1)
        if len(content) > max_mb * 2**20:
            raise too_large
        text = content.decode("utf-8-sig")
        if (found := decode(text, type=Versioned).format) not in formats:
            stated = "no `format`" if found is None else f"format {found}"
            readable = " or ".join(map(str, formats))
            raise HarnessError(f"{path} has {stated}; this version of codex-compat reads format {readable}.")
        document: Model = decode(text, type=model)
        return document
    except UnicodeDecodeError:
        raise HarnessError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise HarnessError(f"{path} is nested too deeply.") from None
    except (ValueError, msgspec.MsgspecError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise HarnessError(f"{path} is not a valid {model.__name__.lower()}: {error}") from None


def to_json(document: object, indent: int = 2) -> bytes:
    # msgspec's encoder refuses a lone surrogate, and a subject's text may hold one.
    compact = json.dumps(msgspec.to_builtins(document), ensure_ascii=False).encode(errors="replace")
    return msgspec.json.format(compact, indent=indent) + b"\n"


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise HarnessError(f"Could not write {path}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def is_foreign(path: Path, signature: bytes) -> bool:
    """Whether something other than a file of ours, which bears this signature, is at the path."""
    if not path.is_file():
        return path.exists()
    with path.open("rb") as file:
        return signature not in file.read(400)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
