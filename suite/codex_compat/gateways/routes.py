"""How a client reaches a gateway."""

from codex_compat.clients.base import Route
from codex_compat.profiles.model import REMOTE_COMPACTION_NAMES
from codex_compat.subjects.subject import Subject


def route_of(subject: Subject) -> Route:
    """How a client reaches the subject's current provider."""
    profile = subject.profile
    headers = profile.headers | profile.provider_options(subject.current.name).headers
    return Route(
        base_url=subject.look_up("base_url"),
        key=subject.look_up("client_key"),
        model=subject.look_up("model"),
        headers=tuple((name, subject.fill(value)) for name, value in headers.items()),
        provider_name=profile.name_in_codex,
        asks_for_seals=profile.bridged_provider != "official"
        or profile.name_in_codex in REMOTE_COMPACTION_NAMES,
        takes_login=profile.auth == "gateway" or subject.current.name == "official",
    )
