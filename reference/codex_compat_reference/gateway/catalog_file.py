"""Writing the catalog file, but never over one that somebody else wrote or edited."""

import hashlib
from pathlib import Path

import msgspec

from codex_compat_reference.gateway.catalog import REQUIRED
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.shared_files import write_atomically
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.wire import Json, parse_reply

NOT_OURS = "catalog_file_not_ours"


def write_catalog(path: Path, document: bytes, store: Store) -> None:
    setting = f"catalog {path.resolve()}"
    try:
        found = path.read_bytes()
    except FileNotFoundError:
        found = b""
    except OSError as error:
        raise Refusal("file_unwritable", f"Cannot read {path}: {error.strerror}.", 507) from None
    written = (store.setting(setting) or b"").split()
    if found.strip() and not (_digest(found) in written if written else _has_generators_form(found)):
        raise Refusal(
            NOT_OURS,
            f"{path} is not as the gateway wrote it, so it was left alone. Move it, or choose another "
            "`catalog_file`.",
        )
    if found != document or not written:
        # Both count until the next write, since a crash may leave either.
        store.save_setting(setting, b"%b %b" % (_digest(found), _digest(document)))
        write_atomically(path, document)


def _has_generators_form(text: bytes) -> bool:
    """Version 0.1.0 kept no digest. Its spacing and its order of keys are not those of Codex or of a person."""
    records = parse_reply(text, dict).get("models")
    if not isinstance(records, list) or not records or msgspec.json.encode({"models": records}) != text:
        return False
    return all(isinstance(record, dict) and _starts_as_generated(record) for record in records)


def _starts_as_generated(record: Json) -> bool:
    return list(record)[: len(REQUIRED) + 1] == ["display_name", *REQUIRED]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
