"""Options that several commands take."""

from pathlib import Path
from typing import Literal

import click

FailOn = Literal["critical", "major", "minor"] | None


def _features(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    lists = [text.replace(",", " ").upper().split() for text in given]
    # An unset variable in a CI script must not switch the gate off.
    if not all(lists):
        raise click.BadParameter("it names no feature.")
    return [name for names in lists for name in names]


def _pinned(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    from codex_compat.codex_binary import pinned

    return pinned(given)


target_option = click.option(
    "--target",
    metavar="NAME|FILE",
    default="reference",
    show_default=True,
    help="A profile, or a built-in: reference, litellm, opencodex, codex-lb, nginx, reference-host, openclaw. "
    "NAME@VERSION picks another version of one that is installed for you.",
)
variant_option = click.option("--variant", metavar="NAME", help="One of the profile's variants.")
codex_option = click.option(
    "--codex",
    metavar="VERSION|PATH",
    callback=_pinned,
    help="The Codex CLI, or `latest`; by default the bundled one.",
)
isolation_option = click.option(
    "--isolation", type=click.Choice(["namespaces", "docker"]), default="namespaces", show_default=True
)
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(["critical", "major", "minor"], case_sensitive=False),
    help="The mildest problem that fails the run. Milder ones are only reported. [default: minor]",
)
baseline_option = click.option(
    "--baseline", type=click.Path(dir_okay=False, path_type=Path), help="A file of known problems."
)
require_option = click.option(
    "--require",
    metavar="FEATURES",
    multiple=True,
    callback=_features,
    help="Fail unless these, such as TR05,CL02, are verified.",
)
