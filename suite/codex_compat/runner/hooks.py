"""The work behind the plugin's pytest hooks."""

from collections import Counter

import msgspec
import pytest
from msgspec.structs import replace

from codex_compat.errors import Broken, HarnessError
from codex_compat.profiles.capabilities import CAPABILITIES
from codex_compat.profiles.loading import load_target
from codex_compat.reporting.terminal import printable
from codex_compat.results.model import Result, case_label
from codex_compat.runner.declaration import Case, case_of
from codex_compat.scenario.findings import Findings, describe_sightings, invariant_sightings
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.wording import describe


def check_declarations(items: list[pytest.Item]) -> None:
    for item in items:
        if "compat_bench" in getattr(item, "fixturenames", ()) and not case_of(item):
            raise HarnessError(
                f"{item.nodeid} uses codex-compat's fixtures, so it needs the @contract decorator."
            )
    for label, count in Counter(case.label for item in items if (case := case_of(item))).items():
        if count > 1:
            raise HarnessError(f"{label} is declared {count} times. Give each contract its own id.")


def unsupported_reason(case: Case, unclaimed: list[str]) -> str:
    unknown = "" if unclaimed[0] in CAPABILITIES[case.subject_kind] else " in `own_capabilities`"
    return f"The profile does not claim {', '.join(unclaimed)}{unknown}."


def fit_to_target(config: pytest.Config, items: list[pytest.Item]) -> None:
    options = RunOptions.of(config)
    try:
        check_declarations(items)
        profile = load_target(options.target, options.variant).profile
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None
    for item in items:
        if (case := case_of(item)) and case.subject_kind != profile.kind:
            item.add_marker(
                pytest.mark.skip(f"It is for a {case.subject_kind}, and the target is a {profile.kind}.")
            )
        elif case and (unclaimed := case.unclaimed(profile)):
            item.add_marker(pytest.mark.skip(f"unsupported: {unsupported_reason(case, unclaimed)}"))


def attach_findings(item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    case = case_of(item)
    if case is None:
        return
    scenario = (getattr(item, "funcargs", None) or {}).get("scenario")
    error = call.excinfo.value if call.excinfo else None
    if call.when == "call" and scenario and scenario.findings:
        findings = scenario.findings
        if report.failed and isinstance(error, HarnessError | Broken):
            report.longrepr = _plain_failure(findings.result)
    elif isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        findings = Findings(case.result("not-run", f"Skipped: {error}"))
    elif error:
        from codex_compat.scenario.environment import CannotGoOn

        findings = Findings(case.result("error", describe(error)[1]), fatal=isinstance(error, CannotGoOn))
        if isinstance(error, HarnessError):
            report.longrepr = _plain_failure(findings.result)
    else:
        return
    if scenario:
        findings = replace(findings, build=scenario.bench.build, codex_version=scenario.bench.codex_version)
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
    return [f"FAIL {case_label(*key)}\n{describe_sightings(seen)}" for key, seen in sightings.items() if seen]


def summary_lines(received: list[str]) -> list[str]:
    results = (decode_findings(encoded).result for encoded in received)
    kept = [
        f"Kept {result.label}: {result.notes['kept files']}"
        for result in results
        if "kept files" in result.notes
    ]
    return [printable(line) for text in broken_invariants(received) + kept for line in text.splitlines()]
