"""Snapshots: one text file per contract, in `snapshots/` beside it, the same for every client and transport."""

import itertools
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from codex_compat.errors import Broken, HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE
from codex_compat.results.failures import Failure, failure
from codex_compat.runner import internals
from codex_compat_upstream.conversation import markers_in

_CALL_NUMBER = re.compile(r"#\d+")


def transcript_snapshot(snapshot: SnapshotAssertion, contract_id: str) -> SnapshotAssertion:
    contract_file = Path(snapshot.test_location.filepath)

    class Transcript(SingleFileSnapshotExtension):
        file_extension = "txt"
        _write_mode = WriteMode.TEXT

        def serialize(self, data: Any, **_: Any) -> str:
            return f"{data}\n"

        def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
            """Editors and git change line ends, and may add a byte order mark."""
            return _lines(serialized_data) == _lines(snapshot_data)

        @classmethod
        def get_snapshot_name(cls, *, test_location: Any, index: Any = 0) -> str:
            return f"{contract_id}.{index}" if index else contract_id

        @classmethod
        def dirname(cls, *, test_location: Any) -> str:
            return str(contract_file.parent / "snapshots")

        def discover_snapshots(self, **_: Any) -> SnapshotCollections:
            """None is ever deleted as unused: its contract may only be unsupported by this subject."""
            return SnapshotCollections()

    if CONTRACTS_PACKAGE in contract_file.parts:
        # A built-in snapshot is the specification; no run may rewrite it.
        snapshot = internals.never_updated(snapshot)
    return snapshot.use_extension(Transcript)


def last_comparison(snapshot: SnapshotAssertion) -> tuple[list[str], list[str]]:
    """The expected and the seen lines."""
    for execution in reversed(internals.comparisons(snapshot)):
        return _lines(execution.final_data or ""), _lines(execution.asserted_data or "")
    return [], []


def mismatch(snapshot: SnapshotAssertion, contract_id: str, named: Failure | None = None) -> Exception | None:
    """Why the last comparison failed, if it did. `named` has the code and place that the contract gave it."""
    last = next(reversed(internals.comparisons(snapshot)), None)
    if last is None or last.success:
        return None
    if last.exception:
        return HarnessError(f"Cannot use the snapshot {last.snapshot_location}: {last.exception}")
    if last.recalled_data is None:
        return HarnessError(
            f"There is no snapshot {last.snapshot_location}. Write it with --snapshot-update."
        )
    expected, seen = last_comparison(snapshot)
    difference = _difference(contract_id, expected, seen)
    if named:
        difference = replace(
            named, message=difference.message, sent=difference.sent, arrived=difference.arrived
        )
    return Broken(
        "What the subject produced differs from the contract's snapshot.",
        failures=[difference],
        expected=expected,
        seen=numbered_like(expected, seen),
    )


def _difference(contract_id: str, expected: list[str], seen: list[str]) -> Failure:
    wanted, got = (" | ".join(" ".join(line.split()) for line in side) for side in (expected, seen))
    # The traffic gives a wrong history its place.
    code, place = ("history-wrong", "") if markers_in(wanted) else ("output-differs", contract_id)
    return failure(code, f"In place of the snapshot: {got}", place=place, sent=wanted, arrived=got)


def numbered_like(expected: list[str], seen: list[str]) -> list[str]:
    """A lost or added tool call shifts the numbers of the later ones. Give those their expected numbers back."""
    wanted, got = _calls(expected), _calls(seen)
    if len(wanted) == len(got):
        return seen
    numbers, spare = {}, itertools.count(len(wanted) + 1)
    for number, lines in got.items():
        same = next((other for other in wanted if wanted[other] == lines), None)
        wanted.pop(same or "", None)
        numbers[number] = same or f"#{next(spare)}"
    return [_CALL_NUMBER.sub(lambda found: numbers[found[0]], line, count=1) for line in seen]


def _calls(transcript: list[str]) -> dict[str, list[str]]:
    """What each call's lines say after its number."""
    calls: dict[str, list[str]] = {}
    for line in transcript:
        if found := _CALL_NUMBER.search(line):
            calls.setdefault(found[0], []).append(line[found.end() :])
    return calls


def _lines(text: Any) -> list[str]:
    return [line.rstrip() for line in str(text).removeprefix("\ufeff").strip().splitlines()]
