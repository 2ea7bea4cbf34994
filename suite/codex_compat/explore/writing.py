"""A finding as a contract that a user can keep."""

from codex_compat.explore.findings import Finding
from codex_compat.explore.repertoire import Repertoire
from codex_compat.reproducing.contracts import closing_lines, opening_lines


def claim_of(finding: Finding) -> str:
    names = [step.name.replace("_", " ") for step in finding.steps]
    story = ", ".join(names) if len(names) <= 12 else f"{len(names)} steps"
    return f"This conversation goes through unharmed: {story}."


def contract_source(finding: Finding, repertoire: Repertoire, found_by: str) -> str:
    actor, fixture = getattr(repertoire.actor, "__name__", ""), repertoire.fixtures[finding.clients]
    lines = [
        *opening_lines(
            finding.id, finding.transports, claim_of(finding), found_by, repertoire.module, actor, fixture
        ),
        f"    user = {actor}({repertoire.given})",
        *(f"    await user.{step}" for step in finding.steps),
        *closing_lines(finding.symptom),
    ]
    return "\n".join([*lines, ""])
