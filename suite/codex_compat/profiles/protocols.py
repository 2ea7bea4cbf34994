"""What a contract may need of the providers' protocols. Where that is missing, its claim makes no sense."""

from collections.abc import Callable
from typing import Literal

from codex_compat.profiles.model import PROVIDER_NAMES, Profile
from codex_compat_upstream.protocol import Protocol
from codex_compat_upstream.provider import PROTOCOLS

ProtocolNeed = Literal[
    "any",
    "responses",
    "only-responses",
    "mixed",
    "bridged",
    "bridged-reasoning",
    "bridged-effort",
    "bridged-compaction",
    "bridged-quirks",
]

# These capabilities are about the seals, logins and plans of OpenAI's own service.
IMPLIED: dict[str, ProtocolNeed] = {
    "restore": "responses",
    "login": "responses",
    "accounts": "only-responses",
}


def _spoken(profile: Profile, name: str | None = None) -> Protocol:
    """By default, to the bridged provider."""
    name = name or profile.bridged_provider or "official"
    return PROTOCOLS[profile.protocol_of(name)](profile.dialect_of(name))


NEEDS: dict[ProtocolNeed, Callable[[Profile], object]] = {
    "any": lambda _: True,
    "responses": lambda profile: profile.bridged_provider != "official",
    "only-responses": lambda profile: not profile.bridged_provider,
    "mixed": lambda profile: profile.bridged_provider == "relay",
    "bridged": lambda profile: profile.bridged_provider,
    "bridged-reasoning": lambda profile: profile.bridged_provider and _spoken(profile).shows_thoughts,
    "bridged-effort": lambda profile: profile.bridged_provider and _spoken(profile).takes_effort,
    "bridged-compaction": lambda profile: profile.bridged_provider and profile.declares_remote_compaction,
    "bridged-quirks": lambda profile: profile.bridged_provider and profile.stream_quirks,
}


def check_protocols(profile: Profile) -> None:
    """Raises ValueError with the cause."""
    for name in PROVIDER_NAMES:
        try:
            _spoken(profile, name)
        except ValueError as error:
            raise ValueError(f"the {name} provider's `dialect` does not fit. {error}") from None
    if profile.bridged_provider and profile.kind == "host":
        raise ValueError("a host's Codex speaks only Responses; remove `protocol`")
    known = _spoken(profile).off_spec_forms
    if unknown := [quirk for quirk in profile.stream_quirks if quirk not in known]:
        raise ValueError(f"unknown stream quirk '{unknown[0][:100]}'. Known: {', '.join(known) or 'none'}.")
