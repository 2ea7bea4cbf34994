"""The work behind the plugin's pytest hooks."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import pytest

from codex_compat.errors import Broken, CannotGoOn, CannotPlay, HarnessError
from codex_compat.profiles.loading import load_target
from codex_compat.reporting.terminal import printable
from codex_compat.results.model import Result, case_label
from codex_compat.runner import roll_call
from codex_compat.runner.declaration import DECLARED, case_of
from codex_compat.runner.options import options_of
from codex_compat.scenario import verdicts
from codex_compat.scenario.findings import Findings, invariant_sightings


def check_collected(collected: Sequence[pytest.Item | pytest.Collector]) -> None:
    """`collected` has all that the chosen files hold, also what the user has not chosen to run."""
    files = {node.path for node in collected if isinstance(node, pytest.Module)}
    here = [it for it in DECLARED if Path(it.file) in files or Path(it.file).name == "conftest.py"]
    if faults := list(roll_call.faults(here, [node for node in collected if isinstance(node, pytest.Item)])):
        raise pytest.UsageError("\n".join(dict.fromkeys(faults)))


def fit_to_target(config: pytest.Config, items: list[pytest.Item]) -> None:
    options = options_of(config)
    try:
        profile = load_target(options.target, options.variant).profile
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None
    items[:] = roll_call.without_twins(items)
    for item in items:
        if (case := case_of(item)) and case.subject_kind != profile.kind:
            item.add_marker(
                pytest.mark.skip(f"It is for a {case.subject_kind}, and the target is a {profile.kind}.")
            )
        elif case and not case.fits_protocols(profile):
            item.add_marker(pytest.mark.skip("It does not apply to the protocols of the target's providers."))
        elif case and (unsupported := verdicts.unsupported(case, profile)):
            item.add_marker(pytest.mark.skip(f"unsupported: {unsupported.message}"))


def attach_findings(item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    case = case_of(item)
    if case is None:
        return
    playing = (getattr(item, "funcargs", None) or {}).get("compat_playing")
    error = call.excinfo.value if call.excinfo else None
    if call.when == "call" and playing and playing.findings:
        findings = playing.findings
    elif error:
        skipped = isinstance(error, pytest.skip.Exception | pytest.xfail.Exception)
        result = verdicts.judged(
            case, CannotPlay(str(error)) if skipped else error, hide=playing.hide if playing else str
        )
        findings = Findings(result, fatal=isinstance(error, CannotGoOn))
    else:
        return
    if report.failed and isinstance(error, HarnessError | Broken):
        report.longrepr = _plain_failure(findings.result)
    vars(report)["compat_findings"] = msgspec.json.encode(findings).decode()


def _plain_failure(result: Result) -> str:
    lines = result.message.splitlines()
    for title, transcript in (("expected", result.expected), ("seen", result.seen)):
        lines += (
            [f"{title}:", *(f"  {line}" for line in transcript)] if result.expected or result.seen else []
        )
    return "\n".join(map(printable, lines))


def decode_findings(encoded: str) -> Findings:
    return msgspec.json.decode(encoded, type=Findings)


def broken_invariants(received: list[str]) -> list[str]:
    sightings = invariant_sightings(map(decode_findings, received))
    return [
        f"FAIL {case_label(*key)}\n{verdicts.describe_sightings(seen)}"
        for key, seen in sightings.items()
        if seen
    ]


def summary_lines(received: list[str]) -> list[str]:
    results = (decode_findings(encoded).result for encoded in received)
    kept = [
        f"Kept {result.label}: {result.notes['kept files']}"
        for result in results
        if "kept files" in result.notes
    ]
    return [printable(line) for text in broken_invariants(received) + kept for line in text.splitlines()]
