"""What a played story shows of a fault."""

from dataclasses import dataclass

from codex_compat.results.failures import Failure
from codex_compat.results.model import Result
from codex_compat.scenario.findings import Findings

# A wait that ran out, which on a busy machine is no proof.
WAITS = ("hang", "stream-buffered")


@dataclass(frozen=True)
class Symptom:
    failure: Failure
    # An invariant found it in the traffic, and no step did.
    in_traffic: bool

    @property
    def kind(self) -> tuple[str, str]:
        """What must stay the same while shrinking. The place of a step's failure follows from the story."""
        return self.failure.code, self.failure.place if self.in_traffic else ""


class Showing:
    """What a trial's findings show."""

    findings: Findings

    @property
    def result(self) -> Result:
        return self.findings.result

    @property
    def symptoms(self) -> list[Symptom]:
        violations = (each for found in self.findings.violations.values() for each in found)
        return [
            *(Symptom(each, False) for each in self.result.failures),
            *(Symptom(each, True) for each in violations),
        ]

    def shows(self, symptom: Symptom) -> Symptom | None:
        return next((each for each in self.symptoms if each.kind == symptom.kind), None)
