from pathlib import Path

import click

from codex_compat.cli._shared import codex_option, isolation_option, target_option, variant_option


@click.command("live")
@target_option
@variant_option
@codex_option
@isolation_option
@click.option(
    "--official-login",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Codex's auth.json, for its access token. It is only read.",
)
@click.option("--official-key-env", metavar="NAME", help="Or the variable that holds an OpenAI API key.")
@click.option("--official-url", metavar="URL", help="A stand-in for OpenAI, which makes the run level P.")
@click.option("--relay-url", metavar="URL", required=True, help="The base to which /responses is appended.")
@click.option(
    "--relay-key-env", metavar="NAME", required=True, help="The variable that holds the relay's key."
)
@click.option("--model", metavar="NAME", help="One that both providers serve; by default the profile's.")
@click.option("--transport", type=click.Choice(["http", "websocket"]), help="By default both, one by one.")
@click.option(
    "--long-context",
    metavar="WORDS",
    type=click.IntRange(1000, 2_000_000),
    help="Also send the relay one input of this many words.",
)
@click.option(
    "--timeout", type=click.FloatRange(1), default=300, show_default=True, help="Seconds for a turn."
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default="reports/runs/live", show_default=True
)
@click.option("--yes", is_flag=True, help="Consent without being asked.")
def command(
    target: str,
    variant: str | None,
    codex: str | None,
    isolation: str,
    official_login: Path | None,
    official_key_env: str | None,
    official_url: str | None,
    relay_url: str,
    relay_key_env: str,
    model: str | None,
    transport: str | None,
    long_context: int | None,
    timeout: float,
    out: Path,
    yes: bool,
) -> None:
    """Try a gateway with your real official account and relay.

    Compacts a new thread on the official account, switches to the relay, and checks what the model still
    knows, also after a reopen. It says what it will send, and asks first. Exits as `verify` does.
    """
    import sys

    from codex_compat.cli._runs import conclude
    from codex_compat.codex_binary import find_codex
    from codex_compat.errors import HarnessError
    from codex_compat.live.accounts import API_URL, CHATGPT_URL, provider_url
    from codex_compat.live.plan import Plan
    from codex_compat.live.run import LiveRun
    from codex_compat.profiles.loading import load_target
    from codex_compat.profiles.placeholders import caller_secrets
    from codex_compat.reporting.run_folder import prepare
    from codex_compat.reporting.terminal import print_result, show
    from codex_compat.scenario.options import RunOptions

    credential = official_login or official_key_env
    if not credential or (official_login and official_key_env):
        raise click.UsageError("Give either --official-login or --official-key-env.")
    profile = load_target(target, variant).profile
    if profile.kind != "gateway" or not profile.subject_isolated:
        raise HarnessError("`live` needs a gateway that it can launch itself, inside the sandbox.")
    if profile.bridged_provider:
        raise HarnessError(
            "`live` works only with providers that speak Responses. Choose a profile without `protocol`."
        )
    # Refused now, before an earlier run that cost money is cleared.
    caller_secrets(profile)
    find_codex(codex)
    plan = Plan(
        options=RunOptions(target=target, variant=variant, codex=codex, isolation=isolation),
        official_url=provider_url(
            official_url or (CHATGPT_URL if official_login else API_URL), "--official-url"
        ),
        official_credential=credential,
        relay_url=provider_url(relay_url, "--relay-url"),
        relay_variable=relay_key_env,
        model=model or profile.model,
        transports=(transport,) if transport else ("http", "websocket"),
        long_words=long_context,
        seconds=timeout,
    )
    if plan.official_url == plan.relay_url:
        raise HarnessError("The relay has the official provider's address, so no switch would be tested.")
    run = LiveRun(plan, out, print_result)
    show(plan.notice())
    if not (yes or (sys.stdin.isatty() and click.confirm("Send these requests?"))):
        raise HarnessError("Nothing was sent. Consent at the prompt, or with --yes.")
    prepare(out)
    conclude(run.execute(), out)
