"""Published capacities, from a saved copy of models.dev's `api.json`."""

import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.shared_files import write_atomically
from codex_compat_reference.gateway.windows import Facts, modalities, tokens
from codex_compat_reference.gateway.wire import UNREADABLE, Json

URL = "https://models.dev/api.json"
MAX_BYTES = 64 * 2**20
_MAKER = "openai"


class _Model(Struct, frozen=True):
    limit: Json = {}
    modalities: dict[str, Any] = {}


class _Vendor(Struct, frozen=True):
    models: dict[str, _Model]


def load(path: Path) -> dict[str, Facts]:
    try:
        return _parse(path.read_text("utf-8-sig"), str(path))
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeError) as error:
        raise Refusal("models_dev_unreadable", f"Cannot read {path}: {error}.") from None


def refresh(path: Path, url: str) -> int:
    """Replace the saved copy, but only with a good one. Returns the number of models."""
    try:
        request = urllib.request.Request(url, headers={"User-Agent": "codex-compat"})
        with urllib.request.urlopen(request, timeout=30) as reply:
            data = reply.read(MAX_BYTES)
    except (OSError, ValueError, HTTPException) as error:
        raise Refusal("models_dev_unreadable", f"Cannot fetch {url}: {error}.") from None
    models = _parse(data, url)
    if not models:
        raise Refusal("models_dev_unreadable", f"{url} lists no models.")
    write_atomically(path, data)
    return len(models)


def _facts(model: _Model) -> Facts:
    stated = [kinds for kinds in model.modalities.values() if isinstance(kinds, list) and kinds]
    return Facts(
        tokens(model.limit.get("context")),
        modalities(model.modalities.get("input")),
        tokens(model.limit.get("input")),
        all("text" in kinds for kinds in stated),
    )


def _parse(data: bytes | str, origin: str) -> dict[str, Facts]:
    """Many vendors list the same id. The maker's entry wins, and otherwise the most modest one."""
    try:
        vendors = msgspec.json.decode(data, type=dict[str, _Vendor])
    except UNREADABLE as error:
        raise Refusal("models_dev_unreadable", f"{origin} is not in models.dev's format: {error}.") from None
    offers = [
        (vendor == _MAKER, name, _facts(model))
        for vendor, listing in vendors.items()
        for name, model in listing.models.items()
    ]
    offers.sort(key=lambda offer: (offer[0], bool(offer[2].capacity), -(offer[2].capacity or 0)))
    return {name: facts for _, name, facts in offers}
