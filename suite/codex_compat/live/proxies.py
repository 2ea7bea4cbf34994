"""The proxy through which Codex would reach a provider, going by the environment."""

import urllib.request
from typing import Any

from aiohttp_socks import ProxyConnector, ProxyType
from yarl import URL

from codex_compat.errors import HarnessError
from codex_compat.live.accounts import is_loopback


def proxy_for(url: URL) -> URL | None:
    """The message never repeats the address, which may hold a password."""
    proxies = urllib.request.getproxies_environment()
    name = next((name for name in (url.scheme, "all") if proxies.get(name)), None)
    if not name or is_loopback(url) or urllib.request.proxy_bypass(url.host or ""):
        return None
    try:
        proxy = URL(text if "://" in (text := proxies[name].strip()) else f"http://{text}")
    except ValueError:
        proxy = URL()
    if not proxy.host or proxy.scheme not in ("http", "https", "socks5", "socks5h"):
        raise HarnessError(f"{name.upper()}_PROXY is not the address of an HTTP or SOCKS5 proxy.")
    return proxy


def session_options(proxy: URL | None) -> dict[str, Any]:
    """For an aiohttp session, which speaks only to HTTP proxies by itself."""
    if not (proxy and proxy.host and proxy.scheme.startswith("socks")):
        return {"proxy": proxy}
    resolves = proxy.scheme == "socks5h"
    connector = ProxyConnector(
        proxy.host, proxy.port or 1080, ProxyType.SOCKS5, proxy.user, proxy.password, resolves
    )
    return {"connector": connector}
