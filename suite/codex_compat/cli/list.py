import click


@click.command("list")
@click.option("-k", "selection", metavar="EXPR", help="Only contracts with a case that matches.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object per case.")
def command(selection: str | None, as_json: bool) -> None:
    """Show each contract with its feature and claim, your own included."""
    import dataclasses
    import json

    from codex_compat.runner.discovery import discover
    from codex_compat.verify.selection import matcher

    chosen = matcher(selection)
    cases = sorted((case for case in discover().values() if chosen(case.key)), key=lambda case: case.contract)
    if as_json:
        click.echo("\n".join(json.dumps(dataclasses.asdict(case), ensure_ascii=False) for case in cases))
        return
    feature = None
    # The last case of a contract wins, and its HTTP case needs no more than the contract does.
    for case in {
        case.contract: case for case in sorted(cases, key=lambda c: (c.contract, -len(c.needs)))
    }.values():
        if feature != (feature := case.contract.partition(".")[0]):
            click.secho(feature, bold=True)
        needs = f"  (needs {', '.join(case.needs)})" if case.needs else ""
        click.echo(f"  {case.contract}{needs}\n      {case.claim}")
