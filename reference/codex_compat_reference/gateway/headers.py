"""Which headers cross the gateway. Whatever is not named here does, since Codex keeps adding more."""

import base64
import re
from collections.abc import Iterator, Mapping

from multidict import CIMultiDict
from yarl import URL

from codex_compat_reference.gateway.config import Provider

ACCOUNT = "chatgpt-account-id"
_ONE_HOP = re.compile(
    r"connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|host|proxy-.*|sec-websocket-.*"
    r"|content-length|(content|accept)-encoding",
    re.IGNORECASE,
)
_CLIENT_IDENTITY = re.compile(
    r"authorization|cookie|api-?key|-token$|secret|account|organization|openai-project|attestation|fedramp",
    re.IGNORECASE,
)
# These would speak for the gateway's own origin.
_PROVIDER_ORIGIN = re.compile(
    r"set-cookie|access-control-.*|alt-svc|strict-transport-security", re.IGNORECASE
)
_CLIENT_SOFTWARE = ("user-agent", "originator", "version")
_ANTHROPIC_VERSION = "2023-06-01"


def gets_login(client: Mapping[str, str], provider: Provider) -> bool:
    """A provider with both a key and `login` uses the key for a client that has no ChatGPT login."""
    return bool(provider.login) and (not provider.key or ACCOUNT in client)


def to_provider(client: Mapping[str, str], provider: Provider) -> CIMultiDict[str]:
    login = gets_login(client, provider)
    headers = CIMultiDict(
        (name, value) for name, value in _end_to_end(client) if login or not _CLIENT_IDENTITY.search(name)
    )
    # A compressed stream would be held back by the provider's encoder.
    headers["Accept-Encoding"] = "identity"
    if provider.protocol == "anthropic":
        headers["anthropic-version"] = _ANTHROPIC_VERSION
    if not login:
        headers.update(_credentials(provider))
    headers.update(provider.headers)
    return headers


def to_client(upstream: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict(
        (name, value) for name, value in _end_to_end(upstream) if not _PROVIDER_ORIGIN.fullmatch(name)
    )


def introduction(client: Mapping[str, str]) -> CIMultiDict[str]:
    """The headers that say who the client is, and nothing of one request."""
    return CIMultiDict(
        (name, value)
        for name, value in client.items()
        if name.lower() in _CLIENT_SOFTWARE or _CLIENT_IDENTITY.search(name)
    )


def bearer(headers: Mapping[str, str]) -> str:
    return headers.get("Authorization", "").rpartition(" ")[2]


def redacted(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        str(name): "[redacted]" if _CLIENT_IDENTITY.search(name) else value for name, value in headers.items()
    }


def _end_to_end(headers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    named = re.split(r"[\s,]+", headers.get("Connection", "").lower())
    return (
        (n, value) for n, value in headers.items() if not _ONE_HOP.fullmatch(n) and n.lower() not in named
    )


def _credentials(provider: Provider) -> dict[str, str]:
    if provider.key and provider.protocol == "anthropic":
        return {"x-api-key": provider.key}
    if provider.key:
        return {"Authorization": f"Bearer {provider.key}"}
    url = URL(provider.url)
    if url.user or url.password:
        pair = f"{url.user or ''}:{url.password or ''}"
        return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    return {}
