"""A generated contract: its name, the frame of its source, and its place in a report."""

import hashlib
import json
import re
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

from codex_compat.reporting.accepting import judge_against, names
from codex_compat.reporting.baseline import Baseline
from codex_compat.reproducing.symptoms import Symptom
from codex_compat.results.model import Result, Transport
from codex_compat.scenario.options import RunOptions

# `verify` finds a folder of this name where it is started.
CONTRACTS = "contracts"
API = "codex_compat.api"
_WIDTH = 106


def id_for(feature: str, symptom: Symptom, story: str) -> str:
    digest = hashlib.sha256(f"{symptom.kind} {story}".encode()).hexdigest()[:6]
    return f"{feature}.{'-'.join([*re.findall('[a-z0-9]+', symptom.failure.code), digest])}"


def file_name(contract: str) -> str:
    return f"test_{re.sub(r'[.-]', '_', contract.lower())}.py"


def opening_lines(
    contract: str,
    transports: Sequence[Transport | None],
    claim: str,
    found_by: str,
    module: str,
    actor: str,
    fixture: str,
) -> list[str]:
    """Up to the story. `actor` is the class in `module` that plays it, and `fixture` chooses the client."""
    imported = {API: {"Scenario", "contract"}}
    imported.setdefault(module, set()).update((actor, fixture.partition(": ")[2]))
    only = f", transports=[{literal(transports[0])}]" if len(transports) == 1 and transports[0] else ""
    return [
        *(f"from {source} import {', '.join(sorted(names))}" for source, names in imported.items()),
        "",
        "",
        f"@contract({literal(contract)}{only})",
        f"async def {file_name(contract).removesuffix('.py')}({fixture}, scenario: Scenario) -> None:",
        *textwrap.wrap(f'"""{claim}', _WIDTH, initial_indent="    ", subsequent_indent="    "),
        "",
        f"    `{found_by}` found it failing with `{contract.partition('.')[2].rpartition('-')[0]}`.",
        '    """',
    ]


def closing_lines(symptom: Symptom) -> list[str]:
    failure = symptom.failure
    claimed = f"    scenario.assert_never({literal(failure.code)}, {literal(failure.place)})"
    return ["", claimed] if symptom.in_traffic else []


def literal(text: str) -> str:
    """A place can hold a subject's words, which must stay text."""
    return json.dumps(text) if text.isascii() else repr(text)


def rerun_line(result: Result, options: RunOptions, out: Path) -> str:
    """For a contract that lies in the run's own folder."""
    command = ["codex-compat", "verify", *options.as_flags(from_anywhere=True), "-k", result.key]
    return f"(cd {shlex.quote(str(out))} && {shlex.join(command)})"


def as_known(result: Result, baseline: Baseline | None) -> Result:
    """A generated case has no name that a baseline could list, so its entries count whichever case they name."""
    everywhere = (each for listed in (baseline.by_case.values() if baseline else ()) for each in listed)
    fitting = {
        each.name: each for each in everywhere if any(names(each, failure) for failure in result.failures)
    }
    return judge_against(result, list(fitting.values()), complete=False)
