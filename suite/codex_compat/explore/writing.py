"""A finding as a contract that a user can keep."""

import json
import re
import textwrap
from collections.abc import Sequence

from codex_compat.explore.findings import Finding
from codex_compat.explore.repertoire import Repertoire
from codex_compat.results.model import Transport

_WIDTH = 106


def file_name(contract: str) -> str:
    return f"test_{re.sub(r'[.-]', '_', contract.lower())}.py"


def claim_of(finding: Finding) -> str:
    names = [step.name.replace("_", " ") for step in finding.steps]
    story = ", ".join(names) if len(names) <= 12 else f"{len(names)} steps"
    return f"This conversation goes through unharmed: {story}."


def contract_source(finding: Finding, repertoire: Repertoire, found_by: str) -> str:
    actor, fixture = getattr(repertoire.actor, "__name__", ""), repertoire.fixtures[finding.clients]
    failure = finding.symptom.failure
    names = sorted({actor, "Scenario", fixture.partition(": ")[2]})
    lines = [
        f"from {repertoire.module} import {', '.join(names)}, contract",
        "",
        "",
        f"@contract({literal(finding.id)}{transports_argument(finding.transports)})",
        f"async def {file_name(finding.id).removesuffix('.py')}({fixture}, scenario: Scenario) -> None:",
        *textwrap.wrap(f'"""{claim_of(finding)}', _WIDTH, initial_indent="    ", subsequent_indent="    "),
        "",
        f"    `{found_by}` found it failing with `{finding.id.partition('.')[2].rpartition('-')[0]}`.",
        '    """',
        f"    user = {actor}(scenario)",
        *(f"    await user.{step}" for step in finding.steps),
    ]
    if finding.symptom.in_traffic:
        lines += ["", f"    scenario.assert_never({literal(failure.code)}, {literal(failure.place)})"]
    return "\n".join([*lines, ""])


def transports_argument(transports: Sequence[Transport | None]) -> str:
    return f", transports=[{literal(transports[0])}]" if len(transports) == 1 and transports[0] else ""


def literal(text: str) -> str:
    """A place can hold a subject's words, which must stay text."""
    return json.dumps(text) if text.isascii() else repr(text)
