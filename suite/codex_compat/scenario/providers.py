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
from codex_compat_upstream.provider import Provider

# Answers a provider's requests on a socket: synthetically, or under `live` by forwarding them.
Serve = Callable[[Provider, socket.socket, ssl.SSLContext | None], AbstractAsyncContextManager[None]]


@dataclass
class ServedProviders:
    by_name: dict[str, Provider]
    direct_routes: dict[str, Route] = field(default_factory=dict)
    # The certificate of the throwaway authority, where a provider has TLS.
    ca_file: Path | None = None


@asynccontextmanager
async def serve_providers(
    profile: Profile, subject_side: Sandbox, client_side: Sandbox, scratch: Path, serve: Serve, model: str
) -> AsyncIterator[ServedProviders]:
    """`model` is what a client asks for when it goes straight to a provider."""
    served, authority = ServedProviders({name: _provider(profile, name) for name in PROVIDER_NAMES}), None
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
                f"http://127.0.0.1:{port}{provider.path}", provider.key, model
            )
        yield served


def _provider(profile: Profile, name: str) -> Provider:
    return Provider(name, f"sk-synthetic-{name}-7c1e5a90d2b4", dialect=profile.provider_options(name).dialect)


def _listener(profile: Profile, sandbox: Sandbox, name: str) -> socket.socket:
    port: int = getattr(profile.attach, name) if profile.attach else sandbox.reserve_port()
    try:
        return sandbox.listen(port)
    except OSError as error:
        raise HarnessError(
            f"The {name} provider cannot listen on port {port}: {error.strerror}. "
            "Only one run, with one worker, can attach to a gateway at a time."
        ) from None
