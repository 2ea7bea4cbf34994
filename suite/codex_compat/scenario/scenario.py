"""All that a story can work with. Built-in contracts get no more than a user's."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from codex_compat.clients.base import Client, Stage
from codex_compat.clients.codex import Codex
from codex_compat.clients.scripted import Scripted
from codex_compat.deadlines import deadline
from codex_compat.errors import Broken, DoesNotApply, HarnessError
from codex_compat.gateways.gateway import Gateway
from codex_compat.gateways.keeper import GatewayKeeper
from codex_compat.scenario import invariants
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.intact import assert_intact
from codex_compat.scenario.silence import Silence
from codex_compat.scenario.traffic import Traffic, hops_of
from codex_compat.scenario.wording import steady
from codex_compat_upstream.reading import objects_in
from codex_compat_upstream.responses.items import offered_tools

if TYPE_CHECKING:
    from codex_compat.hosts.host import Host


@dataclass
class Remains:
    """What a story leaves behind, to be closed and reported."""

    clients: list[Client] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)


class Scenario:
    def __init__(self, case: Case, environment: Environment, stage: Stage, remains: Remains) -> None:
        self.case = case
        self.folder = stage.folder
        self.codex_version = environment.codex_version
        self.official, self.relay = self.providers = tuple(environment.providers.by_name.values())
        self.silence = Silence(environment.options.silence, stage.allow)
        self.login = environment.providers.login
        self._environment = environment
        self._stage = stage
        self._remains = remains

    @cached_property
    def codex(self) -> Codex:
        self._remains.clients.append(codex := Codex(self._stage))
        return codex

    @cached_property
    def scripted(self) -> Scripted:
        self._remains.clients.append(scripted := Scripted(self._stage))
        return scripted

    @property
    def client(self) -> Client:
        """The one that this case is for."""
        return self.codex if self.case.client == "codex" else self.scripted

    @cached_property
    def gateway(self) -> Gateway:
        if not isinstance(keeper := self._environment.keeper, GatewayKeeper):
            raise HarnessError(
                "The subject is no gateway. A contract for hosts takes only the `host` fixture."
            )
        return Gateway(keeper)

    @cached_property
    def host(self) -> "Host":
        from codex_compat.hosts.host import Host
        from codex_compat.hosts.keeper import HostKeeper

        if not isinstance(keeper := self._environment.keeper, HostKeeper):
            raise HarnessError("The subject is no host. A contract for hosts takes the `host` fixture.")
        return Host(keeper)

    def assert_intact(self, *places: str) -> None:
        """What has crossed the gateway at these places of the surface table, or below them, came unharmed.

        `WIRE.transparency` judges every place in any case. This makes some of them the story's own claim.
        """
        assert_intact(hops_of(self._environment, self.case, self._stage), places)

    def assert_never(self, code: str, place: str = "") -> None:
        """No invariant has found this failure in the traffic so far. That makes it the story's own claim."""
        traffic = Traffic.of(self._environment, self.case, self._stage)
        checked = (
            invariants.check(traffic)
            if self.case.subject_kind == "gateway"
            else self._environment.keeper.violations()
        )
        found = (each for failures in checked.values() for each in failures)
        if failures := [each for each in found if (each.code, steady(each.place)) == (code, place)]:
            raise Broken(failures[0].message, failures=failures)

    def note(self, name: str, observed: str) -> None:
        """Show something in the report without judging it."""
        self._remains.notes[name] = observed

    def within(
        self, missing: str, *, code: str = "hang", place: str = ""
    ) -> AbstractAsyncContextManager[object]:
        """The profile's deadline for a wait; `missing` says what did not happen."""
        return deadline(self._stage.seconds, missing, code=code, place=place)

    def needs_tool(self, name: str, *, namespace: str = "") -> None:
        """End the case as `unsupported` unless Codex has offered this tool in a request to the gateway."""
        bodies = [call.body for call in self.gateway.calls]
        holders = [*bodies, *(item for body in bodies for item in objects_in(body.get("input")))]
        in_code_mode = f"`{'__'.join(filter(None, (namespace, name)))}`"
        for tool in offered_tools(holders):
            if (tool.name == name and namespace in ("", tool.namespace)) or in_code_mode in tool.description:
                return
        raise DoesNotApply(
            f"Codex {self.codex_version}, set up as the profile says, does not offer the tool "
            f"{'.'.join(filter(None, (namespace, name)))}."
        )

    def restart_afterwards(self) -> None:
        """Give the next case a fresh subject, since this story changes what a running one would remember."""
        self._environment.keeper.restart_before_next_case()
