"""The work of `codex-compat replay`."""

from pathlib import Path

from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.profiles.model import Target
from codex_compat.replay.passages import passages
from codex_compat.replay.reading import Rollout
from codex_compat.replay.run import Finding, Replaying
from codex_compat.replay.stand_ins import with_stand_ins
from codex_compat.replay.trials import WHOLE, Trials
from codex_compat.replay.writing import claim_of, contract_source
from codex_compat.reporting.baseline import Baseline
from codex_compat.reporting.ledger import Ledger
from codex_compat.reporting.terminal import print_result, show
from codex_compat.reporting.text import counted
from codex_compat.reproducing.contracts import CONTRACTS, as_known, file_name, rerun_line
from codex_compat.results.model import Report, Result, Transport
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.single_run import run_alone
from codex_compat.subjects.digests import digest_of_files, files_under

_GIVEN_UP = "So many requests failed that the rest of the conversation was not played."


def require_gateway(target: Target) -> None:
    if target.profile.kind != "gateway":
        raise HarnessError("`replay` takes a gateway.")


def replay(
    rollout: Rollout,
    target: Target,
    options: RunOptions,
    out: Path,
    baseline: Baseline | None,
    *,
    keep_content: bool,
) -> Report:
    whole, results, contracts = rollout.conversation, list[Result](), Ledger(out / CONTRACTS)
    contracts.clear()
    transports: list[Transport] = ["http", "websocket"] if target.profile.claims("websocket") else ["http"]
    shown = passages(whole if keep_content else with_stand_ins(whole))
    notes = {"requests": str(whole.requests), "passages": str(len(shown))}
    notes |= {"left out": "; ".join(rollout.left_out)} if rollout.left_out else {}

    def found(finding: Finding) -> None:
        result = _result_of(finding, notes)
        if finding.conversation:
            result = replace(result, rerun=rerun_line(result, options, out))
        results.append(result := as_known(result, baseline))
        print_result(result)
        if finding.conversation and result.verdict == "fail":
            source = contract_source(finding.id, finding.conversation, finding.transports, finding.symptom)
            contracts.write(contracts.folder / file_name(finding.id), source.encode())

    async def work(environment: Environment) -> None:
        cut = f", in {len(shown)} passages," if len(shown) > 1 else ""
        show(f"Replaying {counted(whole.requests, 'request')}{cut} through {target.profile.name}.")
        for part in rollout.left_out:
            show(f"Left out: {part}.", colour="yellow")
        replaying = Replaying(Trials(environment), transports, found, show)
        await replaying.play_openly(shown)
        if not keep_content:
            await replaying.play_privately(passages(whole))
        judged_bad = any(result.verdict == "fail" for result in results)
        for transport in transports:
            case = Case(WHOLE, claim_of(whole), client="scripted", transport=transport)
            if why := replaying.unjudged.get(transport):
                result = case.result("error", why, notes=notes)
            elif transport in replaying.unfinished:
                # Failures that a baseline accepts must not make a pass of what was never played.
                result = case.result("not-run" if judged_bad else "error", _GIVEN_UP, notes=notes)
            elif transport not in replaying.failed:
                result = case.result("pass", notes=notes, seconds=round(replaying.seconds[transport], 3))
            else:
                continue
            results.append(result)
            print_result(result)

    return run_alone(target, options, work, results, digest_of_files(files_under(Path(__file__).parent)))


def _result_of(finding: Finding, notes: dict[str, str]) -> Result:
    failure, played = finding.symptom.failure, finding.result
    if finding.conversation:
        contract = f"{CONTRACTS}/{file_name(finding.id)}"
    elif finding.needs_content:
        contract = "none: stand-ins do not fail so. With --keep-content, one is written that holds the user's content"
    else:
        contract = "none: it was not made to fail again on a fresh subject"
    return replace(
        played,
        contract=finding.id,
        verdict="fail",
        claim=claim_of(finding.conversation)
        if finding.conversation
        else "The recorded conversation goes through unharmed.",
        message=failure.message if finding.symptom.in_traffic else played.message,
        failures=(failure,),
        ways=(failure.message,),
        notes=played.notes | notes | {"contract": contract},
    )
