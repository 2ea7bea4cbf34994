"""Which headers cross the gateway. Whatever is not named here does, since Codex keeps adding more."""

import re
from collections.abc import Mapping

from multidict import CIMultiDict

from codex_compat_reference.gateway.config import Provider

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


def to_provider(client: Mapping[str, str], provider: Provider) -> CIMultiDict[str]:
    headers = CIMultiDict(
        (name, value)
        for name, value in client.items()
        if not _ONE_HOP.fullmatch(name) and not _CLIENT_IDENTITY.search(name)
    )
    # A compressed stream would be held back by the provider's encoder.
    headers["Accept-Encoding"] = "identity"
    if provider.key:
        headers["Authorization"] = f"Bearer {provider.key}"
    headers.update(provider.headers)
    return headers


def to_client(upstream: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict(
        (name, value)
        for name, value in upstream.items()
        if not _ONE_HOP.fullmatch(name) and not _PROVIDER_ORIGIN.fullmatch(name)
    )


def redacted(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        str(name): "[redacted]" if _CLIENT_IDENTITY.search(name) else value for name, value in headers.items()
    }
