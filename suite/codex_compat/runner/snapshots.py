"""Snapshots: one text file per contract, in `snapshots/` beside it, the same for every client and transport."""

from pathlib import Path
from typing import Any

from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from codex_compat.errors import Broken, HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE
from codex_compat.results.failures import Failure, failure
from codex_compat.runner import internals
from codex_compat_upstream.conversation import markers_in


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


def mismatch(snapshot: SnapshotAssertion, contract_id: str) -> Exception | None:
    """Why the last comparison failed, if it did."""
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
    return Broken(
        "What the subject produced differs from the contract's snapshot.",
        failures=[_difference(contract_id, expected, seen)],
        expected=expected,
        seen=seen,
    )


def _difference(contract_id: str, expected: list[str], seen: list[str]) -> Failure:
    wanted, got = (" | ".join(" ".join(line.split()) for line in side) for side in (expected, seen))
    if lost := [marker for marker in dict.fromkeys(markers_in(wanted)) if marker not in markers_in(got)]:
        code, place = "history-lost", ", ".join(lost)
    else:
        code, place = "history-wrong" if markers_in(wanted) else "output-differs", contract_id
    return failure(code, f"In place of the snapshot: {got}", place=place, sent=wanted, arrived=got)


def _lines(text: Any) -> list[str]:
    return [line.rstrip() for line in str(text).removeprefix("\ufeff").strip().splitlines()]
