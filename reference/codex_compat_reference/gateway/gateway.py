"""What all requests share: the configuration, the store, the trace and the current provider."""

import asyncio
import secrets

from codex_compat_reference.gateway.atomic import write_atomically
from codex_compat_reference.gateway.config import Config, Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.trace import Trace
from codex_compat_reference.gateway.upstream import Upstream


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
        self._switching = asyncio.Lock()

    async def close(self) -> None:
        await self.upstream.close()
        self.store.close()

    async def switch(self, name: str) -> Provider:
        """Requests under way finish where they began."""
        provider = self.config.providers.get(name)
        if provider is None:
            known = ", ".join(self.config.providers)
            raise Refusal("unknown_provider", f"There is no provider '{name}'. Choose from: {known}.")
        async with self._switching:
            await asyncio.to_thread(self.store.save_setting, "provider", name.encode())
            self.provider = provider
        return provider


def _saved_token(config: Config) -> str:
    if not config.token_file.exists() or not config.token_file.read_text().strip():
        write_atomically(config.token_file, secrets.token_urlsafe(32).encode())
    return config.token_file.read_text().strip()
