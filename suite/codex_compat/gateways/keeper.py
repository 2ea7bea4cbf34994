"""Keeping a gateway fit from case to case, with the recorder between it and its clients."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from codex_compat.clients import wire
from codex_compat.clients.scripted import headers_like_codex, message, request_body
from codex_compat.deadlines import deadline
from codex_compat.errors import Broken, HarnessError
from codex_compat.gateways.attached import AttachedSubject
from codex_compat.gateways.readiness import Readiness
from codex_compat.gateways.routes import route_of
from codex_compat.recording.calls import Call, read_calls
from codex_compat.recording.recorder import Recorder
from codex_compat.sandbox.core import Sandbox
from codex_compat.subjects.keeper import Keeper
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.journal import Exchange

PROBE_THREAD = "00000000-0000-4000-8000-000000000000"


class GatewayKeeper(Keeper):
    def __init__(self, subject: Subject, client_sandbox: Sandbox) -> None:
        super().__init__(subject, client_sandbox)
        self.recorder = Recorder(client_sandbox, subject.sandbox)
        subject.after_start = Readiness(subject).wait
        # After an error a gateway may rest a provider, which must not count against the next case.
        self._needs_probe = False

    @asynccontextmanager
    async def surroundings(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self.recorder.close()

    async def prepare(self) -> None:
        await super().prepare()
        self.recorder.forget()

    async def after_case(self, error: BaseException | None, exchanges: Sequence[Exchange]) -> None:
        self._needs_probe = bool(error) or any(exchange.outcome != "completed" for exchange in exchanges)
        if self.recorder.overflowed:
            self.restart_before_next_case()

    async def hang_up(self) -> None:
        await self.recorder.hang_up()

    def credentials(self) -> dict[str, str]:
        named, client_key = super().credentials(), self.subject.look_up("client_key")
        if login := self.subject.providers["official"].login:
            named |= {login.account_id: "account of official", login.refresh_token: "refresh token"}
        # Under passthrough the client's key is a provider's, and keeps that name.
        return named if self.subject.profile.auth == "passthrough" else named | {client_key: "client key"}

    def refuse_upgrades(self) -> None:
        self.recorder.refuses_upgrades = True

    def calls(self) -> list[Call]:
        return read_calls(self.recorder.recordings)

    async def fault(self, error: BaseException | None) -> Broken | None:
        if (crash := await super().fault(error)) or not self.recorder.overflowed:
            return crash
        name = self.subject.profile.name
        return Broken(f"{name} kept sending until the suite cut it off.", code="subject-flooded")

    async def _is_fit(self) -> bool:
        return not self._needs_probe or await answers_a_turn(self.subject)

    async def _check_start(self) -> None:
        """An attached gateway that is still on a real provider would spend the user's money on every case."""
        if not isinstance(subject := self.subject, AttachedSubject):
            return
        official, relay = subject.providers.values()
        for provider in (relay, official) if subject.profile.switch else (official,):
            await subject.switch_to(provider)
            earlier = len(official.requests + relay.requests)
            await answers_a_turn(subject)
            if len(official.requests + relay.requests) == earlier:
                raise HarnessError(
                    f"A turn meant for the {provider.name} provider reached neither synthetic one, so "
                    f"{subject.profile.name} may be using a real one.\n{subject.directions()}"
                )


async def answers_a_turn(subject: Subject) -> bool:
    route = route_of(subject)
    body = request_body(route.model, PROBE_THREAD, [message("user", "Are you there?")])
    headers = headers_like_codex(route, PROBE_THREAD)
    async with deadline(subject.profile.deadline_seconds, "The gateway did not answer"):
        answer = await wire.request(subject.sandbox, f"{route.base_url}/responses", headers, body)
    return answer.completed
