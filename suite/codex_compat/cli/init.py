from pathlib import Path

import click


@click.command("init")
@click.option(
    "--from",
    "source",
    metavar="WHEEL|URL",
    help="What the noxfile installs codex-compat from; by default this copy's URL, or a wheel of it.",
)
def command(source: str | None) -> None:
    """Write a profile, a contracts folder, a noxfile and a CI workflow. Nothing is overwritten."""
    from codex_compat.profiles import OWN_PROFILE
    from codex_compat.scaffold.files import write_new
    from codex_compat.scaffold.origin import only_on_this_machine, reachable_requirement
    from codex_compat.scaffold.project import project_files

    requirement, carried = reachable_requirement(source, Path.cwd())
    for path, content in project_files(Path.cwd(), requirement, carried).items():
        click.echo(f"{'wrote' if write_new(path, content) else 'kept '} {path}")
    if only_on_this_machine(requirement):
        click.echo(
            f"\nCI cannot reach {requirement}\n"
            "Set CODEX_COMPAT in the noxfile to a git URL, or to a wheel that you commit."
        )
    click.echo(
        f"\nNext: put your gateway's command into {OWN_PROFILE}, then run\n"
        f"  codex-compat doctor --target {OWN_PROFILE}\n"
        f"  codex-compat verify --target {OWN_PROFILE}"
    )
