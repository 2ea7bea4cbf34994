"""What all requests share: the configuration, the store, the trace and the current provider."""

import asyncio
import secrets

from codex_compat_reference.gateway.config import Config
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.publisher import Publisher
from codex_compat_reference.gateway.shared_files import write_atomically
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.trace import Trace
from codex_compat_reference.gateway.upstream import Upstream
from codex_compat_reference.gateway.wire import Json


class Gateway:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.store = Store(config.state, config.limits)
        self.token = config.control_token or _saved_token(config)
        keys = [key for p in config.providers.values() for key in (p.key, *p.headers.values())]
        self.trace = Trace(config.trace, config.limits, [self.token, config.client_key, *keys])
        chosen = (self.store.setting("provider") or b"").decode()
        self.provider = config.providers.get(chosen) or next(iter(config.providers.values()))
        self.upstream = Upstream(config.limits.message_bytes)
        self.publisher = Publisher(config, self.store, self.upstream)
        self.catalog_error: str | None = None
        self._switching = asyncio.Lock()
        self._publishing = asyncio.Lock()

    async def close(self) -> None:
        await self.upstream.close()
        self.store.close()

    async def switch(self, name: str) -> None:
        """Requests under way finish where they began."""
        provider = self.config.providers.get(name)
        if provider is None:
            known = ", ".join(self.config.providers)
            raise Refusal("unknown_provider", f"There is no provider '{name}'. Choose from: {known}.")
        async with self._switching:
            await asyncio.to_thread(self.store.save_setting, "provider", name.encode())
            self.provider = provider

    async def catalog(self, *, ask_service: bool = True) -> list[Json]:
        """The current provider's records, which are also written to the catalog file."""
        async with self._publishing:
            provider = self.provider
            if ask_service:
                await self.publisher.ask_service(provider)
            records = await asyncio.to_thread(self.publisher.publish, provider)
        self.catalog_error = None
        return records

    async def keep_catalog_file(self, *, ask_service: bool = True) -> None:
        """Turns must go on without a catalog, so a failure here is only reported."""
        if self.config.catalog_file:
            try:
                await self.catalog(ask_service=ask_service)
            except Refusal as refusal:
                self.catalog_error = str(refusal)

    async def follow_client_records(self) -> None:
        await self.keep_catalog_file()
        while self.config.catalog_file:
            await self.publisher.inputs_changed()
            await self.keep_catalog_file(ask_service=False)


def _saved_token(config: Config) -> str:
    if not config.token_file.exists() or not config.token_file.read_text().strip():
        write_atomically(config.token_file, secrets.token_urlsafe(32).encode())
    return config.token_file.read_text().strip()
