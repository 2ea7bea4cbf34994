"""Codex's own model records: its cache, and beneath that the list built into the program."""

import hashlib
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from functools import cached_property

import msgspec

from codex_compat_reference.gateway.catalog import by_name
from codex_compat_reference.gateway.config import Config
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.wire import UNREADABLE, Json, parse_reply

# Codex saves a `/models` reply as its cache, ETag included. This start tells the gateway's echo from the original.
OWN_ETAG = '"codex-compat-gateway'


def own_etag(catalog: bytes) -> str:
    return f'{OWN_ETAG}-{hashlib.sha256(catalog).hexdigest()[:16]}"'


class ClientRecords:
    def __init__(self, config: Config, store: Store) -> None:
        self.cache = config.codex_home / "models_cache.json"
        self._command = config.codex_command
        self._store = store

    def read(self) -> dict[str, Json]:
        cache = self._cached()
        cached, written_by = by_name(cache.get("models"), "slug"), _release(cache.get("client_version"))
        # A cache that an earlier Codex left behind must not hold back the records of its successor.
        outdated = written_by and written_by < self._version
        return cached | self._bundled if outdated else self._bundled | cached

    def version(self) -> str:
        found = self._version
        with suppress(Refusal):
            found = found or _release(self._cached().get("client_version"))
        return ".".join(map(str, found or [0, 0, 0]))

    def _cached(self) -> Json:
        try:
            cache = msgspec.json.decode(self.cache.read_text("utf-8-sig"), type=Json)
        except FileNotFoundError:
            return {}
        except (OSError, *UNREADABLE) as error:
            message = f"Cannot read {self.cache}: {error}. Delete it, and Codex will fetch it again."
            raise Refusal("model_cache_unreadable", message) from None
        if str(cache.get("etag")).startswith(OWN_ETAG):
            # Taking the echo for the client's record would carry one service's limits over to the next.
            return parse_reply(self._store.setting("model cache") or b"", dict)
        self._store.save_setting("model cache", msgspec.json.encode({**cache, "fetched_at": None}))
        return cache

    @cached_property
    def _bundled(self) -> dict[str, Json]:
        """With an API key Codex keeps no cache, and these are the records that it uses."""
        return by_name(parse_reply(self._ask("debug", "models", "--bundled"), dict).get("models"), "slug")

    @cached_property
    def _version(self) -> list[int]:
        return _release(self._ask("--version").decode(errors="replace"))

    def _ask(self, *arguments: str) -> bytes:
        # A scratch home, since the user's may name the very catalog that is to be generated.
        with suppress(OSError, subprocess.TimeoutExpired), tempfile.TemporaryDirectory() as home:
            return subprocess.run(
                [self._command, *arguments],
                env={**os.environ, "CODEX_HOME": home},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=10,
            ).stdout
        return b""


def _release(text: object) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", str(text))[:3]]
