from pathlib import Path

import click


@click.command("merge")
@click.argument("parts", metavar="RUN_DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option(
    "--require", metavar="FEATURES", multiple=True, help="Fail unless these, such as TR05,CL02, are verified."
)
def command(parts: tuple[Path, ...], out: Path, require: tuple[str, ...]) -> None:
    """Join the parts of a split run into one report.

    Exits as `verify` does. The cases of a missing part are not-run, and the exit code is then 2.
    """
    from codex_compat.reporting.merging import merge_folders
    from codex_compat.reporting.outcome import exit_code
    from codex_compat.reporting.run_folder import write_run
    from codex_compat.reporting.terminal import print_summary

    features = [feature.upper() for given in require for feature in given.replace(",", " ").split()]
    report = merge_folders(parts, out)
    write_run(report, out)
    print_summary(report, out, features)
    raise SystemExit(exit_code(report, features))
