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
    "--reason", metavar="TEXT", default="", help="Why the problems that are new to it are accepted."
)
def command(run: Path, out: Path, reason: str) -> None:
    """Write a run's problems as known problems.

    Exits 1 while an entry has no reason, since `verify` refuses such a baseline.
    """
    from codex_compat.reporting.baseline import read_baseline
    from codex_compat.reporting.baseline_writing import render_baseline, renewed
    from codex_compat.reporting.documents import write_atomically
    from codex_compat.reporting.run_folder import load_run
    from codex_compat.reporting.terminal import show
    from codex_compat.reporting.text import counted, listed

    report = load_run(run)
    text = out.read_text(encoding="utf-8-sig", errors="replace") if out.exists() else ""
    earlier = read_baseline(out) if text else None
    baseline = renewed(earlier, report, reason)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, render_baseline(baseline, text).encode())
    before, after = (
        {(case, each.name) for case, own in (it.by_case.items() if it else ()) for each in own}
        for it in (earlier, baseline)
    )
    for problem in baseline.problem:
        if added := [each.name for case, each in problem.listed() if (case, each.name) not in before]:
            show(f"added    {problem.title}\n           {listed(added, 4)}")
    for case, name in sorted(before - after):
        show(f"removed  {case}: {name}")
    entries = len(baseline.problem) + len(baseline.known)
    show(f"{out} lists {counted(entries, 'known problem')} of {report.subject.title}.")
    if errors := sum(result.verdict == "error" for result in report.results):
        show(
            f"The run also had {counted(errors, 'harness error')}, which no baseline accepts.",
            colour="yellow",
        )
    if unexplained := len(baseline.unexplained):
        show(
            f"Fill in {counted(unexplained, 'empty `reason`')}; until then `verify` refuses it.", colour="red"
        )
        raise SystemExit(1)
