"""The user's two real accounts, and the evidence level that they can give."""

import base64
import contextlib
import ipaddress
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from yarl import URL

from codex_compat.errors import HarnessError

CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
API_URL = "https://api.openai.com/v1"
ACCOUNT_HEADER = "chatgpt-account-id"
MAX_LOGIN_BYTES = 2**20
# A token that ends sooner could not last the run, and renewing it is Codex's business.
SHORTEST_LIFE_SECONDS = 600
KEYRING_REMEDY = (
    "If Codex keeps its login in the system's keyring, sign in once more into an empty folder DIR, with "
    "`CODEX_HOME=DIR codex -c cli_auth_credentials_store=file login`, and give DIR/auth.json."
)


@dataclass(frozen=True)
class Account:
    url: URL
    key: str = field(repr=False)
    account_id: str | None = field(default=None, repr=False)

    @property
    def headers(self) -> dict[str, str]:
        account = {ACCOUNT_HEADER: self.account_id} if self.account_id else {}
        return {"authorization": f"Bearer {self.key}", **account}

    def secrets(self, name: str) -> dict[str, str]:
        account = {self.account_id: f"real account id of {name}"} if self.account_id else {}
        return {self.key: f"real key of {name}", **account}


class Tokens(msgspec.Struct):
    """The refresh token has no field here, so it is never decoded. Using it would log the user out."""

    access_token: str
    account_id: str | None = None


class Login(msgspec.Struct):
    tokens: Tokens


class Claims(msgspec.Struct):
    exp: float


def provider_url(text: str, option: str) -> URL:
    """The messages never repeat the text, which may hold a credential."""
    try:
        url = URL(text.rstrip("/"))
    except ValueError:
        raise HarnessError(f"{option} is not a URL.") from None
    if url.user or url.password or url.query_string or url.fragment:
        raise HarnessError(f"{option} cannot hold a user, a password, a query or a fragment.")
    if not url.host or not (url.scheme == "https" or (url.scheme == "http" and is_loopback(url))):
        raise HarnessError(f"{option} must start with https://, or with http:// for this machine's loopback.")
    return url


def is_loopback(url: URL) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(url.host or "").is_loopback
    return url.host == "localhost"


def account_with_key(url: URL, variable: str, option: str) -> Account:
    if not (key := os.environ.get(variable, "").strip()):
        raise HarnessError(f"{option} takes the name of an environment variable, and that one is not set.")
    return Account(url, _checked(key, f"The key that {option} names"))


def account_with_login(url: URL, file: Path) -> Account:
    """Only reads the file."""
    if not file.exists():
        raise HarnessError(f"There is no {file}. {KEYRING_REMEDY}")
    with file.open("rb") as stream:
        raw = stream.read(MAX_LOGIN_BYTES)
    try:
        tokens = msgspec.json.decode(raw.decode("utf-8-sig"), type=Login).tokens
    except (ValueError, RecursionError, msgspec.MsgspecError):
        raise HarnessError(
            f"{file} holds no ChatGPT login. For an API key, use --official-key-env. {KEYRING_REMEDY}"
        ) from None
    if _expiry(tokens.access_token) < time.time() + SHORTEST_LIFE_SECONDS:
        raise HarnessError(f"The login in {file} has expired or is about to. Use Codex once to renew it.")
    return Account(url, _checked(tokens.access_token, f"The access token in {file}"), tokens.account_id)


def evidence_level(official: URL, *, met_synthetic: bool) -> Literal["P", "R"]:
    """Anything can stand behind another address, so only OpenAI's own counts as the official account."""
    return "R" if str(official) in (CHATGPT_URL, API_URL) and not met_synthetic else "P"


def _checked(key: str, what: str) -> str:
    if not (key and key.isascii() and key.isprintable()):
        raise HarnessError(f"{what} is empty, or holds characters that no credential has.")
    return key


def _expiry(token: str) -> float:
    """A token that does not say is left for the provider to judge."""
    with contextlib.suppress(ValueError, IndexError, msgspec.MsgspecError):
        return msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="), type=Claims).exp
    return float("inf")
