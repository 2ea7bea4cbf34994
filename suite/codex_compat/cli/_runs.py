"""The start and the end of each command that plays a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from codex_compat.codex_binary import find_codex, require_linux
from codex_compat.profiles.loading import load_target
from codex_compat.profiles.model import Target
from codex_compat.profiles.placeholders import caller_secrets
from codex_compat.reporting.baseline import Baseline, load_baseline
from codex_compat.reporting.outcome import exit_code
from codex_compat.reporting.run_folder import prepare, write_run
from codex_compat.reporting.terminal import print_summary
from codex_compat.results.model import Report
from codex_compat.scenario.options import RunOptions
from codex_compat.subjects.build import declared_build
from codex_compat.verify.output import claim_default, claim_given


def ready_to_run(
    target: str, variant: str | None, codex: str | None, baseline: Path | None
) -> tuple[Target, Baseline | None]:
    """Whatever can be refused is refused here, before an earlier run is cleared."""
    require_linux()
    subject = load_target(target, variant)
    caller_secrets(subject.profile)
    known = load_baseline(baseline) if baseline else None
    if known:
        known.check_subject(declared_build(subject))
    find_codex(codex)
    return subject, known


def folder_for(options: RunOptions, out: Path | None, default: str) -> tuple[Path, RunOptions]:
    """Claim the folder of a run without pytest, and clear what an earlier one left."""
    out = claim_given(out) if out else claim_default(default)
    prepare(out)
    return out, replace(options, out=str(out.resolve()))


def conclude(report: Report, out: Path, require: Sequence[str] = ()) -> NoReturn:
    write_run(report, out)
    print_summary(report, out, require)
    raise SystemExit(exit_code(report, require))
