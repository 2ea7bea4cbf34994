"""How real Codex is configured. Settings go on its command line, so config.toml stays the user's."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from codex_compat.clients import mcp_server
from codex_compat.clients.base import Route, Stage
from codex_compat_upstream.login import Login

PROVIDER_ID = "compat"
KEY_VARIABLE = "CODEX_COMPAT_CLIENT_KEY"
MCP_SERVER = "compat"

# These keep Codex from calling home, from asking a user, and from retrying a dead port for ever.
QUIET = {
    "approval_policy": "never",
    "sandbox_mode": "danger-full-access",
    "chatgpt_base_url": "http://127.0.0.1:9/backend-api",
    "analytics.enabled": False,
    "features.plugins": False,
    "features.apps": False,
    "features.shell_snapshot": False,
    "features.unbounded_connection_retries": False,
    "skills.bundled.enabled": False,
}


@dataclass(frozen=True)
class CodexOptions:
    # Settings by dotted key, over the suite's own.
    config: Mapping[str, Any] = field(default_factory=dict)
    # Use a synthetic ChatGPT login, under which Codex sends zstd and fetches `/models`.
    login: bool = False
    # Leave the model and the provider to config.toml, as the gateway wrote it.
    own_provider: bool = False
    # Stream retries. None means 0 over HTTP, and 2 over WebSocket, where a reconnect counts as one.
    retries: int | None = None
    # Sign in as a subscriber does: the built-in provider, an account, and tokens that expire.
    subscription: bool = False
    # The tools of an MCP server, each with the text that it returns.
    mcp: Mapping[str, str] = field(default_factory=dict)


def app_server_command(stage: Stage, route: Route, options: CodexOptions) -> list[str]:
    settings = {**QUIET, **({} if options.own_provider else _provider(stage, route, options))}
    if options.subscription:
        settings["chatgpt_base_url"] = stage.login.chatgpt_base_url
    if options.mcp:
        arguments = ["-I", "-S", mcp_server.__file__, orjson.dumps(options.mcp).decode()]
        settings[f"mcp_servers.{MCP_SERVER}"] = {
            "command": sys.executable,
            "args": arguments,
            "required": True,
        }
    settings |= options.config
    overrides = [part for key, value in settings.items() for part in ("-c", f"{key}={_toml(value)}")]
    return [str(stage.codex), "app-server", "--strict-config", *overrides]


def _provider(stage: Stage, route: Route, options: CodexOptions) -> dict[str, Any]:
    websocket = stage.transport == "websocket"
    if options.subscription:
        return {"openai_base_url": route.base_url}
    provider = {
        "name": route.provider_name,
        "base_url": route.base_url,
        "http_headers": dict(route.headers),
        "supports_websockets": websocket,
        "request_max_retries": 0,
        "stream_max_retries": 2 * websocket if options.retries is None else options.retries,
        **({"requires_openai_auth": True} if options.login else {"env_key": KEY_VARIABLE}),
    }
    return {"model_provider": PROVIDER_ID, f"model_providers.{PROVIDER_ID}": provider}


def _toml(value: Any) -> str:
    """JSON scalars are TOML too; only tables are written differently."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return orjson.dumps(value, default=str).decode()


def key_as_login(key: str) -> bytes:
    """An auth.json with this access token. Without an `account_id`, Codex asks no service about the account."""
    stored = orjson.loads(Login().auth_json())
    del stored["tokens"]["account_id"]
    stored["tokens"]["access_token"] = key
    return orjson.dumps(stored)


def key_file(key: str) -> bytes:
    """The auth.json that `codex login --with-api-key` writes."""
    return orjson.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": key})
