"""A contract's function as a story, and the story's end as pytest's outcome."""

import dis
from collections.abc import Awaitable, Callable
from typing import Any

import pytest
from msgspec.structs import replace

from codex_compat.errors import Broken, CannotPlay, HarnessError
from codex_compat.results.failures import UNNAMED
from codex_compat.runner import snapshots
from codex_compat.scenario.play import Playing
from codex_compat.scenario.scenario import Scenario


async def play_under_pytest(
    playing: Playing, function: Callable[..., Awaitable[object]], fixtures: dict[str, Any]
) -> None:
    __tracebackhide__ = True
    contract = playing.scenario.case.contract
    if (snapshot := fixtures.get("snapshot")) is not None:
        snapshot = fixtures["snapshot"] = snapshots.transcript_snapshot(snapshot, contract)

    async def story(_: Scenario) -> None:
        __tracebackhide__ = True
        if _is_empty(function):
            raise HarnessError("The contract is empty, so it proves nothing.")
        try:
            if isinstance(await function(**fixtures), bool):
                raise HarnessError("The contract returns its finding, which nothing reads. Use `assert`.")
        except SystemExit as ending:
            raise HarnessError(f"The contract exits, with: {ending.code}") from None
        except pytest.fail.Exception as failure:
            raise (CannotPlay if isinstance(failure, pytest.xfail.Exception) else Broken)(
                str(failure)
            ) from None
        except pytest.skip.Exception as skipped:
            raise CannotPlay(str(skipped)) from None
        except Broken as broken:
            if snapshot is None or (named := broken.failures[0]).code == UNNAMED:
                raise
            raise snapshots.mismatch(snapshot, contract, named) or broken from None
        except AssertionError as error:
            if snapshot is None or type(error) is not AssertionError:
                raise
            raise snapshots.mismatch(snapshot, contract) or error from None
        if snapshot is not None and (mismatch := snapshots.mismatch(snapshot, contract)):
            raise mismatch

    findings = await playing.judge(story)
    if isinstance(playing.error, CannotPlay):
        pytest.skip(str(playing.error))
    if playing.error:
        raise playing.error
    if snapshot is not None:
        expected, seen = map(tuple, snapshots.last_comparison(snapshot))
        playing.findings = replace(findings, result=replace(findings.result, expected=expected, seen=seen))


def _is_empty(function: Callable[..., object]) -> bool:
    """It reads no name and raises nothing, as with a docstring, `pass` or `...` for a body."""
    reading = ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "IMPORT", "RAISE")
    return not any(step.opname.startswith(reading) for step in dis.get_instructions(function))
