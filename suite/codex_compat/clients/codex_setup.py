"""How real Codex is configured. Settings go on its command line, so config.toml stays the user's."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from codex_compat.clients.base import Route
from codex_compat.results.model import Transport

PROVIDER_ID = "compat"
KEY_VARIABLE = "CODEX_COMPAT_CLIENT_KEY"
ACCOUNT_ID = "acct-synthetic"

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


def app_server_command(codex: Path, route: Route, transport: Transport, options: CodexOptions) -> list[str]:
    websocket = transport == "websocket"
    provider = {
        "name": route.provider_name,
        "base_url": route.base_url,
        "http_headers": dict(route.headers),
        "supports_websockets": websocket,
        "request_max_retries": 0,
        "stream_max_retries": 2 * websocket if options.retries is None else options.retries,
        **({"requires_openai_auth": True} if options.login else {"env_key": KEY_VARIABLE}),
    }
    ours = {"model_provider": PROVIDER_ID, f"model_providers.{PROVIDER_ID}": provider}
    settings = {**QUIET, **({} if options.own_provider else ours), **options.config}
    overrides = [part for key, value in settings.items() for part in ("-c", f"{key}={_toml(value)}")]
    return [str(codex), "app-server", "--strict-config", *overrides]


def _toml(value: Any) -> str:
    """JSON scalars are TOML too; only tables are written differently."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return orjson.dumps(value, default=str).decode()


def synthetic_login(access_token: str) -> bytes:
    """An auth.json. It has no `account_id`, which would make Codex ask the real service about routing."""
    account = {
        "chatgpt_plan_type": "pro",
        "chatgpt_account_id": ACCOUNT_ID,
        "chatgpt_user_id": "user-synthetic",
    }
    claims = {"email": "user@example.invalid", "exp": 4102444800, "https://api.openai.com/auth": account}
    parts = (orjson.dumps({"alg": "none"}), orjson.dumps(claims), b"unsigned")
    id_token = b".".join(base64.urlsafe_b64encode(part).rstrip(b"=") for part in parts).decode()
    tokens = {"id_token": id_token, "access_token": access_token, "refresh_token": "synthetic"}
    return orjson.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC)})
