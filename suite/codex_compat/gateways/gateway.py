"""The gateway under test, as a contract sees it."""

import time
from pathlib import Path

from codex_compat.clients.base import Route
from codex_compat.gateways.catalog import Catalog, WindowPicker, read_catalog
from codex_compat.gateways.trace import Trace
from codex_compat.recording.calls import Call, read_calls
from codex_compat.recording.recorder import Recorder
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.provider import Provider


class Gateway:
    """It starts every scenario on the official provider."""

    def __init__(self, subject: Subject, recorder: Recorder) -> None:
        self.subject = subject
        self._recorder = recorder
        # For the timeline.
        self.events: list[tuple[float, str]] = []
        self.picker = WindowPicker(subject)
        self.trace = Trace(subject)

    @property
    def provider(self) -> Provider:
        return self.subject.current

    @property
    def codex_home(self) -> Path:
        """The Codex home that the client and the gateway share."""
        return self.subject.codex_home

    @property
    def calls(self) -> list[Call]:
        """What clients have sent to the gateway in this scenario, and what they got."""
        return read_calls(self._recorder.recordings)

    def claims(self, capability: str) -> bool:
        return capability in self.subject.profile.capabilities + self.subject.profile.own_capabilities

    def route(self) -> Route:
        self._recorder.open_port(self.subject.port)
        return route_of(self.subject)

    async def switch_to(self, provider: Provider) -> None:
        self.events.append((time.monotonic(), f"switch to {provider.name}"))
        await self.subject.switch_to(provider)

    async def catalog(self) -> Catalog:
        """The current provider's catalog, after the gateway has read its inputs again."""
        return await read_catalog(self.subject)

    async def connect(self) -> None:
        """Have the gateway point Codex's config.toml at itself."""
        await self.subject.perform(self.subject.profile.connect)

    async def restart(self) -> None:
        """Stop the gateway and start it again, with its state and on the same provider."""
        self.events.append((time.monotonic(), "restart"))
        await self.subject.restart()


def route_of(subject: Subject) -> Route:
    """How a client reaches the subject's current provider."""
    profile = subject.profile
    headers = profile.headers | profile.provider_options(subject.current.name).headers
    return Route(
        base_url=subject.look_up("base_url"),
        key=subject.look_up("client_key"),
        model=subject.look_up("model"),
        headers=tuple((name, subject.fill(value)) for name, value in headers.items()),
        provider_name=profile.codex_provider_name,
    )
