"""Options that several commands take."""

import click


def _features(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    lists = [text.replace(",", " ").upper().split() for text in given]
    # An unset variable in a CI script must not switch the gate off.
    if not all(lists):
        raise click.BadParameter("it names no feature.")
    return [name for names in lists for name in names]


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
    "--codex", metavar="VERSION|PATH", help="The Codex CLI; by default the bundled one."
)
isolation_option = click.option(
    "--isolation", type=click.Choice(["namespaces", "docker"]), default="namespaces", show_default=True
)
require_option = click.option(
    "--require",
    metavar="FEATURES",
    multiple=True,
    callback=_features,
    help="Fail unless these, such as TR05,CL02, are verified.",
)
