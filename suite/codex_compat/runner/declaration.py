"""The `@contract` decorator: an async test function becomes one case per client and transport."""

import functools
import inspect
import re
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pytest

from codex_compat.errors import HarnessError
from codex_compat.profiles.protocols import NEEDS, ProtocolNeed
from codex_compat.results.model import ClientKind, Transport
from codex_compat.scenario.case import Case

if TYPE_CHECKING:
    from codex_compat.scenario.play import Playing

CONTRACT_ID = re.compile(r"[A-Z][A-Z0-9]*\.[a-z0-9]+(-[a-z0-9]+)*")
BOTH_TRANSPORTS: tuple[Transport, ...] = ("http", "websocket")

# The cases that wait side by side are played without pytest, so they get only what a `Scenario` holds.
WAITING_FIXTURES = ("scenario", "silence", "gateway", "official", "relay", "client", "codex", "scripted")

Story = TypeVar("Story", bound=Callable[..., Awaitable[None]])


@dataclass(eq=False)
class Declaration:
    """One call of `contract`, known by the top-level statement that led to it."""

    contract: str
    file: str
    line: int
    module: dict[str, Any] = field(repr=False)
    applied: bool = False

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def is_same_as(self, other: "Declaration") -> bool:
        """A file that is both collected and imported is loaded twice."""
        again = self.module is not other.module and self.line == other.line
        return self is other or (again and Path(self.file).resolve() == Path(other.file).resolve())


# All that this process has seen, so that one which pytest does not collect is missed.
DECLARED: list[Declaration] = []


def contract(
    contract_id: str,
    *,
    needs: Sequence[str] = (),
    transports: Sequence[Transport] | None = BOTH_TRANSPORTS,
    rules: Sequence[str] = (),
    reaches_provider: bool = True,
    protocol: ProtocolNeed = "any",
) -> Callable[[Story], Story]:
    """Declare a contract. The first paragraph of the function's docstring is its claim.

    Its fixtures choose the client: `codex`, `scripted`, or `client` for a case with each.
    `needs` are capabilities. `transports=None` is for a contract in which the transport plays no part.
    `rules` name what it checks in a specification. A story in which the subject sends a provider nothing is an
    error, unless `reaches_provider` is false. `protocol` is what the claim needs of the providers' protocols.
    """
    if not isinstance(contract_id, str):
        raise HarnessError('@contract needs an id, as in @contract("FEATURE.some-claim").')
    frames = list(traceback.walk_stack(inspect.currentframe()))
    frame, line = next((each for each in frames if each[0].f_code.co_name == "<module>"), frames[-1])
    DECLARED.append(declaration := Declaration(contract_id, frame.f_code.co_filename, line, frame.f_globals))

    def declare(story: Story) -> Story:
        if declaration.applied:
            raise HarnessError(f"{contract_id} is put on two functions. Give each contract its own id.")
        declaration.applied = True
        _check(contract_id, story, needs, transports)
        if protocol not in NEEDS:
            raise HarnessError(f"{contract_id}: `protocol` is one of {', '.join(NEEDS)}.")
        signature = inspect.signature(story)
        cases = [
            replace(
                case,
                rules=tuple(rules),
                reaches_provider=reaches_provider,
                protocol=protocol,
                waits="silence" in signature.parameters,
            )
            for case in _cases(contract_id, story, needs, transports)
        ]

        @functools.wraps(story)
        async def run(compat_playing: "Playing", **fixtures: Any) -> None:
            from codex_compat.runner.stories import play_under_pytest

            __tracebackhide__ = True
            await play_under_pytest(compat_playing, story, fixtures)

        names = dict.fromkeys(["compat_playing", *signature.parameters])
        parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
        # `__test__` has pytest collect the function whatever its name, so that no contract goes unseen.
        vars(run).update(__signature__=inspect.Signature(parameters), __test__=True)
        vars(run).update(compat_declaration=declaration)
        pytest.mark.asyncio(loop_scope="session")(run)
        pytest.mark.parametrize("compat_playing", cases, indirect=True, ids=[case.key for case in cases])(run)
        return cast(Story, run)

    return declare


def _check(
    contract_id: str, story: Callable[..., Any], needs: Sequence[str], transports: Sequence[str] | None
) -> None:
    if not CONTRACT_ID.fullmatch(contract_id):
        raise HarnessError(f"The contract id '{contract_id}' must look like FEATURE.some-claim.")
    if not inspect.iscoroutinefunction(story):
        raise HarnessError(f"{contract_id} must be an `async def` function.")
    if hasattr(story, "compat_declaration"):
        raise HarnessError(f"{contract_id} shares its function with another contract. Give it its own.")
    if {"self", "cls"} & inspect.signature(story).parameters.keys():
        raise HarnessError(f"{contract_id} is a method. Make it a function at the top level of its file.")
    if not inspect.getdoc(story):
        raise HarnessError(f"{contract_id} needs a docstring that states its claim.")
    if "silence" in (fixtures := inspect.signature(story).parameters):
        if "silence" not in contract_id:
            raise HarnessError(
                f'{contract_id} waits out a silence, so its id must hold the word, for -k "not silence".'
            )
        if fixtures.keys() - WAITING_FIXTURES:
            raise HarnessError(
                f"{contract_id} waits out a silence, so it can take only: {', '.join(WAITING_FIXTURES)}."
            )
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


def declaration_of(item: pytest.Item) -> Declaration | None:
    return getattr(getattr(item, "function", None), "compat_declaration", None)


def case_of(item: pytest.Item) -> Case | None:
    case = getattr(getattr(item, "callspec", None), "params", {}).get("compat_playing")
    return case if isinstance(case, Case) else None
