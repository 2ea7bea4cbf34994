"""`python -m tests.adoption.cli_reference > docs/cli.md` writes the reference from the commands' own help."""

import click

from codex_compat.cli import main

HEAD = """# Commands

<!-- Written by: python -m tests.adoption.cli_reference > docs/cli.md -->

Each command prints the same with `--help`. [Run in CI](run-in-ci.md#the-result) explains the exit statuses.

| Command | Purpose |
|---|---|
"""


def reference():
    root = click.Context(main, info_name="codex-compat", terminal_width=110)
    commands = {name: main.get_command(root, name) for name in main.list_commands(root)}
    rows = (f"| [`{name}`](#{name}) | {each.get_short_help_str(200)} |\n" for name, each in commands.items())
    sections = (
        f"\n## {name}\n\n```text\n{each.get_help(click.Context(each, root, name))}\n```\n"
        for name, each in commands.items()
    )
    return "".join([HEAD, *rows, *sections])


if __name__ == "__main__":
    print(reference(), end="")
