"""Codex's own model records: its cache, and beneath that the list built into the program."""

import os
import subprocess
import tempfile
from functools import cached_property

import msgspec

from codex_compat_reference.gateway.catalog import by_name
from codex_compat_reference.gateway.config import Config
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.wire import UNREADABLE, Json, parse_reply

# Codex saves a `/models` reply as its cache, ETag included. This one tells the gateway's echo from the original.
OWN_ETAG = '"codex-compat-gateway"'


class ClientRecords:
    def __init__(self, config: Config, store: Store) -> None:
        self.cache = config.codex_home / "models_cache.json"
        self._command = config.codex_command
        self._store = store

    def read(self) -> dict[str, Json]:
        return {**self._bundled, **by_name(self._cached().get("models"), "slug")}

    def _cached(self) -> Json:
        try:
            cache = msgspec.json.decode(self.cache.read_text("utf-8-sig"), type=Json)
        except FileNotFoundError:
            return {}
        except (OSError, *UNREADABLE) as error:
            message = f"Cannot read {self.cache}: {error}. Delete it, and Codex will fetch it again."
            raise Refusal("model_cache_unreadable", message) from None
        if cache.get("etag") == OWN_ETAG:
            # Taking the echo for the client's record would carry one service's limits over to the next.
            return parse_reply(self._store.setting("model cache") or b"", dict)
        self._store.save_setting("model cache", msgspec.json.encode({"models": cache.get("models")}))
        return cache

    @cached_property
    def _bundled(self) -> dict[str, Json]:
        """With an API key Codex keeps no cache, and these are the records that it uses."""
        if not self._command:
            return {}
        # A scratch home, since the user's may name the very catalog that is to be generated.
        with tempfile.TemporaryDirectory() as home:
            try:
                dump = subprocess.run(
                    [self._command, "debug", "models", "--bundled"],
                    env={**os.environ, "CODEX_HOME": home},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=10,
                )
            except (OSError, subprocess.TimeoutExpired):
                return {}
        return by_name(parse_reply(dump.stdout, dict).get("models"), "slug")
