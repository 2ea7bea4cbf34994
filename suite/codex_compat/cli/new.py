import click


@click.command("new")
@click.argument("contract_id", metavar="FEATURE.claim")
def command(contract_id: str) -> None:
    """Write a contract that already passes, with its snapshot, into ./contracts.

    FEATURE may be one of your own, as in BILLING.usage-is-reported. HOST gives a contract for a host.
    """
    from codex_compat.scaffold.contract import contract_files
    from codex_compat.scaffold.files import write_new

    for path, text in contract_files(contract_id).items():
        write_new(path, text)
        click.echo(f"wrote {path}")
    target = " --target reference-host" if contract_id.startswith("HOST.") else ""
    click.echo(f"\nRun it:\n  codex-compat verify{target} -k {contract_id}")
