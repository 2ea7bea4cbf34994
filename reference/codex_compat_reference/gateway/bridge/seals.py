"""The bridge's own `encrypted_content`. Codex returns it untouched, so the bridge need store nothing.

It is packed, not encrypted: it holds only what the provider said to this user.
"""

import base64
import binascii

import msgspec

from codex_compat_reference.gateway.redaction import Secrets
from codex_compat_reference.gateway.wire import Json, parse_reply

_START = "bridge1."


def is_bridged(seal: str) -> bool:
    return seal.startswith(_START)


def pack(state: Json, secrets: Secrets) -> str:
    return _START + base64.urlsafe_b64encode(secrets.hide(msgspec.json.encode(state))).decode()


def unpack(seal: object) -> Json:
    """Empty for another's seal, and for a damaged one."""
    if not isinstance(seal, str) or not is_bridged(seal):
        return {}
    try:
        return parse_reply(base64.urlsafe_b64decode(seal.removeprefix(_START).encode()), dict)
    except binascii.Error:
        return {}
