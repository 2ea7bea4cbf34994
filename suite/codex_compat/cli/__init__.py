"""The `codex-compat` command. Each subcommand imports its machinery when it runs, to keep `--help` quick."""

import gc
import importlib
import pkgutil
from typing import Any

import click

from codex_compat import __version__
from codex_compat.errors import HarnessError


class CouldNotJudge(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Every public module of this package is one subcommand, held in its `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as a pipe into `head` expects
        except KeyboardInterrupt:
            raise CouldNotJudge("Interrupted.") from None
        except (HarnessError, OSError) as error:
            raise CouldNotJudge(str(error)) from None


@click.group(cls=Commands)
@click.version_option(__version__)
def main() -> None:
    """Contract tests for gateways and hosts around the Codex CLI."""
    # Imports and parsed JSON make many objects and few cycles, so frequent collections only cost time.
    gc.set_threshold(50_000)
