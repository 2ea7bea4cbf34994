"""Gathers the generator's inputs for the current provider, and serves or writes its catalog."""

import asyncio
import logging
from collections.abc import Mapping

import msgspec

from codex_compat_reference.gateway import models_dev
from codex_compat_reference.gateway.catalog import generate, read_service
from codex_compat_reference.gateway.catalog_file import write_catalog
from codex_compat_reference.gateway.client_records import ClientRecords, own_etag
from codex_compat_reference.gateway.config import Config, Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.shared_files import file_version
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.upstream import Reply, Upstream
from codex_compat_reference.gateway.wire import Json, parse_reply

# Codex itself gives up on `/models` after five seconds.
SERVICE_SECONDS = 4
WATCH_SECONDS = 1

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, config: Config, store: Store, upstream: Upstream) -> None:
        self._config = config
        self._store = store
        self._upstream = upstream
        self._client = ClientRecords(config, store)
        # As Codex last sent them. The ChatGPT backend wants a login, and lists models by the client's version.
        self.client_headers: Mapping[str, str] = {}
        self.route: str | None = None
        # By provider: the ETag of the gateway's catalog, and that of the service's own.
        self.tags: dict[str, str] = {}
        self.service_tags: dict[str, str | None] = {}
        self._versions: list[tuple[int, ...]] = []

    async def ask_service(self, provider: Provider, headers: Mapping[str, str] | None = None) -> Reply | None:
        """Save what the service declares. While it cannot be asked, its last declaration stands."""
        route = self.route or f"/models?client_version={await asyncio.to_thread(self._client.version)}"
        try:
            async with (
                asyncio.timeout(SERVICE_SECONDS),
                self._upstream.request(provider, "GET", route, headers or self.client_headers) as reply,
            ):
                listing: Json = parse_reply(reply.body, dict)
        except (Refusal, TimeoutError) as error:
            _log_failure(provider, str(error) or f"no answer in {SERVICE_SECONDS} seconds")
            return None
        if reply.status != 200 or not listing:
            _log_failure(provider, f"status {reply.status}, {reply.body[:200].decode(errors='replace')!r}")
            return reply
        await asyncio.to_thread(self._store.save_setting, f"models {provider.issuer}", reply.body)
        self.service_tags[provider.name] = reply.headers.get("ETag")
        return reply

    def publish(self, provider: Provider) -> list[Json]:
        """Blocks."""
        self._versions = self._input_versions()
        service = read_service(parse_reply(self._store.setting(f"models {provider.issuer}") or b"", dict))
        client = self._client.read()
        if not client and not service.records:
            # A catalog of fallback instructions would displace Codex's real ones.
            message = "Codex has no model cache and its program was not found. Set `codex_command`."
            raise Refusal("no_client_records", message, 404)
        records = generate(client, service, models_dev.load(self._config.models_dev_path))
        self.tags[provider.name] = own_etag(msgspec.json.encode(records))
        return records

    def write_file(self, records: list[Json]) -> None:
        """Blocks."""
        if self._config.catalog_file:
            write_catalog(self._config.catalog_file, msgspec.json.encode({"models": records}), self._store)

    async def inputs_changed(self) -> None:
        """Return once the client's cache or the models.dev file has changed."""
        while self._versions == self._input_versions():
            await asyncio.sleep(WATCH_SECONDS)

    def _input_versions(self) -> list[tuple[int, ...]]:
        return [file_version(self._client.cache), file_version(self._config.models_dev_path)]


def _log_failure(provider: Provider, cause: str) -> None:
    log.warning(
        "Cannot fetch /models from provider '%s', so its limits may be wrong: %s", provider.name, cause
    )
