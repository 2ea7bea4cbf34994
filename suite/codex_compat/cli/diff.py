from pathlib import Path

import click

COLOURS = {"broken": "red", "no longer run": "yellow", "fixed": "green"}


@click.command("diff")
@click.argument("old", type=click.Path(exists=True, path_type=Path))
@click.argument("new", type=click.Path(exists=True, path_type=Path))
def command(old: Path, new: Path) -> None:
    """Compare two runs: broken, fixed and no longer run.

    Exits 1 if a case is broken or no longer run, and 2 if NEW could not judge.
    """
    from codex_compat.reporting import outcome
    from codex_compat.reporting.changes import KINDS, Change, by_problem, changes
    from codex_compat.reporting.run_folder import load_run
    from codex_compat.reporting.terminal import show
    from codex_compat.reporting.text import clipped, counted

    before, after = load_run(old), load_run(new)
    for side, run in (("old", before), ("new", after)):
        show(f"{side}  {run.subject.title} with Codex {run.codex_version}, {run.started}")
    if before.contracts_sha256 != after.contracts_sha256:
        show("The two runs used different contracts.", colour="yellow")
    found = changes(before, after)
    by_kind = {str(kind): [change for change in found if change.kind == kind] for kind in KINDS}

    def show_cases(own: list[Change], indent: int) -> None:
        show("\n".join(f"{it.case}  {clipped(it.detail, 400)}".rstrip() for it in own), indent=indent)

    for kind, colour in COLOURS.items():
        if by_kind[kind]:
            show(f"\n{kind.capitalize()}", colour=colour, bold=True)
            groups = by_problem(by_kind[kind], before if kind == "fixed" else after)
            for problem, own in groups:
                heading = f"{problem.severity:<9} {problem.title}  ({counted(len(own), 'case')})"
                show(heading, indent=2, bold=True)
                show_cases(own, 4)
            if not groups:
                show_cases(by_kind[kind], 2)
    show("\n" + ", ".join(f"{len(by_kind[kind])} {kind}" for kind in KINDS), bold=True)
    if outcome.exit_code(after) == 2:
        show("The new run could not judge every case that it was to run.", colour="magenta")
        raise SystemExit(2)
    raise SystemExit(1 if by_kind["broken"] or by_kind["no longer run"] else 0)
