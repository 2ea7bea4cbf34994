"""Gathers the generator's inputs for the current provider, and serves or writes its catalog."""

import asyncio
from contextlib import suppress

import msgspec

from codex_compat_reference.gateway import models_dev
from codex_compat_reference.gateway.catalog import generate, read_service
from codex_compat_reference.gateway.client_records import ClientRecords
from codex_compat_reference.gateway.config import Config, Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.shared_files import file_version, write_atomically
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.upstream import Upstream
from codex_compat_reference.gateway.wire import Json, parse_reply

# Codex itself gives up on `/models` after five seconds.
SERVICE_SECONDS = 4
WATCH_SECONDS = 1


class Publisher:
    def __init__(self, config: Config, store: Store, upstream: Upstream) -> None:
        self._config = config
        self._store = store
        self._upstream = upstream
        self._client = ClientRecords(config, store)
        # Changes when Codex calls: the ChatGPT backend lists models by the client's version.
        self.route = "/models"
        self._versions: list[tuple[int, ...]] = []

    async def ask_service(self, provider: Provider) -> None:
        """Save what the service declares. While it cannot be asked, its last declaration stands."""
        with suppress(Refusal, TimeoutError):
            async with asyncio.timeout(SERVICE_SECONDS):
                async with await self._upstream.request(provider, self.route, {}) as reply:
                    body, _ = await self._upstream.whole_answer(reply)
            if reply.status == 200:
                await asyncio.to_thread(self._store.save_setting, f"models {provider.issuer}", body)

    def publish(self, provider: Provider) -> list[Json]:
        """Blocks. A failure leaves the last good file in place."""
        self._versions = self._input_versions()
        service = read_service(parse_reply(self._store.setting(f"models {provider.issuer}") or b"", dict))
        client = self._client.read()
        if not client and not service.records:
            # A catalog of fallback instructions would displace Codex's real ones.
            message = "Codex has no model cache and its program was not found. Set `codex_command`."
            raise Refusal("no_client_records", message, 404)
        records = generate(client, service, models_dev.load(self._config.models_dev_path))
        if self._config.catalog_file:
            write_atomically(self._config.catalog_file, msgspec.json.encode({"models": records}))
        return records

    async def inputs_changed(self) -> None:
        """Return once the client's cache or the models.dev file has changed."""
        while self._versions == self._input_versions():
            await asyncio.sleep(WATCH_SECONDS)

    def _input_versions(self) -> list[tuple[int, ...]]:
        return [file_version(self._client.cache), file_version(self._config.models_dev_path)]
