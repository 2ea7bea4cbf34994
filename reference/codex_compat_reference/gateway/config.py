"""The gateway's TOML file."""

import hashlib
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace
from yarl import URL

from codex_compat_reference.gateway.errors import ConfigError

MB = 2**20
_CREDENTIAL = re.compile(r"auth|key|token|secret", re.IGNORECASE)
_OPENAI_HOSTS = ("chatgpt.com", "api.openai.com")
Positive = Annotated[int, Meta(gt=0)]
HeaderText = Annotated[str, Meta(pattern=r"\A[ -~]*\Z")]


class Provider(Struct, frozen=True, forbid_unknown_fields=True):
    url: Annotated[str, Meta(pattern=r"^https?://[^/\s]")]
    key: HeaderText = ""
    keys: list[HeaderText] | HeaderText = []
    key_env: str = ""
    login: bool | None = None
    protocol: Literal["responses", "chat", "anthropic"] = "responses"
    websocket: bool = True
    headers: dict[HeaderText, HeaderText] = {}
    account: str = ""
    proxy: str | None = None
    name: str = ""

    @property
    def issuer(self) -> str:
        """Who can read this provider's seals: one account at one service."""
        return hashlib.sha256((self.account or f"{self.url}\n{self.key}").encode()).hexdigest()[:32]

    @property
    def accounts(self) -> list["Provider"]:
        """The provider as each of its keys sees it. The first keeps its seals when more keys are added."""
        further = enumerate(self.keys[1:], 2)
        return [
            self,
            *(replace(self, key=k, account=self.account and f"{self.account}\n{n}") for n, k in further),
        ]

    @property
    def has_sockets(self) -> bool:
        return self.websocket and self.protocol == "responses"

    @property
    def has_credentials(self) -> bool:
        url = URL(self.url)
        named = any(map(_CREDENTIAL.search, (*self.headers, *url.query)))
        return bool(self.key or self.key_env or url.user or url.password or named)


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    message_bytes: Positive = 64 * MB
    history_bytes: Positive = 64 * MB
    context_bytes: Positive = 8 * MB
    store_bytes: Positive = 256 * MB
    store_seals: Positive = 500_000
    trace_bytes: Positive = 64 * MB
    trace_records: Positive = 500


def _default_state() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "codex-compat", "gateway")


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    providers: Annotated[dict[str, Provider], Meta(min_length=1)]
    port: Annotated[int, Meta(gt=0, lt=65536)] = 8787
    state: Path = field(default_factory=_default_state)
    codex_home: Path = field(default_factory=lambda: Path(os.environ.get("CODEX_HOME") or "~/.codex"))
    codex_command: str = "codex"
    native_provider: str = ""
    control_token: HeaderText = ""
    client_key: HeaderText = ""
    trace: bool = False
    catalog_file: Path | None = None
    models_dev_file: Path | None = None
    limits: Limits = Limits()

    @property
    def base_url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def token_file(self) -> Path:
        return self.state / "control-token"

    @property
    def models_dev_path(self) -> Path:
        return self.models_dev_file or self.state / "models-dev.json"


def load_config(path: Path) -> Config:
    try:
        return parse_config(tomllib.loads(path.read_text("utf-8-sig")), path.absolute().parent)
    except (OSError, ValueError, RecursionError, ConfigError) as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_config(table: dict[str, Any], folder: Path) -> Config:
    """Relative paths start from `folder`."""
    try:
        config = msgspec.convert(table, Config, dec_hook=lambda _, text: folder / Path(text).expanduser())
    except msgspec.ValidationError as error:
        raise ConfigError(str(error)) from None
    providers = {name: _checked(name, provider) for name, provider in config.providers.items()}
    native = config.native_provider or next(iter(providers))
    if native not in providers:
        raise ConfigError(f"native_provider '{native}' is not one of: {', '.join(providers)}")
    providers = _with_login(providers, native, config.client_key)
    state, home = config.state.expanduser(), config.codex_home.expanduser()
    return replace(config, providers=providers, native_provider=native, state=state, codex_home=home)


def with_keys(config: Config) -> Config:
    """Read each `key_env`. Only the server needs the keys."""
    providers = dict(config.providers)
    for name, provider in providers.items():
        if provider.key_env:
            key = os.environ.get(provider.key_env, "").strip()
            if not key or not key.isprintable():
                raise ConfigError(f"Provider '{name}' needs its key in the variable {provider.key_env}.")
            providers[name] = _with_keys(provider, [key])
    return replace(config, providers=providers)


def _checked(name: str, provider: Provider) -> Provider:
    for setting, address in (("url", provider.url), ("proxy", provider.proxy)):
        try:
            valid = address is None or (URL(address).host and URL(address).scheme in ("http", "https"))
        except ValueError:
            valid = False
        if not valid:
            # The address is not shown, since it may hold a password.
            raise ConfigError(f"The `{setting}` of provider '{name}' is not a valid http or https URL.")
    listed = [provider.keys] if isinstance(provider.keys, str) else provider.keys
    return _with_keys(replace(provider, name=name, url=provider.url.rstrip("/")), [provider.key, *listed])


def _with_keys(provider: Provider, given: list[str]) -> Provider:
    keys = list(dict.fromkeys(filter(None, map(str.strip, ",".join(given).split(",")))))
    return replace(provider, key=keys[0] if keys else "", keys=keys)


def _with_login(providers: dict[str, Provider], native: str, client_key: str) -> dict[str, Provider]:
    """Unasked, a login goes only to a keyless provider: OpenAI's by its address, or else the native one."""
    asked = [name for name, provider in providers.items() if provider.login]
    if asked and client_key:
        raise ConfigError(f"Provider '{asked[0]}' cannot have Codex's login while Codex sends `client_key`.")
    at_openai = [name for name, provider in providers.items() if URL(provider.url).host in _OPENAI_HOSTS]
    keyless = [
        name
        for name in at_openai or [native]
        if (provider := providers[name]).login is None
        and provider.protocol == "responses"
        and not provider.has_credentials
    ]
    chosen = [] if client_key else asked or keyless
    return {name: replace(provider, login=name in chosen) for name, provider in providers.items()}
