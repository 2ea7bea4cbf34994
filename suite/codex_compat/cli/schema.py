import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a profile, for editors."""
    from codex_compat.profiles.schema import profile_schema

    click.echo(profile_schema(), nl=False)
