"""Joining the parts of a run that was split across machines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting import outcome
from codex_compat.reporting.accepting import judge_against, without_baseline
from codex_compat.reporting.builds import HOW_TO_IDENTIFY, differences, is_identified, same_subject
from codex_compat.reporting.released import failures_of, listed_for
from codex_compat.reporting.run_folder import (
    EVIDENCE,
    load_run,
    prepare,
    read_evidence,
    report_file,
    save_evidence,
)
from codex_compat.results.failures import Failure, rank
from codex_compat.results.model import Isolation, Report, Result, Verdict

# A part that did not run a case says nothing about it, and among the others the worst one wins.
PRECEDENCE: tuple[Verdict, ...] = ("fail", "error", "known-failure", "pass", "unsupported", "not-run")
SHARD = re.compile(r"(\d{1,4})/(\d{1,4})")


def merge_folders(paths: Sequence[Path], out: Path) -> Report:
    """Merge the runs and gather their evidence in `out`. A path without a report is a missing part."""
    files = [report_file(path) for path in paths]
    for path, file in zip(paths, files, strict=True):
        if out.resolve() == (file.parent if file.is_file() else path).resolve():
            raise HarnessError(f"--out {out} is one of the parts. Choose another folder.")
    found = [file for file in files if file.is_file()]
    if not found:
        raise HarnessError(f"None of the parts holds a report: {', '.join(map(str, paths))}")
    # Parts that do not fit are refused before an earlier run is cleared.
    merge([load_run(file) for file in found])
    prepare(out)
    parts = [_gathered(file, out, f"part-{number}") for number, file in enumerate(found, 1)]
    return merge(parts, [f"{path} holds no report." for path in paths if report_file(path) not in found])


def _gathered(file: Path, out: Path, name: str) -> Report:
    def moved(result: Result) -> Result:
        if not result.evidence:
            return result
        place = Path(EVIDENCE, name, Path(result.evidence).relative_to(EVIDENCE)).as_posix()
        return replace(result, evidence=save_evidence(out, place, read_evidence(result, file.parent)))

    part = load_run(file)
    return replace(part, results=tuple(map(moved, part.results)))


def merge(parts: Sequence[Report], gaps: Sequence[str] = ()) -> Report:
    first = next(filter(outcome.reached_subject, parts), parts[0])
    for part in parts:
        comparable = outcome.reached_subject(part) or not same_subject(first.subject, part.subject)
        if comparable and (different := differences(first, part)):
            raise HarnessError(f"These are not parts of one run: they differ in {', '.join(different)}.")
    if sum(map(outcome.reached_subject, parts)) > 1 and not is_identified(first.subject):
        raise HarnessError(
            f"The build of {first.subject.title} is unidentified, so the parts may be of different builds. "
            f"{HOW_TO_IDENTIFY} Then run the parts again."
        )
    rows: dict[str, list[Result]] = defaultdict(list)
    for result in (result for part in parts for result in part.results):
        rows[result.label].append(result)
    errors = [*gaps, *_missing_shards(parts), *(part.error for part in parts if part.error is not None)]
    interrupted = any(part.interrupted for part in parts)
    results = [combine(same_case, complete=False) for same_case in rows.values()]
    if not (errors or interrupted or any(result.verdict in ("not-run", "error") for result in results)):
        results = [combine(same_case, complete=True) for same_case in rows.values()]
    selections = list(dict.fromkeys(part.selection for part in parts))
    return replace(
        first,
        started=min(part.started for part in parts),
        seconds=max(part.seconds for part in parts),
        isolation=Isolation(
            backend=", ".join(sorted({part.isolation.backend for part in parts})),
            subject_isolated=all(part.isolation.subject_isolated for part in parts),
        ),
        selection=" or ".join(f"({each})" for each in selections) if all(selections) else None,
        shard=None,
        fail_on=max((part.fail_on for part in parts), key=rank),
        interrupted=interrupted,
        error="\n".join(dict.fromkeys(errors)) if errors else None,
        results=tuple(results),
    )


def combine(rows: Sequence[Result], *, complete: bool) -> Result:
    """One row for a case from each part's row. An invariant fails in every way that any part saw."""
    worst = min(rows, key=lambda row: PRECEDENCE.index(row.verdict))
    if not worst.invariant:
        return worst
    earned = [without_baseline(row) for row in rows]
    combined = min(earned, key=lambda row: PRECEDENCE.index(row.verdict))
    if failed := [row for row in earned if failures_of(row)]:
        found: dict[Failure, list[str]] = defaultdict(list)
        for each in (each for row in failed for each in failures_of(row)):
            found[replace(each, seen_in=())] += each.seen_in
        combined = replace(
            combined,
            failures=tuple(
                replace(each, seen_in=tuple(dict.fromkeys(cases))) for each, cases in found.items()
            ),
            ways=tuple(dict.fromkeys(each.message for each in found)),
            message="\n".join(dict.fromkeys(line for row in failed for line in row.message.split("\n"))),
        )
    listed = {(it.name, it.reason, it.severity): it for row in rows for it in listed_for(row)}
    combined = judge_against(combined, [*listed.values()], complete=complete)
    errors = (row for row in rows if row.verdict == "error")
    return combined if combined.verdict == "fail" else next(errors, combined)


def _missing_shards(parts: Sequence[Report]) -> list[str]:
    given = {(int(it[1]), int(it[2])) for part in parts if (it := SHARD.fullmatch(part.shard or ""))}
    return [
        f"Shard {index}/{total} is missing."
        for total in sorted({total for _, total in given})
        for index in range(1, total + 1)
        if (index, total) not in given
    ]
