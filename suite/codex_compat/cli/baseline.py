from pathlib import Path

import click


@click.command("baseline")
@click.argument("run", metavar="RUN_DIR", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The baseline. If it exists, its reasons are kept.",
)
@click.option(
    "--reason", metavar="TEXT", default="", help="Why the failures that are new to it are accepted."
)
def command(run: Path, out: Path, reason: str) -> None:
    """Write a run's failures as known failures.

    Exits 1 while an entry has no reason, since `verify` refuses such a baseline.
    """
    from codex_compat.reporting.baseline import Baseline
    from codex_compat.reporting.baseline_writing import render_baseline, renewed
    from codex_compat.reporting.documents import read_toml, write_atomically
    from codex_compat.reporting.run_folder import load_run
    from codex_compat.reporting.terminal import show
    from codex_compat.reporting.text import counted

    report = load_run(run)
    text = out.read_text(encoding="utf-8-sig", errors="replace") if out.exists() else ""
    earlier = read_toml(out, Baseline) if text else None
    baseline = renewed(earlier, report, reason)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, render_baseline(baseline, text).encode())
    before = {(entry.case, entry.way) for entry in (earlier.known if earlier else ())}
    after = {(entry.case, entry.way) for entry in baseline.known}
    for verb, entries in (("added", after - before), ("removed", before - after)):
        for case, way in sorted(entries):
            show(f"{verb:<8} {case}: {way}")
    show(f"{out} lists {counted(len(after), 'known failure')} of {report.subject.title}.")
    if errors := sum(result.verdict == "error" for result in report.results):
        show(
            f"The run also had {counted(errors, 'harness error')}, which no baseline accepts.",
            colour="yellow",
        )
    if unexplained := sum(not entry.has_reason for entry in baseline.known):
        show(
            f"Fill in {counted(unexplained, 'empty `reason`')}; until then `verify` refuses it.", colour="red"
        )
        raise SystemExit(1)
