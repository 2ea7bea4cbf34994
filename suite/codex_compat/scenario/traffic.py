"""All that crossed the subject's two sides in one scenario."""

import math
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from codex_compat.clients.base import Stage
from codex_compat.comparison.hops import Hops, Setup
from codex_compat.gateways.readiness import is_polled
from codex_compat.recording.calls import Call
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.threads import of_threads
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.replies import Json


def client_requests(environment: Environment, exchange: Exchange) -> list[Json]:
    """The bodies that clients wrote, of which the exchange may be one. With no gateway between, it is."""
    if environment.profile.kind == "host" or exchange.headers.get("Host") in _direct_hosts(environment):
        return [exchange.body]
    return [call.body for call in environment.keeper.calls()]


def _direct_hosts(environment: Environment) -> set[str]:
    return {urlsplit(route.base_url).netloc for route in environment.providers.direct_routes.values()}


def hops_of(environment: Environment, case: Case, stage: Stage) -> Hops:
    """What has crossed so far."""
    keeper, profile, direct_hosts = environment.keeper, environment.profile, _direct_hosts(environment)
    providers, seen = environment.providers.by_name, keeper.exchanges()
    calls = keeper.calls()
    if stage.shared:
        calls, seen = of_threads(stage.threads, calls, seen)
    named = (profile.headers, *(profile.provider_options(name).headers for name in providers))
    setup = Setup(
        base_path=urlsplit(keeper.subject.look_up("base_url")).path.rstrip("/")
        if profile.kind == "gateway"
        else "",
        gateway_headers=frozenset(name.lower() for headers in named for name in headers),
        subscriptions=frozenset(
            name for name, provider in providers.items() if provider.dialect == "chatgpt"
        ),
        real_codex=case.client == "codex",
        history_edited=stage.history_edited,
    )
    return Hops(
        calls,
        [exchange for exchange in seen if exchange.headers.get("Host") not in direct_hosts],
        [exchange for exchange in seen if exchange.headers.get("Host") in direct_hosts],
        setup,
    )


@dataclass(frozen=True)
class Traffic:
    hops: Hops = field(default_factory=Hops)
    # The suite's own secrets with their names, and the names of those that the subject printed.
    credentials: dict[str, str] = field(default_factory=dict)
    printed_secrets: set[str] = field(default_factory=set)
    # The story let a WebSocket case go on over HTTP.
    fallback_allowed: bool = False
    # The provider that the story chose last, and the time of its last action on the subject.
    chosen: str = ""
    chosen_at: float = math.inf
    # A provider's journal was full, so the earliest exchanges are missing.
    truncated: bool = False
    # Under `live`, nobody knows what a provider's seals hold.
    real_providers: bool = False
    # The suite itself asks for the list of models after each start.
    polled: bool = False

    @classmethod
    def of(cls, environment: Environment, case: Case, stage: Stage) -> "Traffic":
        keeper = environment.keeper
        return cls(
            hops_of(environment, case, stage),
            keeper.credentials(),
            keeper.subject.output.take_printed_secrets(),
            stage.fallback_allowed,
            chosen=keeper.subject.current.name,
            chosen_at=max((at for at, _ in keeper.actions), default=math.inf),
            truncated=any(provider.journal.dropped for provider in keeper.subject.providers.values()),
            real_providers=environment.real_providers is not None,
            polled=is_polled(environment.profile),
        )

    def forwarded(self, call: Call) -> list[Exchange]:
        """What models were asked while this call waited for the end of its answer."""
        return [each for each in self.exchanges if each.asks_model and call.at <= each.at <= call.answered_at]

    def invented(self) -> Call | None:
        """A turn that the client saw completed, though no model was asked meanwhile."""
        return None if self.truncated else next((pair.call for pair in self.hops.invented), None)

    @property
    def calls(self) -> list[Call]:
        return self.hops.calls

    @property
    def exchanges(self) -> list[Exchange]:
        """What providers got from the subject."""
        return self.hops.exchanges

    @property
    def direct(self) -> list[Exchange]:
        """What providers got straight from a client."""
        return self.hops.direct
