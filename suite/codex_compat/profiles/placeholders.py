"""`${name}` in a profile's text. Any other dollar sign or brace is plain text, and `$${` is a literal `${`."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from codex_compat.errors import HarnessError
from codex_compat.profiles.model import PROVIDER_NAMES

ROLES = ("provider", "previous", *PROVIDER_NAMES)
PROVIDER_FIELDS = ("name", "url", "origin", "path", "port", "key", "protocol")
# Under the capability `accounts` a provider has three keys.
POOL_FIELDS = ("keys", "key1", "key2", "key3")
BUILT_IN = (
    *("port", "state", "home", "codex_home", "profile_dir", "install", "python", "codex", "codex_version"),
    *("version", "reference", "token", "ca_file", "base_url", "model", "client_key"),
    *("app_server", "app_server_url"),
    *(f"{role}.{field}" for role in ROLES for field in PROVIDER_FIELDS + POOL_FIELDS),
)
# ${port.admin} is a further free port, and ${env.NAME} a variable of the caller's.
OPEN_PREFIXES = ("port.", "env.")

_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")


def names_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (name for escaped, name in _PLACEHOLDER.findall(value) if not escaped)
    elif isinstance(value, dict):
        yield from names_in([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for part in value:
            yield from names_in(part)


def fill_text(text: str, look_up: Callable[[str], Any]) -> str:
    return _PLACEHOLDER.sub(lambda found: found[0][1:] if found[1] else str(look_up(found[2])), text)


def fill_json(value: Any, look_up: Callable[[str], Any]) -> Any:
    """A string that is one placeholder and nothing else takes that value's type, so numbers stay numbers."""
    if isinstance(value, str):
        whole = _PLACEHOLDER.fullmatch(value)
        return look_up(whole[2]) if whole and not whole[1] else fill_text(value, look_up)
    if isinstance(value, dict):
        return {fill_text(key, look_up): fill_json(part, look_up) for key, part in value.items()}
    return [fill_json(part, look_up) for part in value] if isinstance(value, list) else value


def caller_variable(placeholder: str) -> str:
    name = placeholder.removeprefix("env.")
    if name not in os.environ:
        raise HarnessError(f"The profile uses ${{{placeholder}}}, but the variable {name} is not set.")
    return os.environ[name]


def caller_secrets(profile: object) -> dict[str, str]:
    """The values that a profile takes from the caller's environment, each with its placeholder."""
    names = (name for name in names_in(msgspec.to_builtins(profile)) if name.startswith("env."))
    return {caller_variable(name): name for name in names}
