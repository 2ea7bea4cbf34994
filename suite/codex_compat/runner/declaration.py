"""The `@contract` decorator: an async test function becomes one case per client and transport."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

import pytest

from codex_compat.errors import HarnessError
from codex_compat.profiles.model import Profile
from codex_compat.results.model import ClientKind, Result, Transport, Verdict, case_label

CONTRACT_ID = re.compile(r"[A-Z][A-Z0-9]*\.[a-z0-9]+(-[a-z0-9]+)*")
BOTH_TRANSPORTS: tuple[Transport, ...] = ("http", "websocket")

Story = TypeVar("Story", bound=Callable[..., Awaitable[None]])


@dataclass(frozen=True)
class Case:
    contract: str
    claim: str
    subject_kind: Literal["gateway", "host"]
    needs: tuple[str, ...]
    client: ClientKind
    transport: Transport | None

    @property
    def label(self) -> str:
        return case_label(self.contract, self.client, self.transport)

    @property
    def key(self) -> str:
        """The label as one word, for `-k` and for pytest's ids."""
        return ":".join(filter(None, (self.contract, self.client, self.transport)))

    def unclaimed(self, profile: Profile) -> list[str]:
        return [need for need in self.needs if need not in profile.capabilities + profile.own_capabilities]

    def result(self, verdict: Verdict, message: str = "", **more: Any) -> Result:
        return Result(
            contract=self.contract,
            verdict=verdict,
            client=self.client,
            transport=self.transport,
            claim=self.claim,
            message=message,
            **more,
        )


def contract(
    contract_id: str, *, needs: Sequence[str] = (), transports: Sequence[Transport] | None = BOTH_TRANSPORTS
) -> Callable[[Story], Story]:
    """Declare a contract. The first paragraph of the function's docstring is its claim.

    Its fixtures choose the client: `codex`, `scripted`, or `client` for a case with each.
    `needs` are capabilities. `transports=None` is for a contract in which the transport plays no part.
    """

    def declare(story: Story) -> Story:
        _check(contract_id, story, needs, transports)
        signature = inspect.signature(story)
        cases = _cases(contract_id, story, needs, transports)

        @functools.wraps(story)
        async def run(**fixtures: Any) -> None:
            __tracebackhide__ = True
            scenario = (
                fixtures["scenario"] if "scenario" in signature.parameters else fixtures.pop("scenario")
            )
            await scenario.play(story, fixtures)

        names = dict.fromkeys(["scenario", *signature.parameters])
        parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
        # `__test__` has pytest collect the function whatever its name, so that no contract goes unseen.
        vars(run).update(__signature__=inspect.Signature(parameters), __test__=True)
        pytest.mark.asyncio(loop_scope="session")(run)
        pytest.mark.parametrize("scenario", cases, indirect=True, ids=[case.key for case in cases])(run)
        return cast(Story, run)

    return declare


def _check(
    contract_id: str, story: Callable[..., Any], needs: Sequence[str], transports: Sequence[str] | None
) -> None:
    if not CONTRACT_ID.fullmatch(contract_id):
        raise HarnessError(f"The contract id '{contract_id}' must look like FEATURE.some-claim.")
    if not inspect.iscoroutinefunction(story):
        raise HarnessError(f"{contract_id} must be an `async def` function.")
    if not inspect.getdoc(story):
        raise HarnessError(f"{contract_id} needs a docstring that states its claim.")
    if isinstance(needs, str):
        raise HarnessError(f'{contract_id}: `needs` takes a list, such as ["{needs}"].')
    if transports is not None and not (transports and set(transports) <= set(BOTH_TRANSPORTS)):
        raise HarnessError(f'{contract_id}: `transports` takes None, or a list of "http" and "websocket".')


def _cases(
    contract_id: str, story: Callable[..., Any], needs: Sequence[str], transports: Sequence[Transport] | None
) -> list[Case]:
    fixtures = inspect.signature(story).parameters
    claim = " ".join((inspect.getdoc(story) or "").split("\n\n")[0].split())
    if "host" in fixtures:
        return [Case(contract_id, claim, "host", tuple(needs), "codex", None)]
    hops: Sequence[Transport | None] = [None] if transports is None else transports
    clients: list[ClientKind] = ["codex"] if "codex" in fixtures or "client" in fixtures else []
    if "client" in fixtures or not clients:
        clients.append("scripted")
    return [
        Case(
            contract_id,
            claim,
            "gateway",
            (*needs, *["websocket"] * (transport == "websocket")),
            client,
            transport,
        )
        for client in clients
        for transport in hops
    ]


def case_of(item: pytest.Item) -> Case | None:
    case = getattr(getattr(item, "callspec", None), "params", {}).get("scenario")
    return case if isinstance(case, Case) else None
