"""The work of `codex-compat explore`."""

import os
from contextlib import ExitStack
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir

from codex_compat.explore.conversations import Conversation
from codex_compat.explore.findings import Finding
from codex_compat.explore.gateway_steps import gateway_repertoire
from codex_compat.explore.host_steps import host_repertoire
from codex_compat.explore.reports import passes_of, result_of
from codex_compat.explore.run import Exploration, Listener
from codex_compat.explore.trials import Trial, Trials
from codex_compat.explore.writing import contract_source
from codex_compat.profiles.model import Target
from codex_compat.reporting.baseline import Baseline
from codex_compat.reporting.ledger import Ledger
from codex_compat.reporting.terminal import print_result, show
from codex_compat.reproducing.contracts import CONTRACTS, file_name
from codex_compat.results.model import Report, Result
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.side_process import side_process
from codex_compat.scenario.single_run import run_alone
from codex_compat.subjects.digests import digest_of_files, files_under

# Each has a process and an instance of the subject.
MOST_LANES = 4


def explore(
    target: Target, options: RunOptions, out: Path, seed: int, seconds: float, baseline: Baseline | None
) -> Report:
    repertoire = (host_repertoire if target.profile.kind == "host" else gateway_repertoire)(target.profile)
    results = list[Result]()
    contracts = Ledger(out / CONTRACTS)
    contracts.clear()

    def found(finding: Finding) -> None:
        results.append(result := result_of(finding, options, out, baseline))
        print_result(result)
        show(f"{finding.trial.conversation}"[:400], indent=14)
        if finding.clients and result.verdict == "fail":
            contracts.folder.mkdir(exist_ok=True)
            source = contract_source(finding, repertoire, f"codex-compat explore --seed {seed}")
            contracts.write(contracts.folder / file_name(finding.id), source.encode())

    async def work(environment: Environment) -> None:
        # Hypothesis would otherwise leave a folder where the command was started.
        set_hypothesis_home_dir(environment.scratch / "hypothesis")
        show(f"Exploring {target.profile.name} for {seconds:g} s, with seed {seed}.")
        exploration = Exploration(Trials(environment, repertoire), seed, seconds, Listener(found, show))
        try:
            await exploration.run(sides)
        finally:
            results.extend(filter(None, [*passes_of(exploration, seed), exploration.unjudged]))
            show(f"Played {exploration.summary}, in {exploration.playing:.0f} s.")

    async def play_aside(environment: Environment, order: tuple[Conversation, float]) -> Trial:
        return await Trials(environment, repertoire).quick(*order)

    lanes = min(len(os.sched_getaffinity(0)), MOST_LANES) if target.profile.parallel else 1
    with ExitStack() as processes:
        sides = [processes.enter_context(side_process(options, play_aside)) for _ in range(lanes - 1)]
        return run_alone(target, options, work, results, digest_of_files(files_under(Path(__file__).parent)))
