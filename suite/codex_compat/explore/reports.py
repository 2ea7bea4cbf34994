"""What an exploration found, as the results of a run and as contracts."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from codex_compat.explore.findings import Finding
from codex_compat.explore.run import Exploration
from codex_compat.explore.trials import CONVERSATIONS
from codex_compat.explore.writing import claim_of, file_name
from codex_compat.reporting.accepting import judge_against, names
from codex_compat.reporting.baseline import Baseline
from codex_compat.results.model import Result
from codex_compat.scenario.options import RunOptions

# `verify` finds a folder of this name where it is started.
CONTRACTS = "contracts"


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
