"""Putting the two providers where the subject, and a client with no gateway, can reach them."""

import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from codex_compat.clients.base import Route
from codex_compat.errors import HarnessError
from codex_compat.profiles.model import PROVIDER_NAMES, Profile
from codex_compat.sandbox.core import Sandbox
from codex_compat_upstream.accounts import Account
from codex_compat_upstream.login import Login
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.seals import Sealer
from codex_compat_upstream.server import serving_login

# Answers a provider's requests on a socket: synthetically, or under `live` by forwarding them.
Serve = Callable[[Provider, socket.socket, ssl.SSLContext | None], AbstractAsyncContextManager[None]]

POOL_SIZE = 3


@dataclass
class ServedProviders:
    by_name: dict[str, Provider]
    # The ChatGPT login that the official provider accepts.
    login: Login = field(default_factory=Login)
    direct_routes: dict[str, Route] = field(default_factory=dict)
    # The certificate of the throwaway authority, where a provider has TLS.
    ca_file: Path | None = None
    # Each provider's accounts that the profile is told of.
    pools: dict[str, list[Account]] = field(default_factory=dict)

    @property
    def placeholders(self) -> dict[str, str]:
        values = {}
        for name, pool in self.pools.items():
            values[f"{name}.keys"] = ",".join(account.key for account in pool)
            values |= {f"{name}.key{number}": account.key for number, account in enumerate(pool, 1)}
        return values

    def keep_seals_apart(self, apart: bool) -> None:
        """Shared seals let a story that is not about pools go on with whichever account the gateway picks."""
        for name, (first, *others) in self.pools.items():
            for account in others:
                account.sealer = Sealer(name, account.key) if apart else first.sealer

    def accept_as_login(self, key: str) -> None:
        """A gateway that forwards the login to the official provider may forward a key in the same way."""
        official = self.by_name["official"]
        official.add_account(key).sealer = official.sealer


@asynccontextmanager
async def serve_providers(
    profile: Profile, subject_side: Sandbox, client_side: Sandbox, scratch: Path, serve: Serve, model: str
) -> AsyncIterator[ServedProviders]:
    """`model` is what a client asks for when it goes straight to a provider."""
    served, authority = ServedProviders({name: _provider(profile, name) for name in PROVIDER_NAMES}), None
    served.pools = {name: list(provider.accounts) for name, provider in served.by_name.items()}
    async with AsyncExitStack() as servers:
        enter = servers.enter_async_context
        for number, provider in enumerate(served.by_name.values(), 2):
            options, tls = profile.provider_options(provider.name), None
            if options.tls or options.hosts:
                from codex_compat_upstream.tls import ThrowawayAuthority

                authority = authority or ThrowawayAuthority(scratch / "throwaway-ca.pem")
                tls, served.ca_file = authority.server_context(*options.hosts), authority.certificate_file
            listener = _listener(profile, subject_side, provider.name)
            await enter(serve(provider, listener, tls if options.tls else None))
            if options.hosts:
                await enter(serve(provider, subject_side.listen(443, f"127.0.0.{number}"), tls))
                for host in options.hosts:
                    subject_side.map_host(host, f"127.0.0.{number}")
            port = client_side.reserve_port()
            await enter(serve(provider, client_side.listen(port), None))
            served.direct_routes[provider.name] = Route(
                f"http://127.0.0.1:{port}{provider.path}",
                provider.key,
                model,
                takes_login=provider.name == "official",
            )
        served.by_name["official"].login = served.login
        await enter(serving_login(served.login, client_side.listen(client_side.reserve_port())))
        yield served


def _provider(profile: Profile, name: str) -> Provider:
    provider = Provider(
        name,
        f"sk-synthetic-{name}-7c1e5a90d2b4",
        protocol=profile.protocol_of(name),
        dialect=profile.dialect_of(name),
    )
    for number in range(2, POOL_SIZE + 1) if profile.claims("accounts") else ():
        provider.add_account(f"sk-synthetic-{name}{number}-7c1e5a90d2b4").sealer = provider.sealer
    return provider


def _listener(profile: Profile, sandbox: Sandbox, name: str) -> socket.socket:
    port: int = getattr(profile.attach, name) if profile.attach else sandbox.reserve_port()
    try:
        return sandbox.listen(port)
    except OSError as error:
        raise HarnessError(
            f"The {name} provider cannot listen on port {port}: {error.strerror}. "
            "Only one run, with one worker, can attach to a gateway at a time."
        ) from None
