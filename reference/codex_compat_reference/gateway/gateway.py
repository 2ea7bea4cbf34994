"""What all requests share: the configuration, the store, the trace and the current provider."""

import asyncio
import logging
import secrets
from collections.abc import Collection, Mapping, MutableMapping
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial

from msgspec.structs import replace
from multidict import CIMultiDict

from codex_compat_reference.gateway.bridge.exchange import Bridge
from codex_compat_reference.gateway.catalog_file import NOT_OURS
from codex_compat_reference.gateway.config import Config, Provider
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.failures import Failure
from codex_compat_reference.gateway.headers import ACCOUNT, gets_login, introduction
from codex_compat_reference.gateway.outbound import MODELS_TAG, Outbound
from codex_compat_reference.gateway.pool import AllSpent, Pool
from codex_compat_reference.gateway.publisher import Publisher
from codex_compat_reference.gateway.redaction import Secrets, secrets_of
from codex_compat_reference.gateway.repairs import StandIns
from codex_compat_reference.gateway.shared_files import write_atomically
from codex_compat_reference.gateway.store import Store
from codex_compat_reference.gateway.trace import Record, Trace
from codex_compat_reference.gateway.upstream import Reply, Upstream
from codex_compat_reference.gateway.wire import Json, Request

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.store = Store(config.state, config.limits)
        self.token = config.control_token or _saved_token(config)
        keys = [key for provider in config.providers.values() for key in secrets_of(provider)]
        self.secrets = Secrets(keys)
        self.trace = Trace(config.trace, config.limits, [self.token, config.client_key, *keys])
        chosen = (self.store.setting("provider") or b"").decode()
        self.provider = config.providers.get(chosen) or next(iter(config.providers.values()))
        self.upstream = Upstream(config.limits.message_bytes, self.secrets)
        self._bridge = Bridge(self.upstream, self.secrets, config.limits.message_bytes)
        self.stand_ins = StandIns()
        self._pool = Pool(self.store)
        # By provider: the tag of its own catalog that it last sent.
        self._their_tags: dict[str, str] = {}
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

    async def account(
        self,
        provider: Provider,
        headers: Mapping[str, str],
        request: Request | None = None,
        tried: Collection[str] = (),
    ) -> Provider:
        """The provider as the account that is to serve this request sees it."""
        self.publisher.client_headers = introduction(headers)
        if gets_login(headers, provider):
            named = headers.get(ACCOUNT)
            return (
                replace(provider, account=f"{provider.url}\n{named}")
                if named and not provider.account
                else provider
            )
        if len(provider.keys) < 2:
            return provider
        request = request or Request()
        threads = [request.thread_id(headers), *request.ancestors(headers)]
        account = await asyncio.to_thread(self._pool.account, provider, threads, request.seals, tried)
        return replace(account, login=False)

    async def has_account(self, provider: Provider, tried: Collection[str]) -> bool:
        if len(provider.keys) > 1 and not provider.login:
            with suppress(AllSpent):
                return bool(await asyncio.to_thread(self._pool.account, provider, (), (), tried))
        return False

    async def rest(self, account: Provider, failure: Failure) -> bool:
        """Leave an account of a pool alone if this failure says that it is spent."""
        if not failure.spent or len(account.keys) < 2 or account.login:
            return False
        await asyncio.to_thread(self._pool.rest, account, failure)
        return True

    def post_turn(
        self,
        provider: Provider,
        route: str,
        headers: Mapping[str, str],
        body: bytes,
        record: Record,
        *,
        stream: bool,
    ) -> AbstractAsyncContextManager[Reply]:
        if provider.protocol != "responses":
            on_send = partial(self.trace.sent, record)
            return self._bridge.post(provider, route, headers, body, stream=stream, on_send=on_send)
        sent = CIMultiDict(headers)
        sent.setdefault("Content-Type", "application/json")
        return self.upstream.request(provider, "POST", route, sent, body, stream=stream)

    def outbound(self) -> Outbound:
        return Outbound(self.secrets, self.own_tag)

    async def retag(self, headers: MutableMapping[str, str]) -> None:
        if MODELS_TAG in headers:
            headers[MODELS_TAG] = await self.own_tag(headers[MODELS_TAG])

    async def own_tag(self, theirs: str) -> str:
        """Codex fetches the catalog again whenever this differs from the ETag that came with its copy."""
        name = self.provider.name
        if self._their_tags.get(name) != theirs:
            if theirs != self.publisher.service_tags.get(name):
                with suppress(Refusal):
                    await self.catalog()
            self._their_tags[name] = theirs
        return self.publisher.tags.get(name, theirs)

    async def catalog(self, *, ask_service: bool = True) -> list[Json]:
        """The current provider's records, which are also written to the catalog file."""
        provider = self.provider
        if ask_service:
            await self.publisher.ask_service(provider)
        return await self.publish(provider)

    async def publish(self, provider: Provider) -> list[Json]:
        async with self._publishing:
            records = await asyncio.to_thread(self.publisher.publish, provider)
            try:
                if provider is self.provider:
                    await asyncio.to_thread(self.publisher.write_file, records)
                    self.catalog_error = None
            except Refusal as refusal:
                if refusal.code != NOT_OURS:
                    raise
                self._report(refusal)
        return records

    async def keep_catalog_file(self, *, ask_service: bool = True) -> None:
        """Turns must go on without a catalog, so a failure here is only reported."""
        if self.config.catalog_file:
            try:
                await self.catalog(ask_service=ask_service)
            except Refusal as refusal:
                self._report(refusal)

    def _report(self, refusal: Refusal) -> None:
        if self.catalog_error != str(refusal):
            log.warning("The catalog file is out of date: %s", refusal)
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
