"""The gateway under test, as a contract sees it."""

from pathlib import Path

from codex_compat.clients.base import Route
from codex_compat.gateways.catalog import Catalog, WindowPicker, read_catalog
from codex_compat.gateways.keeper import GatewayKeeper
from codex_compat.gateways.routes import route_of
from codex_compat.gateways.trace import Trace
from codex_compat.profiles.model import Profile
from codex_compat.recording.calls import Call
from codex_compat_upstream.provider import Provider


class Gateway:
    """It starts every scenario on the official provider."""

    def __init__(self, keeper: GatewayKeeper) -> None:
        self._keeper = keeper
        self._subject = subject = keeper.subject
        self.picker = WindowPicker(subject)
        self.trace = Trace(subject)

    @property
    def provider(self) -> Provider:
        return self._subject.current

    @property
    def profile(self) -> Profile:
        return self._subject.profile

    @property
    def codex_home(self) -> Path:
        """The Codex home that the client and the gateway share."""
        return self._subject.codex_home

    @property
    def calls(self) -> list[Call]:
        """What clients have sent to the gateway in this scenario, and what they got."""
        return self._keeper.calls()

    def claims(self, capability: str) -> bool:
        return self._subject.profile.claims(capability)

    def route(self) -> Route:
        self._keeper.recorder.open_port(self._subject.port)
        return route_of(self._subject)

    async def switch_to(self, provider: Provider) -> None:
        self._keeper.note_action(f"switch to {provider.name}")
        await self._subject.switch_to(provider)

    async def catalog(self) -> Catalog:
        """The current provider's catalog, after the gateway has read its inputs again."""
        return await read_catalog(self._subject)

    async def connect(self) -> None:
        """Have the gateway point Codex's config.toml at itself."""
        await self._subject.perform(self._subject.profile.connect)

    async def restart(self) -> None:
        """Stop the gateway and start it again, with its state and on the same provider."""
        self._keeper.note_action("restart")
        await self._subject.restart()

    async def start_afresh(self) -> None:
        """Start the gateway again with no state, on the official provider, as after it has rested a provider."""
        self._keeper.note_action("start afresh")
        await self._keeper.start_afresh()

    def write_file(self, path: str, text: str) -> None:
        """Write a file that the gateway reads. The path may hold placeholders; a relative one starts at ${state}."""
        self._subject.write(self._subject.fill(path), text)

    def credentials_in(self, text: str) -> list[str]:
        """The names of the run's keys and tokens that this text holds."""
        return [
            name for secret, name in self._keeper.credentials().items() if len(secret) >= 8 and secret in text
        ]
