"""A gateway that already runs on this machine. The suite neither starts, stops nor isolates it."""

from codex_compat.errors import Broken, CannotPlay, HarnessError
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.provider import Provider


class AttachedSubject(Subject):
    @property
    def running(self) -> bool:
        return self._set_up

    def directions(self) -> str:
        lines = (f"  {name}: {each.url} with the key {each.key}" for name, each in self.providers.items())
        return "\n".join(["Give it these providers, and start it on the first:", *lines])

    async def start_afresh(self) -> None:
        """Its state cannot be wiped, so it is only checked and put back on the current provider."""
        try:
            if not self.profile.ready:
                (await self.sandbox.connect(self.port)).close()
            await self._prepare()
        except (OSError, Broken) as error:
            cause = (
                error if isinstance(error, Broken) else f"Nothing accepts connections on port {self.port}."
            )
            raise HarnessError(
                f"Cannot attach to {self.profile.name}. {cause}\n{self.directions()}"
            ) from None

    async def restart(self, grace: float = 5) -> None:
        await self.stop()

    async def stop(self, grace: float = 5) -> None:
        raise CannotPlay("This contract stops the gateway, which the suite cannot do to an attached one.")

    async def switch_to(self, provider: Provider) -> None:
        if provider is not self.current and not self.profile.switch:
            raise CannotPlay(
                "This contract switches provider, for which an attached gateway needs `switch` steps."
            )
        await super().switch_to(provider)

    async def close(self) -> None:
        await self._tear_down()
