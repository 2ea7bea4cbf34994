"""Waiting for a gateway that opens its port before it has loaded its routes, as Traefik does."""

import asyncio
import contextlib

from codex_compat.clients import wire
from codex_compat.gateways.routes import route_of
from codex_compat.profiles.gateway_keys import CATALOG_PARTS
from codex_compat.profiles.model import Profile
from codex_compat.subjects.subject import Subject

PATIENCE_SECONDS = 2
POLL_SECONDS = 0.02
# 0 is no answer.
_NOT_YET = (0, 404, 502, 503)


def is_polled(profile: Profile) -> bool:
    """What the first request for a catalog gets is the claim of other contracts."""
    return profile.kind == "gateway" and not (profile.ready or any(map(profile.claims, CATALOG_PARTS)))


class Readiness:
    """It asks for the list of models, which generates nothing. A gateway without that route costs one wait."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._can_tell = is_polled(subject.profile)

    async def wait(self) -> None:
        if not self._can_tell:
            return
        self._can_tell = await self._lists_models()
        if not self._subject.running:
            # The request has crashed it, which a contract will show.
            self._can_tell = False
            await self._subject.start()

    async def _lists_models(self) -> bool:
        subject, route = self._subject, route_of(self._subject)
        url = f"{route.base_url}/models?client_version={subject.look_up('codex_version')}"
        headers = {"Authorization": f"Bearer {route.key}", **dict(route.headers)}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while subject.running:
                    if (await wire.request(subject.sandbox, url, headers)).status not in _NOT_YET:
                        return True
                    await asyncio.sleep(POLL_SECONDS)
        return False
