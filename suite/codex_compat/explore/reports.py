"""What an exploration found, as the results of a run and as contracts."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from codex_compat.explore.findings import Finding
from codex_compat.explore.run import Exploration
from codex_compat.explore.trials import CONVERSATIONS
from codex_compat.explore.writing import claim_of
from codex_compat.reporting.baseline import Baseline
from codex_compat.reproducing.contracts import CONTRACTS, as_known, file_name, rerun_line
from codex_compat.results.model import Result
from codex_compat.scenario.options import RunOptions


def result_of(finding: Finding, options: RunOptions, out: Path, baseline: Baseline | None) -> Result:
    failure, played = finding.symptom.failure, finding.trial.result
    notes = {"steps": str(finding.trial.conversation)}
    if finding.clients:
        notes["contract"] = f"{CONTRACTS}/{file_name(finding.id)}"
        notes["real Codex"] = "confirms it" if "codex" in finding.clients else "does not fail so"
    else:
        notes["contract"] = "none: it was not made to fail again on a fresh subject"
    result = replace(
        played,
        contract=finding.id,
        verdict="fail",
        claim=claim_of(finding),
        message=failure.message if finding.symptom.in_traffic else played.message,
        failures=(failure,),
        ways=(failure.message,),
        notes=played.notes | notes,
    )
    if finding.clients:
        result = replace(result, rerun=rerun_line(result, options, out))
    return as_known(result, baseline)


def passes_of(exploration: Exploration, seed: int) -> Iterator[Result]:
    """One for each client and transport with which nothing was found."""
    for (client, transport), count in sorted(exploration.played.items(), key=str):
        if not any(
            transport in (*each.transports, each.trial.conversation.transport)
            for each in exploration.findings
        ):
            yield Result(
                contract=CONVERSATIONS,
                verdict="pass",
                client=client,
                transport=transport,
                claim="In each generated conversation the model sees what the user said, and the invariants hold.",
                notes={"seed": str(seed), "conversations": str(count)},
            )
