"""A ChatGPT login: tokens that expire and are refreshed, and the service beside the provider that does it."""

import base64
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime

import orjson

from codex_compat_upstream.replies import Json, Rejection

REFRESH_PATH = "/oauth/token"
BASE_PATH = "/backend-api"
# Far away, so that Codex learns of an expiry only from a 401.
_EXPIRY_CLAIM = 4102444800


class Login:
    def __init__(self, account_id: str = "acct-synthetic") -> None:
        self.account_id = account_id
        # Where `server.serving_login` serves it.
        self.origin = ""
        self.reset()

    def reset(self) -> None:
        # Every access token that was issued, and whether it still works.
        self.access_tokens: dict[str, bool] = {}
        self.refreshes = self.account_checks = 0
        self._issue()

    @property
    def chatgpt_base_url(self) -> str:
        return self.origin + BASE_PATH

    @property
    def refresh_url(self) -> str:
        """For `CODEX_REFRESH_TOKEN_URL_OVERRIDE`."""
        return self.origin + REFRESH_PATH

    def auth_json(self) -> bytes:
        """The file in which Codex keeps this login."""
        tokens = {**self._tokens(), "account_id": self.account_id}
        return orjson.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC)})

    def expire(self) -> None:
        """Every access token gets a 401 from now on. A socket that is open stays open."""
        self.access_tokens = dict.fromkeys(self.access_tokens, False)

    def check(self, token: str, headers: Mapping[str, str]) -> None:
        if not self.access_tokens.get(token):
            raise Rejection(401, "Provided authentication token is expired.", "token_expired")
        if headers.get("chatgpt-account-id") != self.account_id:
            raise blocked("chatgpt-account-id")

    def answer(self, method: str, path: str, headers: Mapping[str, str], body: Json) -> Json:
        if (method, path) == ("POST", REFRESH_PATH):
            # It works once, so a gateway that refreshes by itself logs Codex out.
            if body.get("refresh_token") != self.refresh_token:
                raise Rejection(401, "Your refresh token has already been used.", "refresh_token_reused")
            self.refreshes += 1
            self._issue()
            return self._tokens()
        if (method, path) != ("GET", f"{BASE_PATH}/wham/accounts/check"):
            raise Rejection(404, f"Invalid URL ({method} {path}).")
        if headers.get("Authorization", "").partition(" ")[2] not in self.access_tokens:
            raise Rejection(401, "Could not parse your authentication token.")
        self.account_checks += 1
        # Codex insists on https here, and uses the origin only if the provider shares it.
        origin = self.origin.replace("http:", "https:")
        routing = {"workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT"}
        return {"accounts": [{"id": self.account_id, **routing}]}

    def _issue(self) -> None:
        self.access_token, self.refresh_token = self._jwt(), f"rt-synthetic-{secrets.token_hex(12)}"
        self.access_tokens[self.access_token] = True

    def _tokens(self) -> Json:
        return {
            "id_token": self._jwt(),
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
        }

    def _jwt(self) -> str:
        account = {
            "chatgpt_plan_type": "pro",
            "chatgpt_account_id": self.account_id,
            "chatgpt_user_id": "user-synthetic",
        }
        claims = {
            "email": "user@example.invalid",
            "exp": _EXPIRY_CLAIM,
            "https://api.openai.com/auth": account,
        }
        parts = (orjson.dumps({"alg": "none"}), orjson.dumps(claims), secrets.token_bytes(12))
        return ".".join(base64.urlsafe_b64encode(part).rstrip(b"=").decode() for part in parts)


def blocked(header: str) -> Rejection:
    """The subscription backend's firewall answers with a challenge page. This names the cause instead."""
    message = f"The request has no valid '{header}' header."
    return Rejection(403, message, param=header, detail=True, rule="missing_header")
