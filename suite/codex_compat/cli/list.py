import click


@click.command("list")
@click.option("--target", metavar="FILE", help="A profile, for the contracts that lie beside it.")
@click.option("-k", "selection", metavar="EXPR", help="Only contracts with a case that matches.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object per case.")
def command(target: str | None, selection: str | None, as_json: bool) -> None:
    """Show each contract with its feature and claim, your own included."""
    import dataclasses
    import json

    from codex_compat.profiles.loading import load_target
    from codex_compat.runner.discovery import discover
    from codex_compat.runner.own_files import own_folders
    from codex_compat.verify.selection import check_words, matcher

    found = discover(*own_folders(load_target(target) if target else None)).cases.values()
    keys = [case.key for case in found]
    check_words(selection, keys)
    chosen = matcher(selection, keys)
    cases = sorted((case for case in found if chosen(case.key)), key=lambda case: case.contract)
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
        needs += f"  (protocol: {case.protocol})" * (case.protocol != "any")
        click.echo(f"  {case.contract}{needs}\n      {case.claim}")
