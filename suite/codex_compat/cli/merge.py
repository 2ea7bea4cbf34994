from pathlib import Path

import click

from codex_compat.cli._shared import FailOn, fail_on_option, require_option


@click.command("merge")
@click.argument("parts", metavar="RUN_DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
@require_option
@fail_on_option
def command(parts: tuple[Path, ...], out: Path, require: list[str], fail_on: FailOn) -> None:
    """Join the parts of a split run into one report.

    Exits as `verify` does. The cases of a missing part are not-run, and the exit code is then 2.
    """
    from msgspec.structs import replace

    from codex_compat.reporting.merging import merge_folders
    from codex_compat.reporting.outcome import exit_code
    from codex_compat.reporting.run_folder import write_run
    from codex_compat.reporting.terminal import print_summary

    report = merge_folders(parts, out)
    report = replace(report, fail_on=fail_on or report.fail_on)
    write_run(report, out)
    print_summary(report, out, require)
    raise SystemExit(exit_code(report, require))
