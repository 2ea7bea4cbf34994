"""Opaque state that only its issuer can read."""

import base64
import hashlib
from typing import NamedTuple

from cryptography.fernet import Fernet, InvalidToken


class Opened(NamedTuple):
    item_id: str
    text: str


class Sealer:
    """Seals for one account at one provider. They hold their content, so the provider stores nothing."""

    def __init__(self, provider: str, key: str) -> None:
        secret = hashlib.sha256(f"seal\n{provider}\n{key}".encode()).digest()
        self._cipher = Fernet(base64.urlsafe_b64encode(secret))

    def seal(self, item_id: str, text: str) -> str:
        return self._cipher.encrypt(f"{item_id}\n{text}".encode()).decode()

    def open(self, seal: str) -> Opened | None:
        """None for anything that this account did not issue."""
        try:
            item_id, _, text = self._cipher.decrypt(seal.encode()).decode().partition("\n")
        except InvalidToken:
            return None
        return Opened(item_id, text)
