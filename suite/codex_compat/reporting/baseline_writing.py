"""Renewing a baseline from a run."""

from collections import defaultdict

import tomlkit
from tomlkit.items import InlineTable

from codex_compat.errors import HarnessError
from codex_compat.reporting import outcome
from codex_compat.reporting.baseline import Baseline, KnownFailure, ways_of
from codex_compat.results.model import Report

HEADER = """\
# Known failures, for `codex-compat verify --baseline`. Each entry accepts one case failing in one way.
# An entry needs a reason, and fails the run once that failure is gone.
"""


def renewed(earlier: Baseline | None, report: Report, reason: str) -> Baseline:
    """The run's failures, with the reasons already written. `reason` is for new entries."""
    subject = report.subject
    if not outcome.finished(report) or not outcome.reached_subject(report):
        raise HarnessError("The run did not reach its end or judged nothing, so it cannot make a baseline.")
    if earlier and (earlier.subject, earlier.variant) != (subject.name, subject.variant):
        raise HarnessError(f"The existing baseline is for another subject or variant than {subject.title}.")
    written: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in earlier.known if earlier else ():
        written[entry.case][entry.way] = entry.reason if entry.has_reason else ""
    complete = not any(result.verdict in ("not-run", "error") for result in report.results)
    entries = []
    for result in sorted(report.results, key=lambda result: result.label):
        ways, reasons = ways_of(result), written[result.label]
        if result.verdict in ("not-run", "error") or (result.invariant and not complete):
            # This run says nothing about those entries, so they stay.
            ways = tuple(dict.fromkeys([*reasons, *ways]))
        entries += [
            KnownFailure(result.label, way, reasons.get(way) or result.known.get(way) or reason)
            for way in ways
        ]
    return Baseline(
        subject=subject.name, variant=subject.variant, version=subject.version, known=tuple(entries)
    )


def render_baseline(baseline: Baseline, earlier_text: str = "") -> str:
    """Entries that stay are left as the earlier text has them, with their comments."""
    document = tomlkit.parse(earlier_text or HEADER)
    tables = {(table["case"], table["way"]): table for table in document.pop("known", [])}
    for key in ("format", "subject", "variant", "version"):
        if (value := getattr(baseline, key)) is None:
            document.pop(key, None)
        elif document.get(key) != value:
            document[key] = value
    blocks = [tomlkit.dumps(document)]
    for entry in baseline.known:
        table = tables.get((entry.case, entry.way)) or {"case": entry.case, "way": entry.way}
        if table.get("reason") != entry.reason:
            table["reason"] = entry.reason
        blocks.append(f"[[known]]\n{tomlkit.dumps(table if type(table) is not InlineTable else dict(table))}")
    return "\n\n".join(block.strip() for block in blocks) + "\n"
