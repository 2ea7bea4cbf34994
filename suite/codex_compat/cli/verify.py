from pathlib import Path

import click

from codex_compat.cli._shared import (
    FailOn,
    codex_option,
    fail_on_option,
    isolation_option,
    require_option,
    target_option,
    variant_option,
)


@click.command("verify")
@target_option
@variant_option
@codex_option
@click.option(
    "-k", "selection", metavar="EXPR", help="Choose cases by id, client or transport, as in pytest."
)
@require_option
@fail_on_option
@click.option("--baseline", type=click.Path(dir_okay=False, path_type=Path), help="A file of known problems.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/runs/SUBJECT]"
)
@isolation_option
@click.option(
    "-n",
    "--jobs",
    type=click.IntRange(1, 64),
    help="Cases at once. By default one per core, and up to 12 while they only wait.",
)
@click.option("--shard", metavar="I/N", help="Run one part of N, for `merge` to join.")
@click.option("--shuffle", metavar="SEED", type=int, help="Run the cases in a random order.")
@click.option(
    "--silence",
    metavar="SECONDS",
    type=click.FloatRange(0.1, 290),
    default=65,
    show_default=True,
    help="How long the provider stays silent. Codex gives up at 300; a shorter one than the default verifies nothing.",
)
@click.option("--keep", is_flag=True, help="Keep the files of each failed case.")
@click.option("--snapshot-update", is_flag=True, help="Rewrite your own contracts' snapshots from this run.")
def command(
    target: str,
    variant: str | None,
    codex: str | None,
    selection: str | None,
    require: list[str],
    fail_on: FailOn,
    baseline: Path | None,
    out: Path | None,
    isolation: str,
    jobs: int | None,
    shard: str | None,
    shuffle: int | None,
    silence: float,
    keep: bool,
    snapshot_update: bool,
) -> None:
    """Run the contracts against a subject.

    Exits 0 if nothing failed, 1 if the subject broke a contract, and 2 if the suite could not judge.
    """
    from msgspec.structs import replace

    from codex_compat.cli._runs import conclude, ready_to_run
    from codex_compat.reporting.run_folder import prepare
    from codex_compat.reporting.terminal import print_result, show
    from codex_compat.scenario.options import RunOptions
    from codex_compat.verify.output import claim_default, claim_given
    from codex_compat.verify.run import Plan, Run

    defaulted = (
        click.get_current_context().get_parameter_source("target") is click.core.ParameterSource.DEFAULT
    )
    if defaulted and Path("codex-compat.toml").exists():
        click.echo("Testing the reference gateway. For your own, add --target codex-compat.toml.")
    subject, known = ready_to_run(target, variant, codex, baseline)
    options = RunOptions(target, variant, codex, isolation, keep, silence=silence)
    run = Run(Plan(options, selection, shard, jobs, shuffle, snapshot_update, known), print_result, show)
    for notice in run.notices:
        show(notice, colour="yellow")
    partial = bool(selection or shard or snapshot_update)
    out = claim_given(out) if out else claim_default(subject.profile.name, selection, partial=partial)
    prepare(out)
    conclude(replace(run.execute(out), fail_on=fail_on or "minor"), out, require)
