"""Asking a provider with no server between."""

import httpx
import orjson


def asked(provider, body, headers=()):
    """The exchange and its reply."""
    [path] = (path for (_, path), purpose in provider.protocol.routes.items() if purpose == "turn")
    usual = {"Authorization": f"Bearer {provider.key}", "anthropic-version": "2023-06-01"}
    exchange = provider.begin("http", "POST", provider.path + path, httpx.Headers(usual | dict(headers)))
    return exchange, provider.answer(exchange, orjson.dumps(body))


def broken_rule(provider, body, headers=()):
    rejection = asked(provider, body, headers)[1].rejection
    return rejection and rejection.rule
