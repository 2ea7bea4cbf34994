from pathlib import Path

import click

from codex_compat.cli._shared import FailOn, fail_on_option


@click.command("matrix")
@click.argument("runs", metavar="[RUN_DIR]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--target", "targets", metavar="NAME|FILE", multiple=True, help="A subject to run; repeat it.")
@click.option(
    "--codex",
    "versions",
    metavar="VERSION|PATH",
    multiple=True,
    help="Repeat it; by default the bundled one.",
)
@click.option("-k", "selection", metavar="EXPR", help="Choose cases, as in `verify`.")
@click.option(
    "--baseline",
    "baselines",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="Known problems, applied to the subject that the file names; repeat it.",
)
@fail_on_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reports/runs/matrix",
    show_default=True,
)
@click.option("--table", type=click.Path(dir_okay=False, path_type=Path), help="[default: OUT/matrix.md]")
def command(
    runs: tuple[Path, ...],
    targets: tuple[str, ...],
    versions: tuple[str, ...],
    selection: str | None,
    baselines: tuple[Path, ...],
    fail_on: FailOn,
    out: Path,
    table: Path | None,
) -> None:
    """Tabulate subjects by Codex versions.

    Runs `verify` for each --target with each --codex, and adds the runs in RUN_DIR. Exits as the worst does.
    """
    import shlex

    from msgspec.structs import replace

    from codex_compat.errors import HarnessError
    from codex_compat.matrix.runs import run_matrix
    from codex_compat.matrix.table import render_matrix, summary_lines
    from codex_compat.profiles.loading import load_target
    from codex_compat.reporting.documents import is_foreign, write_atomically
    from codex_compat.reporting.markdown import SIGNATURE, add_to_job_summary
    from codex_compat.reporting.outcome import exit_code
    from codex_compat.reporting.run_folder import load_run
    from codex_compat.reporting.terminal import show
    from codex_compat.runner.discovery import discover
    from codex_compat.runner.own_files import own_folders
    from codex_compat.verify.selection import check_words

    if runs and not targets and (versions or selection or baselines):
        raise click.UsageError("--codex, -k and --baseline apply only to a --target.")
    repeated = {"--target": targets, "--codex": versions, "--baseline": baselines}
    given = [(flag, value) for flag, values in repeated.items() for value in values]
    given += [("-k", selection or ""), ("--table", table or "")]
    words = ["codex-compat", "matrix", *runs, *(word for pair in given if pair[1] for word in pair)]
    if selection:
        # Refused now, before the earlier runs are cleared.
        found = (discover(*own_folders(load_target(target))) for target in targets or ["reference"])
        check_words(selection, {case.key for contracts in found for case in contracts.cases.values()})
    if (
        selection
        and click.get_current_context().get_parameter_source("out") is click.core.ParameterSource.DEFAULT
    ):
        out = out.with_name("matrix-partial")
    table = table or out / "matrix.md"
    if is_foreign(table, SIGNATURE.encode()):
        raise HarnessError(f"{table} is not from codex-compat. Move it, or choose another --table.")
    reports = [load_run(run) for run in runs]
    if targets or not runs:
        reports += run_matrix(
            targets or ["reference"], versions, selection, baselines, fail_on or "minor", out
        )
    page = render_matrix(reports, shlex.join(map(str, words)))
    table.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(table, page.encode())
    add_to_job_summary(page)
    show("\n".join(["", *summary_lines(reports), f"Table: {table}"]))
    raise SystemExit(max(exit_code(replace(run, fail_on=fail_on or run.fail_on)) for run in reports))
